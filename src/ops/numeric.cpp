#include "ops/numeric.hpp"

#include <cmath>

namespace jostle {
namespace {

at::Tensor shifted(const Call& call, const Summation& sum, const at::Tensor& x, std::int64_t axis) {
  if (!call.noise.active()) return x;
  const at::Tensor noisy = sum.result(x);
  // Subtracting the largest element rounds too, which matters when the elements are far apart. Only that
  // element can overflow a sum: those that a mask has set to the lowest float just vanish.
  return sum.result(noisy - sum.unless_huge(noisy.amax(axis, true)));
}

}  // namespace

Summation::Summation(const Call& call, std::int64_t terms, Type precision)
    : noise_(call.noise), precision_(precision) {
  if (!is_float(precision)) return;
  const double per_term = precision == Type::float64 ? 0x1p-55 : 0x1p-26;
  r_ = std::max(format_of(precision).relative_error, static_cast<double>(terms) * per_term);
}

at::Tensor Summation::result(const at::Tensor& y) const { return r_ > 0 ? noise_.relative(y, r_) : y; }

at::Tensor Summation::unless_huge(const at::Tensor& x) const {
  if (r_ == 0 || !noise_.crude()) return x;
  const double huge = format_of(precision_ == Type::float64 ? precision_ : Type::float32).max * 0x1p-10;
  return map_elements<double>(
      x, [&](double value) { return std::isfinite(value) && std::abs(value) > huge ? NAN : value; });
}

at::Tensor Summation::factor(const at::Tensor& x) const {
  if (r_ == 0 || !noise_.active()) return x;
  const double huge = precision_ == Type::float64 ? 0x1p500 : 0x1p56;
  return map_elements<double>(result(x), [&, flush = noise_.crude()](double value) -> double {
    if (std::abs(value) > huge) return NAN;
    return flush && std::abs(value) < 1 / huge ? 0 : value;
  });
}

at::Tensor softmax_of(const Call& call, const at::Tensor& x, std::int64_t axis, Type precision) {
  const Summation sum(call, x.size(axis), precision);
  // Vector exponentials clamp their argument, so results that should vanish may only be tiny.
  const double floor = format_of(precision == Type::float64 ? Type::float64 : Type::float32).tiny;
  return call.noise.absolute(sum.result(shifted(call, sum, x, axis).softmax(axis)), floor).abs();
}

at::Tensor log_softmax_of(const Call& call, const at::Tensor& x, std::int64_t axis) {
  const Summation sum(call, x.size(axis));
  return call.noise.approximated(
      call.noise.absolute(sum.result(shifted(call, sum, x, axis).log_softmax(axis)), sum.relative_error()));
}

at::Tensor unless_overflow(const Call& call, const at::Tensor& y, const at::Tensor& bound) {
  return call.noise.undefined(y, ~(bound < static_cast<double>(max_integer(call.type()))), call.type());
}

at::Tensor unspecified_rounding(const Call& call, const at::Tensor& real) {
  return call.noise.undefined(truncate_to(real, call.type(), call.noise), at::ones_like(real, at::kBool),
                              call.type());
}

at::Tensor combine_integers(const Call& call,
                            const std::function<std::optional<Integer>(Integer, Integer)>& combine) {
  const Shape shape = call.broadcast_shape();
  const Tensor right{call.type(1), call[1].expand(shape).contiguous()};
  const at::Tensor open = at::empty(shape, at::kBool);
  const Type type = call.type();
  const std::int64_t* next_right = right.integers().data();
  bool* next_open = open.data_ptr<bool>();
  const at::Tensor y = map_elements<std::int64_t>(call[0].expand(shape), [&](std::int64_t left) {
    const std::optional<Integer> result =
        combine(stored_integer(left, type), stored_integer(*next_right++, right.type));
    *next_open++ = !result;
    return wrap(result.value_or(0), type);
  });
  return call.noise.undefined(y, open, type);
}

at::Tensor sortable(const Tensor& x) {
  if (x.type == Type::boolean) return x.data.to(at::kLong);
  return from_sortable(x.data, x.type);
}

at::Tensor from_sortable(const at::Tensor& keys, Type type) {
  // Flipping the top bit turns unsigned order into signed order, and is its own inverse.
  return type == Type::uint64 ? keys.bitwise_xor(std::numeric_limits<std::int64_t>::min()) : keys;
}

at::Tensor saturated(const at::Tensor& real, Type type) {
  return real.clamp(static_cast<double>(min_integer(type)), static_cast<double>(max_integer(type)));
}

at::Tensor truncate_to(const at::Tensor& real, Type type, Noise& noise) {
  const at::Tensor source = real.cpu().contiguous();
  const at::Tensor open = at::empty(real.sizes(), at::kBool);
  const auto lowest = static_cast<double>(min_integer(type));
  const auto past_highest = static_cast<double>(max_integer(type) + 1);
  const double* next = source.const_data_ptr<double>();
  bool* next_open = open.data_ptr<bool>();
  const at::Tensor y = generate_elements<std::int64_t>(real.sizes(), [&] {
    const double value = *next++;
    const bool in_range = value >= lowest && value < past_highest;
    *next_open++ = !in_range;
    return in_range ? wrap(static_cast<Integer>(value), type) : 0;
  });
  return noise.undefined(y, open, type);
}

}  // namespace jostle
