#include "base/random.hpp"

#include <numbers>
#include <numeric>

namespace jostle {

std::uint64_t stable_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return hash;
}

double Random::normal() {
  // Four uniforms are bell-shaped enough for test data, and need no libm, whose results vary by machine.
  const std::uint64_t draw = bits();
  const std::uint64_t sum =
      (draw & 0xffff) + ((draw >> 16) & 0xffff) + ((draw >> 32) & 0xffff) + (draw >> 48);
  return ((static_cast<double>(sum) + unit()) * 0x1p-16 - 2) * std::numbers::sqrt3;
}

std::size_t Random::weighted(std::span<const double> weights) {
  double remaining = unit() * std::accumulate(weights.begin(), weights.end(), 0.0);
  std::size_t chosen = 0;
  for (std::size_t i = 0; i < weights.size() && remaining >= 0; ++i) {
    if (weights[i] > 0) chosen = i;
    remaining -= weights[i];
  }
  return chosen;
}

std::vector<std::int64_t> Random::permutation(std::int64_t count) {
  std::vector<std::int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (std::int64_t i = count - 1; i > 0; --i) std::swap(order[i], order[between(0, i)]);
  return order;
}

}  // namespace jostle
