#pragma once

#include "graph/tensor.hpp"

namespace jostle {

/// What a correct target may answer for each element of one output, given the reference runs seen so far.
class Envelope {
 public:
  explicit Envelope(Tensor rounded);

  const Tensor& rounded() const { return rounded_; }
  /// Widens it by another run of the reference.
  void include(const Tensor& run);
  bool shape_varies() const { return shape_varies_; }

  /// Whether any answer would do for this element.
  bool is_open(std::int64_t index) const;
  /// Whether all the runs so far agree on this float element.
  bool is_exact(std::int64_t index) const {
    return !is_open(index) && (low_.empty() || low_[index] == high_[index]);
  }
  /// For a float output.
  bool accepts(double value, std::int64_t index) const;
  /// The first element from `index` on that it does not accept, or the size. `actual` has the output's type
  /// and shape.
  std::int64_t next_rejected(const Tensor& actual, std::int64_t index) const;
  /// The accepted range of a float element that is not open. Both ends are NaN if it must be NaN.
  std::pair<double, double> bounds(std::int64_t index) const;

 private:
  Tensor rounded_;
  /// For floats. Asking the tensor for each element would take longer than judging it.
  std::span<const double> reals_;
  const FloatFormat* format_ = nullptr;
  /// All empty until a second run is included.
  std::vector<double> low_;
  std::vector<double> high_;
  std::vector<bool> open_;
  bool shape_varies_ = false;
};

}  // namespace jostle
