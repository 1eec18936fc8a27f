// What an answer says, as opposed to what rounding may leave where it says nothing.
#pragma once

#include "graph/tensor.hpp"

namespace jostle {

/// How many elements of a bool tensor are set.
std::int64_t count_of(const at::Tensor& mask);
/// The largest finite magnitude, or 0 if there is none.
double largest_in(const at::Tensor& numbers);

/// Whether `actual`, of the same shape, is off by half or more in most of the elements of `expected` that are
/// clearly not zero. An allowance that covers this would cover an erased answer too.
bool is_mostly_lost(const Tensor& expected, const Tensor& actual);

/// The suspicion that an answer has one value, such as zero or a zero point, in place of much of its signal.
/// Rounding scatters values, however far. It gathers them in one place only if other right answers show that.
class Erasure {
 public:
  Erasure(const Tensor& expected, const Tensor& actual);

  bool stands() const { return stands_; }
  /// Weighs it against another right answer.
  void weigh(const Tensor& other);
  /// Which elements are erased, while it stands.
  const at::Tensor& elements() const { return erased_; }

 private:
  at::Tensor differs_from_blank(const at::Tensor& numbers) const;
  bool is_convincing() const;

  at::Tensor expected_;
  /// The value that took the signal's place, and how far from it the signal starts.
  double blank_ = 0;
  double floor_ = 0;
  /// The largest error of the elements that are not blank.
  double noise_ = 0;
  at::Tensor signal_;
  at::Tensor erased_;
  /// The most of the signal that a right answer has blank.
  std::int64_t excused_ = 0;
  bool stands_ = false;
};

}  // namespace jostle
