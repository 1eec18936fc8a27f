#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

namespace jostle {

/// FNV-1a. Stable across builds and machines, so it may name things that are stored.
std::uint64_t stable_hash(std::string_view text);

/// SplitMix64 with distributions of its own, since the standard library's differ between versions.
class Random {
 public:
  /// The streams of one seed are independent of each other.
  explicit Random(std::uint64_t seed, std::uint64_t stream = 0) : state_(mix(mix(seed) + stream)) {}

  std::uint64_t bits() { return mix(state_ += 0x9e3779b97f4a7c15); }
  /// Uniform in [0, 1).
  double unit() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  double uniform(double low, double high) { return low + (high - low) * unit(); }
  double normal();
  bool chance(double probability) { return unit() < probability; }
  /// Uniform in [low, high].
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(high - low + 1));
  }
  /// An index into `weights`, whose sum must be positive.
  std::size_t weighted(std::span<const double> weights);
  /// 0 to `count` - 1 in a random order.
  std::vector<std::int64_t> permutation(std::int64_t count);

  template <class Items>
  const auto& pick(const Items& items) {
    return items[bits() % items.size()];
  }
  template <class Item>
  Item one_of(std::initializer_list<Item> items) {
    return items.begin()[bits() % items.size()];
  }

 private:
  static std::uint64_t mix(std::uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  std::uint64_t state_;
};

}  // namespace jostle
