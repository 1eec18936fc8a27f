// What ONNX Runtime's attention operators share. Between its steps a tensor is [batch, heads, length, width].
#pragma once

#include "ops/operator.hpp"

namespace jostle {

/// An attribute that counts heads.
std::int64_t head_count(const Call& call, std::string_view name = "num_heads");
/// From [batch, length, heads * width], and back.
at::Tensor unpack_heads(const at::Tensor& x, std::int64_t heads);
at::Tensor pack_heads(const at::Tensor& x);

/// For an attribute whose default is only in the documentation's text.
double real_or(const Call& call, std::string_view name, double fallback);

/// Computes floats of one type, with the noise of a kernel that may round after each step.
class FusedSteps {
 public:
  FusedSteps(const Call& call, Type type) : call_(call), type_(type) {}

  at::Tensor rounded(const at::Tensor& x) const;
  /// As by MatMul, plus `bias` if it is defined.
  at::Tensor product(const at::Tensor& a, const at::Tensor& b, const at::Tensor& bias = {}) const;
  /// Rotates pairs of the leading elements of each head. `cos` and `sin` are [batch or 1, length, pairs].
  at::Tensor rotated(const at::Tensor& x, const at::Tensor& cos, const at::Tensor& sin,
                     bool interleaved) const;

  /// The scaled products of each query with each key. A group of query heads shares one head of `keys`.
  at::Tensor scores(const at::Tensor& queries, const at::Tensor& keys) const;
  /// `scores` plus the operand at `index`, if there is one.
  at::Tensor biased(const at::Tensor& scores, std::size_t index) const;
  /// `scores` plus `fill` wherever `attends` is not set.
  at::Tensor masked(const at::Tensor& scores, const at::Tensor& attends, double fill = -HUGE_VAL) const;
  /// The values mixed by `weights`, with the heads side by side.
  at::Tensor mixed(const at::Tensor& weights, const at::Tensor& values) const;

 private:
  const Call& call_;
  Type type_;
};

/// The sizes of a tensor that holds `count` heads side by side.
struct PackedHeads {
  std::int64_t batch, length, count, width;

  Shape shape() const { return {batch, length, count * width}; }
};

/// Adds the first operand, whose heads have a width that `multiple` divides. It is the subject if that can
/// be read so.
PackedHeads draw_packed_heads(Draft& draft, std::int64_t multiple = 1, std::int64_t fewest_heads = 1);
/// Adds the subject if it has this shape, and else another value of its type.
void subject_or_operand(Draft& draft, const Shape& shape);
/// Adds an operand with this chance, and else leaves the input out.
bool optional_operand(Draft& draft, double chance, const Shape& shape, Domain domain = Domain::any);
/// Adds a term for scores of this shape with this chance, and else leaves the input out.
void draw_score_bias(Draft& draft, double chance, Shape scores);
/// One of the divisors of `number`.
std::int64_t draw_divisor(Random& random, std::int64_t number);

}  // namespace jostle
