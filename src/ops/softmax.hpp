#pragma once

#include "ops/call.hpp"

namespace jostle {

/// With the noise of a kernel that computes in `precision`.
at::Tensor softmax_of(const Call& call, const at::Tensor& x, std::int64_t axis, Type precision);
at::Tensor log_softmax_of(const Call& call, const at::Tensor& x, std::int64_t axis);

}  // namespace jostle
