#include "compiler/generate/leaves.hpp"

#include <cmath>

namespace jostle {
namespace {

enum class RealStyle : std::uint8_t {
  normal,
  positive,
  unit,
  above_one,
  halves,
  large_mean,
  any_magnitude,
  uniform
};
constexpr std::array real_style_weights{40.0, 14.0, 10.0, 5.0, 14.0, 5.0, 5.0, 3.0};

constexpr std::array rank_weights{3.0, 8.0, 22.0, 22.0, 34.0, 8.0, 3.0};

/// One-element operands are often the numbers that algebraic rewrites look for.
constexpr double identity_element_chance = 0.45;

}  // namespace

LeafSource::LeafSource(const Policy& policy, Random& random)
    : policy_(policy),
      random_(random),
      huge_(policy.large_chance > 0 && random.chance(policy.huge_chance)),
      large_(huge_ || random.chance(policy.large_chance)),
      empty_(random.chance(policy.empty_chance)),
      non_finite_(random.chance(policy.non_finite_chance)),
      leaf_elements_(static_cast<std::int64_t>(
          huge_ ? policy.huge_leaf_elements : (large_ ? policy.large_leaf_elements : policy.leaf_elements))) {
}

std::int64_t LeafSource::size() {
  if (empty_ && random_.chance(0.2)) return 0;
  if (large_ && random_.chance(huge_ ? 0.6 : 0.25)) {
    // Around the panels of packed weights, and the shares of threads, with tails of any length.
    const std::int64_t width =
        random_.one_of({48, 96, 128, 128, 256, 256, 384, 512}) * (huge_ && random_.chance(0.3) ? 4 : 1);
    return width + random_.one_of<std::int64_t>({-1, 0, 0, 1, random_.between(-15, 15)});
  }
  if (random_.chance(large_ ? 0.5 : 0.16)) {
    // Around the widths of vector registers and of blocked kernels.
    return random_.one_of({4, 8, 8, 16, 16, 32, 64}) + random_.between(-1, 1);
  }
  return random_.one_of({1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 5, 6, 6, 7, 7, 9, 11, 12, 13});
}

Shape LeafSource::shape() {
  Shape shape(random_.weighted(rank_weights));
  for (std::size_t i = 0; i < shape.size(); ++i)
    shape[i] = i > 0 && random_.chance(0.15) ? shape[i - 1] : size();
  const auto extent = [&] {
    std::int64_t product = 1;
    for (const std::int64_t each : shape) product *= std::max<std::int64_t>(each, 1);
    return product;
  };
  while (extent() > leaf_elements_) {
    std::int64_t& each = shape[random_.bits() % shape.size()];
    each = (each + 1) / 2;
  }
  return shape;
}

Tensor LeafSource::values(Type type, const Shape& shape, Domain domain) {
  checked_size(shape, element_limit());
  return make_tensor(type, is_float(type) ? reals(type, shape, domain) : integers(type, shape, domain));
}

double LeafSource::edge_real(Type type) {
  const FloatFormat& format = format_of(type);
  if (non_finite_ && random_.chance(0.5)) {
    return random_.one_of<double>(
        {NAN, HUGE_VAL, -HUGE_VAL, HUGE_VAL, -HUGE_VAL, format.max, -format.max, format.tiny});
  }
  return random_.one_of({0.0, 0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 1.5, 2.5, -2.5, 2.0, 3.0, -3.0, 6.0});
}

at::Tensor LeafSource::reals(Type type, const Shape& shape, Domain domain) {
  const auto fill = [&](auto draw) { return generate_elements<double>(shape, draw); };
  if (domain == Domain::positive) return fill([&] { return random_.uniform(0.1, 4); });
  if (domain == Domain::unit) return fill([&] { return random_.uniform(-1.15, 1.15); });
  if (domain == Domain::small_natural)
    return fill([&] { return static_cast<double>(random_.between(0, 4)); });
  if (domain == Domain::small_positive)
    return fill([&] { return random_.one_of({0.02, 0.1, 0.125, 0.25, 0.3, 0.5, 1.0, 2.0}); });

  auto style = static_cast<RealStyle>(random_.weighted(real_style_weights));
  if (c10::multiply_integers(shape) == 1 && random_.chance(identity_element_chance))
    style = RealStyle::uniform;
  const double scale = random_.one_of({1.0, 1.0, 1.0, 1.0, 2.0, 0.1, 10.0, 50.0});
  const double same = random_.one_of({0.0, 0.0, 1.0, 1.0, 1.0, -1.0, 0.5, 2.0});
  // Large enough to cancel, and small enough that the spread survives rounding.
  const double mean = std::ldexp(
      random_.uniform(-1, 1), static_cast<int>(format_of(type).fraction_bits * random_.uniform(0.4, 0.75)));
  const double edge_share =
      style != RealStyle::uniform && random_.chance(non_finite_ ? 0.7 : policy_.edge_value_chance) ? 0.2 : 0;
  const auto draw = [&] {
    if (edge_share > 0 && random_.chance(edge_share)) return edge_real(type);
    switch (style) {
      case RealStyle::normal:
        return scale * random_.normal();
      case RealStyle::positive:
        return scale * random_.uniform(0.01, 3);
      case RealStyle::unit:
        return random_.uniform(-1, 1);
      case RealStyle::above_one:
        return random_.uniform(1, 9);
      case RealStyle::halves:
        return static_cast<double>(random_.between(-8, 8)) / 2;
      case RealStyle::large_mean:
        return mean + random_.normal();
      case RealStyle::any_magnitude:
        return std::ldexp(random_.normal(), static_cast<int>(random_.between(-12, 12)));
      default:
        return same;
    }
  };
  return fill([&] {
    const double value = draw();
    return domain == Domain::nonzero && value == 0 ? 1 : value;
  });
}

at::Tensor LeafSource::integers(Type type, const Shape& shape, Domain domain) {
  const auto fill = [&](auto draw) {
    return generate_elements<std::int64_t>(shape, [&] {
      const std::int64_t value = wrap(draw(), type);
      return value == 0 && domain != Domain::any && domain != Domain::small_natural ? 1 : value;
    });
  };
  if (type == Type::boolean)
    return fill([&, share = random_.one_of({0.2, 0.5, 0.5, 0.8})] { return random_.chance(share); });
  if (domain != Domain::any && domain != Domain::nonzero) return fill([&] { return random_.between(0, 4); });
  if (c10::multiply_integers(shape) == 1 && random_.chance(identity_element_chance))
    return fill([&] { return random_.one_of({0, 1, 1, -1, 2}); });

  const std::int64_t reach = random_.one_of({2, 4, 9, 9, 100});
  const auto small = [&, low = is_unsigned(type) || random_.chance(0.2) ? 0 : -reach] {
    return random_.between(low, reach);
  };
  if (!random_.chance(policy_.large_integer_chance)) return fill(small);
  // Past the integers that float32, int32 and float64 hold, or at the type's own limits.
  const int bits =
      std::min(random_.one_of({24, 31, 31, 53, 64}), 8 * byte_width(type) - (is_unsigned(type) ? 1 : 2));
  const double limit_share = random_.one_of({0.0, 0.0, 0.3, 0.6});
  const double small_share = random_.one_of({0.0, 0.3, 0.8});
  return fill([&]() -> Integer {
    if (random_.chance(limit_share)) {
      return random_.one_of<Integer>(
          {min_integer(type), min_integer(type), max_integer(type), -1, -1, min_integer(type) + 1});
    }
    if (random_.chance(small_share)) return small();
    const Integer magnitude = (Integer{1} << bits) + (random_.bits() >> (64 - bits));
    return !is_unsigned(type) && random_.chance(0.3) ? -magnitude : magnitude;
  });
}

bool lies_in(const Tensor& value, Domain domain) {
  if (domain == Domain::any) return true;
  const Tensor real{Type::float64, value.as_real()};
  return std::ranges::all_of(real.reals(), [&](double x) {
    switch (domain) {
      case Domain::nonzero:
        return x != 0;
      case Domain::positive:
        return x > 0;
      case Domain::small_positive:
        return x > 0.01 && x < 10;
      case Domain::small_natural:
        return x >= 0 && x <= 7;
      default:
        return std::abs(x) < 1.5;
    }
  });
}

Tensor uniform_values(Random& random, Type type, const Shape& shape, double low, double high) {
  checked_size(shape);
  return make_tensor(type, generate_elements<double>(shape, [&] {
                       return type == Type::boolean ? static_cast<double>(random.between(0, 1))
                                                    : random.uniform(low, high);
                     }));
}

}  // namespace jostle
