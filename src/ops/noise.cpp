#include "ops/noise.hpp"

#include <cmath>

namespace jostle {
namespace {

constexpr double approximation_error = 0x1p-22;

}  // namespace

double Noise::draw_u() {
  const double draw = random_.unit();
  return draw < 0.5 ? draw - 1 : draw;
}

template <class Change>
at::Tensor Noise::perturb(const at::Tensor& x, Change change) {
  if (!active()) return x;
  const double shared = draw_u();
  return map_elements<double>(
      x, [&](double value) { return change(value, draws_per_element() ? draw_u() : shared); });
}

template <class Draw>
at::Tensor Noise::replace(const at::Tensor& y, const at::Tensor& mask, Draw draw) {
  if (!any_set(mask) || y.numel() == 0) return y;
  ++open_results_;
  if (!active()) return y;
  const std::int64_t shared = draw();
  const at::Tensor guesses =
      generate_elements<std::int64_t>(y.sizes(), [&] { return draws_per_element() ? draw() : shared; });
  return at::where(mask, guesses.to(y.scalar_type()), y);
}

at::Tensor Noise::relative(const at::Tensor& x, double r) {
  return perturb(x, [r](double value, double u) { return value * (1 + r * u); });
}

at::Tensor Noise::absolute(const at::Tensor& x, double a) {
  return perturb(
      x, [&](double value, double u) { return loses_all() && std::abs(value) < a ? 0 : value + a * u; });
}

at::Tensor Noise::absolute(const at::Tensor& x, const at::Tensor& a) {
  if (!active()) return x;
  const at::Tensor y = x + a * perturb(x, [](double /*value*/, double u) { return u; });
  return loses_all() ? at::where(x.abs() < a, 0, y) : y;
}

at::Tensor Noise::unless_exact(const at::Tensor& y, Type type) {
  // A correctly rounded result is either the exact one or its rounding, and `used` supplies the second.
  if (active() && random_.chance(0.25)) return y;
  // Storage cannot show that a float64 result was exact, except when it is far narrower than float64.
  const bool widest = type == Type::float64;
  const FloatFormat& narrow = format_of(widest ? Type::float32 : type);
  const double r = format_of(type).relative_error;
  return perturb(y, [&](double value, double u) {
    const bool exact = narrow.round(value) == value && (!widest || std::abs(value) < 0x1p24);
    return exact ? value : value * (1 + r * u);
  });
}

at::Tensor Noise::approximated(const at::Tensor& y) {
  return perturb(y, [flush = crude()](double value, double u) {
    return flush && std::abs(value) < approximation_error ? 0 : value + approximation_error * u;
  });
}

at::Tensor Noise::used(const at::Tensor& x, Type type) {
  constexpr std::array rounding_chances{1.0 / 8, 1.0 / 2, 7.0 / 8};
  if (!active()) return x;
  const bool rounds = random_.chance(rounding_chances[member_ % 3]);
  // A 16-bit float that is kept wide is most often kept as float32.
  if (!rounds && (byte_width(type) > 2 || !crude())) return x;
  const FloatFormat& format = format_of(rounds ? type : Type::float32);
  return map_elements<double>(x, [&](double value) {
    const double rounded = format.round(value);
    return std::abs(rounded) < format.tiny ? std::copysign(0.0, value) : rounded;
  });
}

at::Tensor Noise::undefined(const at::Tensor& y, const at::Tensor& mask, Type type) {
  return replace(y, mask, [&]() -> std::int64_t {
    if (type == Type::boolean) return random_.between(0, 1);
    // It may come to pick one of a few elements, or be read as another type.
    if (random_.chance(0.2)) return wrap(random_.between(-16, 16), type);
    if (random_.chance(0.25)) return wrap(random_.bits(), type);
    return wrap(random_.one_of<Integer>({0, 1, -1, min_integer(type), max_integer(type)}), type);
  });
}

at::Tensor Noise::any_position(const at::Tensor& positions, const at::Tensor& mask, std::int64_t count) {
  return replace(positions, mask, [&] {
    return draws_per_element() ? random_.between(0, count - 1) : random_.between(0, 1) * (count - 1);
  });
}

bool any_set(const at::Tensor& mask) {
  const at::Tensor flat = (mask.is_cpu() ? mask : mask.cpu()).contiguous();
  return std::ranges::any_of(elements_of<bool>(flat), std::identity());
}

at::Tensor nan_where(const at::Tensor& mask, const at::Tensor& x) {
  return any_set(mask) ? at::where(mask, NAN, x) : x;
}

}  // namespace jostle
