// What the files of the criteria share.
#pragma once

#include "model/criteria/criterion.hpp"

namespace jostle::model {

/// A source in this folder adds a criterion with a line that starts `const CriterionKind NAME_criterion`. The
/// build lists those in criteria.inc, from which the command line and Python know them too.
struct CriterionKind {
  std::unique_ptr<Criterion> (*make)(const CriterionSetup&);
  /// Whether it is usually started on the profile. NBC and SNAC would gain nothing from that.
  bool is_warmed = false;
};

#define JOSTLE_CRITERION(name) extern const CriterionKind name##_criterion;
#include "model/criteria.inc"
#undef JOSTLE_CRITERION

/// A criterion whose state is the set of the keys that rows have had. A row may have none.
using KeysOf = std::function<std::vector<std::optional<std::int64_t>>(const Rows&)>;
std::unique_ptr<Criterion> make_key_set(KeysOf keys_of);

/// The least and the greatest value of each neuron in the profile.
struct Ranges {
  explicit Ranges(const Rows& profile);

  /// Which of `k` equal sections of the neuron's range holds `value`, or -1.
  std::int64_t section(std::int64_t neuron, float value, std::int64_t k) const {
    const double low = lowest[neuron];
    const double high = highest[neuron];
    const bool is_inside = high > low && value >= low && value <= high;
    if (!is_inside) return -1;
    return std::min(k - 1, static_cast<std::int64_t>(static_cast<double>(k) * (value - low) / (high - low)));
  }

  std::vector<float> lowest;
  std::vector<float> highest;
};

/// The positions of the `k` largest values, largest first. Ties go to the lower position.
std::vector<std::int32_t> top_positions(std::span<const float> values, std::int64_t k);

/// For each row, whether it gained in any layer.
std::vector<bool> in_any_layer(const std::vector<std::vector<bool>>& layers);

/// Calls `visit` with each layer's part of the row, and the position of its first neuron.
template <class Visit>
void for_each_layer(std::span<const float> row, const Shape& sizes, Visit visit) {
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    visit(row.subspan(start, size), start);
    start += size;
  }
}

}  // namespace jostle::model
