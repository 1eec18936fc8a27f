#pragma once

#include <ATen/ATen.h>

#include <vector>

namespace jostle::model {

/// Points that are each further than a threshold from all before them. The search is exact.
class Centres {
 public:
  explicit Centres(double squared_distance) : threshold_(squared_distance) {}

  /// Which of the float32 rows, taken in order, would become centres.
  std::vector<bool> find_new(const at::Tensor& rows) const;
  /// Adds those, and returns the same.
  std::vector<bool> add_new(const at::Tensor& rows);
  std::int64_t size() const { return size_; }

 private:
  /// For each row, whether some centre is near.
  std::vector<bool> near_known(const at::Tensor& rows) const;

  double threshold_;
  /// The first row. Measuring from there keeps the squares small, and so their differences exact enough.
  at::Tensor origin_;
  /// Blocks of equal room, so that growing never copies, with the squared length of each centre.
  std::vector<at::Tensor> blocks_;
  std::vector<at::Tensor> lengths_;
  std::int64_t size_ = 0;
};

}  // namespace jostle::model
