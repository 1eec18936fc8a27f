#include "model/score/plan.hpp"

#include <algorithm>
#include <numeric>

#include "base/random.hpp"

namespace jostle::model {

Plan::Plan(const std::vector<std::int64_t>& indices, int cells, std::int64_t cases, std::uint64_t seed)
    : cells_(cells), first_cells_(std::min(cells, 3)) {
  // Without a common factor, each round spreads over all cells.
  while (first_cells_ < cells && std::gcd(first_cells_, cells) > 1) ++first_cells_;
  const std::int64_t count = std::clamp<std::int64_t>(cases / cases_for_input(), 1, std::ssize(indices));
  const std::vector<std::int64_t> shuffle = Random(seed).permutation(std::ssize(indices));
  for (std::int64_t place = 0; place < count; ++place) entries.push_back({indices[shuffle[place]], place});
  std::ranges::sort(entries, {}, &Entry::index);
  if (count == std::ssize(indices))
    more_ = std::clamp<std::int64_t>(cases - count * cases_for_input(), 0, count * (cells - first_cells_));
}

std::vector<int> Plan::cells_of(const Entry& entry) const {
  const std::int64_t inputs = std::ssize(entries);
  std::vector<int> own(first_cells_ + more_ / inputs + (entry.place < more_ % inputs ? 1 : 0));
  for (std::int64_t turn = entry.place * first_cells_; int& cell : own)
    cell = static_cast<int>(turn++ % cells_);
  return own;
}

}  // namespace jostle::model
