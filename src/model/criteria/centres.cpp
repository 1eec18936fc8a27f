#include "model/criteria/centres.hpp"

#include "model/network/pass.hpp"

namespace jostle::model {
namespace {

constexpr std::int64_t block_rows = 512;

/// Stops once it is past `limit`.
bool is_within(std::span<const float> a, std::span<const float> b, double limit) {
  double sum = 0;
  for (std::size_t i = 0; i < a.size() && sum <= limit; ++i)
    sum += (static_cast<double>(a[i]) - b[i]) * (static_cast<double>(a[i]) - b[i]);
  return sum <= limit;
}

}  // namespace

std::vector<bool> Centres::near_known(const at::Tensor& rows) const {
  std::vector<bool> near(rows.size(0));
  std::int64_t open = rows.size(0);
  // A mutant is most often near a recent centre.
  for (std::int64_t block = std::ssize(blocks_) - 1; block >= 0 && open > 0; --block) {
    const std::int64_t used = std::min(block_rows, size_ - block * block_rows);
    // One product finds each row's nearest centre, and that one distance is then computed in full.
    const at::Tensor nearest =
        at::addmm(lengths_[block].narrow(0, 0, used), rows, blocks_[block].narrow(0, 0, used).t(), 1, -2)
            .argmin(1);
    for (std::int64_t row = 0; row < rows.size(0); ++row) {
      if (near[row] ||
          !is_within(row_of(rows, row), row_of(blocks_[block], nearest.const_data_ptr<std::int64_t>()[row]),
                     threshold_))
        continue;
      near[row] = true;
      --open;
    }
  }
  return near;
}

std::vector<bool> Centres::find_new(const at::Tensor& rows) const {
  const at::Tensor centred = (rows - (origin_.defined() ? origin_ : rows[0])).contiguous();
  std::vector<bool> is_new = near_known(centred);
  is_new.flip();
  std::vector<std::int64_t> added;
  for (std::int64_t row = 0; row < rows.size(0); ++row) {
    is_new[row] = is_new[row] && std::ranges::none_of(added, [&](std::int64_t other) {
                    return is_within(row_of(centred, row), row_of(centred, other), threshold_);
                  });
    if (is_new[row]) added.push_back(row);
  }
  return is_new;
}

std::vector<bool> Centres::add_new(const at::Tensor& rows) {
  constexpr std::int64_t rows_at_once = 64;
  if (!origin_.defined()) origin_ = rows[0].clone();
  std::vector<bool> all;
  for (const at::Tensor& part : rows.split(rows_at_once)) {
    const std::vector<bool> is_new = find_new(part);
    all.insert(all.end(), is_new.begin(), is_new.end());
    for (std::int64_t row = 0; row < part.size(0); ++row) {
      if (!is_new[row]) continue;
      if (size_ % block_rows == 0) {
        blocks_.push_back(at::empty({block_rows, rows.size(1)}));
        lengths_.push_back(at::empty({block_rows}));
      }
      const at::Tensor centre = blocks_.back()[size_ % block_rows].copy_(part[row] - origin_);
      lengths_.back()[size_++ % block_rows] = centre.dot(centre);
    }
  }
  return all;
}

}  // namespace jostle::model
