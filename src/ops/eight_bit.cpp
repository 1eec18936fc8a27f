#include "ops/eight_bit.hpp"

#include "ops/numeric.hpp"

namespace jostle {
namespace {

/// A few roundings of a float32.
constexpr double requantization_error = 0x1p-21;

void draw_scale_and_zero_point(Draft& draft, double scale, std::int64_t zero, Type type, bool omits_zero) {
  draft.typed_parameter(make_scalar(Type::float32, scale));
  omits_zero ? draft.omit() : draft.typed_parameter(make_scalar(type, zero));
}

}  // namespace

at::Tensor per_tensor_or_column(const Call& call, std::size_t index, std::optional<std::int64_t> columns) {
  if (!call.has(index)) return at::zeros({}, at::kDouble);
  const Tensor& given = call.operand(index);
  if (given.rank() > 1 || (given.size() != 1 && given.size() != columns))
    throw Invalid("{} has the wrong shape", call.schema.input(index).name);
  // A list of one is no scalar, though most kernels take it.
  if (given.rank() == 1 && !columns) call.noise.allow_refusal();
  return given.size() == 1 ? given.as_real().reshape({}) : given.as_real();
}

at::Tensor positive_scale(const Call& call, std::size_t index, std::optional<std::int64_t> columns) {
  require(is_float(call.type(index)), "a scale must be a float");
  const at::Tensor scale = per_tensor_or_column(call, index, columns);
  if (any_set(~((scale > 0x1p-40) & (scale < 0x1p40))))
    throw Unspecified("a scale is not positive, or is extreme");
  return scale;
}

at::Tensor dequantized_operand(const Call& call, std::size_t index) {
  return (call.operand(index).as_real() - per_tensor_or_column(call, index + 2)) *
         positive_scale(call, index + 1);
}

Tensor quantized_result(const Call& call, const at::Tensor& real, std::size_t index, Type type,
                        const at::Tensor& reach) {
  const at::Tensor scale = positive_scale(call, index);
  at::Tensor steps = real / scale;
  // The zero point may be added before the rounding.
  if (call.noise.active())
    steps = call.noise.absolute(steps, requantization_error * (reach / scale + steps.abs() + UINT8_MAX));
  // Kernels pass through int32.
  steps = nan_where(steps.abs() > 0x1p30, steps.round() + per_tensor_or_column(call, index + 1));
  return {type, truncate_to(saturated(steps, type), type, call.noise)};
}

ScaledSteps dynamically_quantized(const Call& call, const at::Tensor& x) {
  if (x.numel() == 0) return {x, at::ones({}, x.options())};
  const at::Tensor lowest = x.detach().min().clamp_max(0);
  const at::Tensor range = x.detach().max().clamp_min(0) - lowest;
  const at::Tensor scale = at::where(range == 0, 1, range / UINT8_MAX);
  const auto steps_of = [&](const at::Tensor& real) {
    at::Tensor steps = call.noise.relative(real / scale, requantization_error);
    // A gradient passes through the rounding.
    steps.detach().round_();
    return steps;
  };
  const at::Tensor zero = steps_of(-lowest);
  const at::Tensor steps = (steps_of(x) + zero).clamp(0, UINT8_MAX) - zero;
  // In float32, the range may overflow, or the scale vanish.
  return {steps, nan_where((range > format_of(Type::float32).max) | (scale < 0x1p-120), scale)};
}

double draw_operand_grid(Draft& draft, const Tensor& steps) {
  Random& random = draft.random;
  const auto lowest = static_cast<std::int64_t>(min_integer(steps.type));
  const std::int64_t among = steps.size() == 0 ? 0 : steps.integers()[random.between(0, steps.size() - 1)];
  const auto zero =
      random.one_of<std::int64_t>({0, among, among, lowest + 128, lowest + random.between(0, 255)});
  std::int64_t farthest = 1;
  for (const std::int64_t step : steps.integers()) farthest = std::max(farthest, std::abs(step - zero));
  const double reach = random.uniform(0.5, 8);
  const double scale = reach / static_cast<double>(farthest);
  draw_scale_and_zero_point(draft, scale, zero, steps.type,
                            zero == 0 && draft.next_formal(1).optional && random.chance(0.5));
  return reach;
}

void draw_result_grid(Draft& draft, double reach) {
  Random& random = draft.random;
  const Formal& formal = draft.next_formal(1);
  const Type type = draft.type_of(formal);
  const auto lowest = static_cast<std::int64_t>(min_integer(type));
  const std::int64_t zero = lowest + random.one_of<std::int64_t>({0, 128, 128, random.between(64, 192)});
  // QGemm's result has no type without it.
  const bool may_omit = formal.optional && formal.type_parameter == draft.schema.output(0).type_parameter;
  draw_scale_and_zero_point(draft, reach / random.uniform(40, 160), zero, type,
                            zero == 0 && may_omit && random.chance(0.3));
}

}  // namespace jostle
