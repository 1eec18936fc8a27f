// What an answer says, as opposed to what rounding may leave where it says nothing.
#pragma once

#include "graph/tensor.hpp"

namespace jostle {

/// Which elements are finite and clearly not zero.
at::Tensor signal_in(const Tensor& value);

/// Whether `actual`, of the same shape, is off by half or more in most of the signal of `expected`. An
/// allowance that covers this would cover an erased answer too.
bool is_mostly_lost(const Tensor& expected, const Tensor& actual);

}  // namespace jostle
