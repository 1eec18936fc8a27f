// Conversion to the floats of 8 bits or fewer, by the tables of Cast.
#pragma once

#include "ops/call.hpp"

namespace jostle {

inline bool is_low_bit_float(Type type) { return is_low_bit(type) && is_float(type); }

/// `real` in the low-bit float `type`, as the node's `saturate` and `round_mode` ask. It adds no noise, since
/// a step of these types is far larger than any error on the way.
Tensor to_low_bit_float(const Call& call, const at::Tensor& real, Type type);

/// The low-bit floats `y`, left open wherever `mask` is set. NaN cannot say that, as some types have none.
Tensor any_low_bit_float_where(const Call& call, const at::Tensor& mask, const Tensor& y);

}  // namespace jostle
