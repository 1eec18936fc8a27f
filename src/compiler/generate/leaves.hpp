#pragma once

#include "compiler/generate/policy.hpp"
#include "ops/draft.hpp"

namespace jostle {

/// Draws the shapes and values of new leaves for one case. Whether the case is large, may hold empty tensors,
/// or has non-finite numbers is decided once, so that most cases are free of each.
class LeafSource {
 public:
  LeafSource(const Policy& policy, Random& random);

  std::int64_t size();
  Shape shape();
  Tensor values(Type type, const Shape& shape, Domain domain);

  bool is_huge() const { return huge_; }
  bool allows_empty() const { return empty_; }
  /// The most elements that any value of the case may have.
  std::int64_t element_limit() const { return (huge_ ? 4 : 8) * leaf_elements_; }

 private:
  at::Tensor reals(Type type, const Shape& shape, Domain domain);
  at::Tensor integers(Type type, const Shape& shape, Domain domain);
  double edge_real(Type type);

  const Policy& policy_;
  Random& random_;
  bool huge_;
  bool large_;
  bool empty_;
  bool non_finite_;
  std::int64_t leaf_elements_;
};

/// Whether an existing value can serve where `domain` is asked for.
bool lies_in(const Tensor& value, Domain domain);

/// Uniform numbers in [low, high), or fair bools.
Tensor uniform_values(Random& random, Type type, const Shape& shape, double low, double high);

}  // namespace jostle
