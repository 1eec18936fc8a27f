#pragma once

#include <cstdint>
#include <vector>

namespace jostle::model {

/// Which inputs a score takes, and which of the cells, a kind of change at a strength, each of them gets.
/// That depends on no model, and a larger count only adds to it. Inputs come first, in a shuffle, each clean
/// and in a few cells, since a new input narrows the intervals the most. Then all get one more cell, and so
/// on.
class Plan {
 public:
  struct Entry {
    std::int64_t index;
    /// Its place in the shuffle.
    std::int64_t place;
  };

  /// It takes at least one of the `indices`, and no more than `cases` where that allows.
  Plan(const std::vector<std::int64_t>& indices, int cells, std::int64_t cases, std::uint64_t seed);

  std::vector<int> cells_of(const Entry& entry) const;

  /// With the clean inputs.
  std::int64_t cases() const { return std::ssize(entries) * cases_for_input() + more_; }
  std::int64_t cases_for_input() const { return 1 + first_cells_; }

  /// By ascending index.
  std::vector<Entry> entries;

 private:
  int cells_;
  int first_cells_;
  /// The cases that are left once every input has those.
  std::int64_t more_ = 0;
};

}  // namespace jostle::model
