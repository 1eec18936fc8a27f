// Arithmetic that several operator families share.
#pragma once

#include "ops/call.hpp"

namespace jostle {

/// The noise of an operator that adds `terms` numbers up in an order of its own choosing. Perturbing the
/// operands as well as the result models cancellation. Integers pass through.
class Summation {
 public:
  Summation(const Call& call, std::int64_t terms) : Summation(call, terms, call.type()) {}
  /// `precision` is the type that the sum may be computed in.
  Summation(const Call& call, std::int64_t terms, Type precision);

  /// An operand, or a value between two steps.
  at::Tensor term(const at::Tensor& x) const { return unless_huge(result(x)); }
  /// NaN where a partial sum may overflow although the total does not.
  at::Tensor unless_huge(const at::Tensor& x) const;
  /// An operand that is multiplied before it is added, so that products may overflow or vanish on the way.
  /// Infinity becomes NaN, since kernels differ in what they multiply it by.
  at::Tensor factor(const at::Tensor& x) const;
  at::Tensor result(const at::Tensor& y) const;
  double relative_error() const { return r_; }

 private:
  Noise& noise_;
  Type precision_;
  double r_ = 0;
};

/// With the noise of a kernel that computes in `precision`.
at::Tensor softmax_of(const Call& call, const at::Tensor& x, std::int64_t axis, Type precision);
at::Tensor log_softmax_of(const Call& call, const at::Tensor& x, std::int64_t axis);

/// Integer `y` of the first operand's type, left open wherever `bound`, the largest magnitude that a partial
/// result can have, does not fit. Implementations wrap, saturate or widen there.
at::Tensor unless_overflow(const Call& call, const at::Tensor& y, const at::Tensor& bound);

/// An integer result of a formula over the reals. ONNX does not say how it is rounded.
at::Tensor unspecified_rounding(const Call& call, const at::Tensor& real);

/// Applies exact integer arithmetic to the first two operands, broadcast. Where `combine` gives nothing the
/// result is left open.
at::Tensor combine_integers(const Call& call,
                            const std::function<std::optional<Integer>(Integer, Integer)>& combine);

/// The elements in a form that ATen orders correctly, and back again.
at::Tensor sortable(const Tensor& x);
at::Tensor from_sortable(const at::Tensor& keys, Type type);

/// Numbers clamped to the range of the integer `type`.
at::Tensor saturated(const at::Tensor& real, Type type);
/// Numbers truncated to the integer `type`. Those that do not fit are left open.
at::Tensor truncate_to(const at::Tensor& real, Type type, Noise& noise);

}  // namespace jostle
