// For an operator that is spelled in others, and so has their noise, their gradients and their native
// kernels.
#pragma once

#include "ops/operator.hpp"

namespace jostle {

/// The first `outputs` results of `op` in the newest opset, as a step of `call`. An empty tensor leaves an
/// operand out. `op` must have an `evaluate`.
std::vector<Tensor> apply_all(const Call& call, const std::string& op, std::vector<Tensor> operands,
                              Attributes attributes, std::size_t outputs);

inline Tensor apply(const Call& call, const std::string& op, std::vector<Tensor> operands,
                    Attributes attributes = {}) {
  return apply_all(call, op, std::move(operands), std::move(attributes), 1).front();
}

/// The type of an operator's `result` at position `output`.
Type type_of_result(const Call& call, const Tensor& result, std::size_t output);

/// That result as the graph holds it: typed, and rounded or given its noise.
Tensor settle(const Call& call, const Tensor& result, std::size_t output, Rounding rounding);

}  // namespace jostle
