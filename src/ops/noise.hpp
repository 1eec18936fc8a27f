// The freedom that a correct implementation has. Operators describe it here as they compute; in a noisy
// member of the oracle's ensemble the description becomes a random choice, and otherwise it changes nothing.
// docs/algorithms.md outlines the model.
#pragma once

#include "base/random.hpp"
#include "graph/tensor.hpp"

namespace jostle {

class Noise {
 public:
  /// No noise.
  Noise() = default;
  explicit Noise(int member) : member_(member), random_(member) {}

  bool active() const { return member_ >= 0; }
  /// Half of the members model the cruder implementation, such as one that flushes small numbers to zero.
  bool crude() const { return active() && (member_ / 2) % 2 == 1; }
  /// Where the specification can be read in two ways, whether to take the second this time.
  bool second_reading() { return active() && random_.chance(0.5); }

  /// x (1 + r u), where u has a random sign and a magnitude in [0.5, 1].
  at::Tensor relative(const at::Tensor& x, double r);
  /// x + a u, or in some members exactly 0 where that is within reach.
  at::Tensor absolute(const at::Tensor& x, double a);
  at::Tensor absolute(const at::Tensor& x, const at::Tensor& a);
  /// The error of a correctly rounded operation: none where the result fits `type` exactly.
  at::Tensor unless_exact(const at::Tensor& y, Type type);
  /// The error of a polynomial approximation, which is absolute near zero.
  at::Tensor approximated(const at::Tensor& y);
  /// What one consumer sees of a float: rounded to `type` or not, with subnormals flushed.
  at::Tensor used(const at::Tensor& x, Type type);

  /// The specification leaves the integers or bools of `y` open wherever `mask` is set.
  at::Tensor undefined(const at::Tensor& y, const at::Tensor& mask, Type type);
  /// Any position in [0, `count`) would do wherever `mask` is set.
  at::Tensor any_position(const at::Tensor& positions, const at::Tensor& mask, std::int64_t count);
  /// The graph does something, such as an integer division by zero, that a target may refuse or die on.
  void allow_refusal() { ++refusals_; }

  /// How many results so far were left open, and how many may be refused. Counted with or without noise.
  int open_results() const { return open_results_; }
  int refusals() const { return refusals_; }

 private:
  /// Even members draw for each element, and odd members once for the tensor, since errors can correlate.
  bool draws_per_element() const { return member_ % 2 == 0; }
  /// A value that is smaller than its error is often lost whole, as in log(1 + tiny).
  bool loses_all() const { return member_ % 8 == 7; }
  double draw_u();
  template <class Change>
  at::Tensor perturb(const at::Tensor& x, Change change);
  template <class Draw>
  at::Tensor replace(const at::Tensor& y, const at::Tensor& mask, Draw draw);

  int member_ = -1;
  Random random_{0};
  int open_results_ = 0;
  int refusals_ = 0;
};

/// Whether any element of a bool tensor is set.
bool any_set(const at::Tensor& mask);

/// NaN wherever `mask` is set, and `x` elsewhere.
at::Tensor nan_where(const at::Tensor& mask, const at::Tensor& x);

}  // namespace jostle
