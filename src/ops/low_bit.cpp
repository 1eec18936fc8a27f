#include "ops/low_bit.hpp"

#include <cmath>

namespace jostle {
namespace {

/// Before it, saturation turned infinity into NaN in the types that have an unsigned zero.
constexpr int first_opset_saturating_infinity = 24;

Tensor to_power_of_two(const Call& call, const at::Tensor& x, bool saturates) {
  const std::string mode = call.text_or("round_mode", "up");
  require(mode == "up" || mode == "down" || mode == "nearest", "unknown round_mode");
  const at::Tensor rounded = map_elements<double>(x, [&](double value) {
    if (!std::isnormal(value)) return value;
    const double below = std::ldexp(1, std::ilogb(value));
    const bool rises = mode == "up" ? value > below : mode == "nearest" && value >= 1.5 * below;
    return rises ? 2 * below : below;
  });
  const FloatFormat& format = format_of(Type::float8e8m0);
  const at::Tensor y = rounded.clamp(std::ldexp(1, format.min_exponent), format.max);
  const at::Tensor negative = x.signbit() & ~x.isnan();
  if (saturates) return any_low_bit_float_where(call, negative, {Type::float8e8m0, y});
  // The table tests the range before rounding, and ONNX's own code after it.
  const at::Tensor rounds_into_range = (y == rounded) & ((x > format.max) | (x < 1 / format.max));
  return any_low_bit_float_where(call, negative | rounds_into_range,
                                 {Type::float8e8m0, nan_where(y != rounded, y)});
}

}  // namespace

Tensor to_low_bit_float(const Call& call, const at::Tensor& real, Type type) {
  using enum FloatFormat::Specials;
  const FloatFormat& format = format_of(type);
  const at::Tensor x = real.to(at::kCPU, at::kDouble);
  const bool saturates = call.integer_or("saturate", 1) != 0;
  if (format.specials == powers) return to_power_of_two(call, x, saturates);
  const Tensor y = make_tensor(type, saturates ? x.clamp(-format.max, format.max) : x);
  if (format.specials == none) return any_low_bit_float_where(call, x.isnan(), y);
  if (format.specials == unsigned_zero && saturates && call.schema.version < first_opset_saturating_infinity)
    return any_low_bit_float_where(call, x.isinf(), y);
  return y;
}

Tensor any_low_bit_float_where(const Call& call, const at::Tensor& mask, const Tensor& y) {
  if (!any_set(mask)) return y;
  const at::Tensor open = mask.expand(y.data.sizes());
  const at::Tensor codes = call.noise.undefined(at::zeros(y.data.sizes(), at::kLong), open, Type::uint8);
  const at::Tensor any = map_elements<double>(codes.to(at::kDouble), [&](double code) {
    return decode_float(static_cast<unsigned>(code) % (1U << bit_width(y.type)), y.type);
  });
  return {y.type, at::where(open, any, y.data)};
}

}  // namespace jostle
