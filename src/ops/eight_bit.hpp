// What ONNX Runtime's operators on 8-bit integers share. Each such operand is followed by its scale and its
// zero point, which may be left out.
#pragma once

#include "ops/operator.hpp"

namespace jostle {

/// The operand at `index`, which has one element, or one for each of `columns`. 0 if it is left out.
at::Tensor per_tensor_or_column(const Call& call, std::size_t index,
                                std::optional<std::int64_t> columns = {});
/// The same for a scale. Throws Unspecified for one that no quantiser could have chosen.
at::Tensor positive_scale(const Call& call, std::size_t index, std::optional<std::int64_t> columns = {});

/// The real numbers that the operand at `index` stands for.
at::Tensor dequantized_operand(const Call& call, std::size_t index);

/// `real` in `type`, by the scale at `index` and the zero point after it. Its error, in float32, is relative
/// to `reach`: a kernel may scale the integers first, and take off their zero points last.
Tensor quantized_result(const Call& call, const at::Tensor& real, std::size_t index, Type type,
                        const at::Tensor& reach = at::zeros({}, at::kDouble));

/// Whole numbers, less their zero point, and their one scale. Kept apart, their sums cancel exactly.
struct ScaledSteps {
  at::Tensor steps, scale;

  at::Tensor real() const { return steps * scale; }
};

/// `x` as DynamicQuantizeLinear has it.
ScaledSteps dynamically_quantized(const Call& call, const at::Tensor& x);

/// Adds a scale and a zero point for the integers `steps`, and returns the largest magnitude that they then
/// stand for.
double draw_operand_grid(Draft& draft, const Tensor& steps);
/// Adds those of a result, so that magnitudes up to `reach` seldom saturate.
void draw_result_grid(Draft& draft, double reach);

}  // namespace jostle
