// Matrix products and convolutions of 8-bit numbers. Their sums are exact in float64.
#include "ops/families/families.hpp"
#include "ops/low_bit.hpp"
#include "ops/numeric.hpp"
#include "ops/products.hpp"

namespace jostle {
namespace {

/// What a scale or a zero point may have one entry for, besides the whole tensor.
enum class Per : std::uint8_t { tensor, row, column, filter };

/// The parameter at `index`, shaped to broadcast with `x`.
at::Tensor spread(const Call& call, std::size_t index, const at::Tensor& x, Per per) {
  const at::Tensor parameter = call.operand(index).as_real();
  if (parameter.numel() == 1 && parameter.dim() <= 1) return parameter.reshape({});
  require(per != Per::tensor && x.dim() >= 2, "the parameter must be a scalar");
  const std::int64_t axis = per == Per::filter ? 0 : x.dim() - (per == Per::row ? 2 : 1);
  if (parameter.sizes().equals({x.size(axis)}) && (x.dim() == 2 || per == Per::filter))
    return along_axis(parameter, axis, x.dim());
  Shape each = x.sizes().vec();
  each[x.dim() - (per == Per::row ? 1 : 2)] = 1;
  require(per != Per::filter && x.dim() > 2 && parameter.sizes().equals(each),
          "the parameter has the wrong shape");
  return parameter;
}

/// The operand at `index` less the zero point at `zero`, if there is one.
at::Tensor centred(const Call& call, std::size_t index, std::size_t zero, Per per) {
  const at::Tensor x = call.operand(index).as_real();
  return call.has(zero) ? x - spread(call, zero, x, per) : x;
}

at::Tensor scale_of(const Call& call, std::size_t index, Per per) {
  require(call[index + 1].sizes() == call[index + 2].sizes() || call[index + 2].numel() == 1,
          "a scale and its zero point differ in shape");
  // Real models have such forms, though the specification has not.
  const bool misses_filters =
      per == Per::filter && call[index + 1].dim() == 1 && call[index + 1].size(0) != call[index].size(0);
  if (misses_filters || call[index + 1].sizes() != call[index + 2].sizes()) call.noise.allow_refusal();
  return spread(call, index + 1, call[index], per);
}

/// Quantises the real result by inputs 6 and 7.
Tensor requantized(const Call& call, const at::Tensor& real) {
  const Type type = call.type(7);
  const at::Tensor scale = spread(call, 6, real, Per::tensor);
  if (call[6].sizes() != call[7].sizes()) call.noise.allow_refusal();
  const at::Tensor steps = call.noise.relative(real / scale, 2 * format_of(call.type(6)).relative_error);
  if (is_float(type)) {
    const Tensor y = to_low_bit_float(call, steps + spread(call, 7, real, Per::tensor), type);
    return any_low_bit_float_where(call, ~steps.isfinite(), y);
  }
  const at::Tensor shifted = nan_where(~steps.isfinite(), steps.round() + spread(call, 7, real, Per::tensor));
  return {type, truncate_to(saturated(shifted, type), type, call.noise)};
}

Results mat_mul_integer(const Call& call) {
  check_product(call, call[0], call[1]);
  return truncate_to(centred(call, 0, 2, Per::row).matmul(centred(call, 1, 3, Per::column)), Type::int32,
                     call.noise);
}

Results qlinear_mat_mul(const Call& call) {
  check_product(call, call[0], call[3]);
  const at::Tensor a = centred(call, 0, 2, Per::row) * scale_of(call, 0, Per::row);
  const at::Tensor b = centred(call, 3, 5, Per::column) * scale_of(call, 3, Per::column);
  if (!is_float(call.type(0)) && !is_float(call.type(3))) return requantized(call, a.matmul(b));
  const Summation sum(call, a.size(-1), Type::float32);
  return requantized(call, sum.factor(a).matmul(sum.factor(b)));
}

Results conv_integer(const Call& call) {
  return truncate_to(convolve(call, centred(call, 0, 2, Per::tensor), centred(call, 1, 3, Per::filter)),
                     Type::int32, call.noise);
}

Results qlinear_conv(const Call& call) {
  at::Tensor sums = convolve(call, centred(call, 0, 2, Per::tensor), centred(call, 3, 5, Per::filter));
  require(!call.has(8) || call[8].sizes().equals({sums.size(1)}),
          "B must have one entry for each output channel");
  if (call.has(8)) sums = sums + along_axis(call[8], 1, sums.dim());
  const at::Tensor scale = scale_of(call, 0, Per::tensor) * scale_of(call, 3, Per::filter);
  return requantized(call, nan_where(sums.abs() > INT32_MAX, sums) * along_axis(scale, 1, sums.dim()));
}

void draw_zero_point(Draft& draft, const Shape& shape) {
  if (is_float(draft.next_type())) return draft.parameter(at::zeros(shape));
  draft.operand(shape, draft.random.chance(0.7) ? Domain::small_natural : Domain::any);
}

/// Adds what follows the first operand: the second, and the zero points with their scales if it has them.
void draw_rest(Draft& draft, const Shape& second, const Shape& second_parameters) {
  if (draft.schema.op.ends_with("Integer")) {
    draft.operand(second);
    draft.random.chance(0.7) ? draw_zero_point(draft, {}) : draft.omit();
    if (draft.random.chance(0.7)) draw_zero_point(draft, second_parameters);
    return;
  }
  const auto parameters = [&](const Shape& shape) {
    draft.operand(shape, Domain::small_positive);
    draw_zero_point(draft, shape);
  };
  parameters({});
  draft.operand(second);
  parameters(second_parameters);
  parameters({});
}

void draw_product(Draft& draft) {
  const Shape second = draw_factor(draft, draft.subject(1), /*on_right=*/true);
  Shape columns;
  if (second.size() >= 2 && draft.random.chance(0.3)) {
    columns = second;
    columns[second.size() - 2] = 1;
    if (second.size() == 2) columns.erase(columns.begin());
  }
  draw_rest(draft, second, columns);
}

void draw_convolution(Draft& draft) {
  const Filters filters = draw_filters(draft, /*transposed=*/false);
  draw_rest(draft, filters.weights, draft.random.chance(0.3) ? Shape{filters.output_channels} : Shape());
  if (draft.has("B") && draft.random.chance(0.5)) draft.operand({filters.output_channels});
}

}  // namespace

Operators quantized_product_operators() {
  using enum Rounding;
  return {
      {"MatMulInteger", own, mat_mul_integer, draw_product, "MatMul", 1.5},
      {"QLinearMatMul", own, qlinear_mat_mul, draw_product, "MatMul", 1.5},
      {"ConvInteger", own, conv_integer, draw_convolution, "QuantizedConv", 1.5},
      {"QLinearConv", own, qlinear_conv, draw_convolution, "QuantizedConv", 3},
  };
}

}  // namespace jostle
