// What the copy's own types may do to a value, since the values that it last shared with the original.
#pragma once

#include "compiler/against/difference.hpp"
#include "compiler/against/evaluation.hpp"
#include "compiler/against/weights.hpp"

namespace jostle::against {

/// The relaxed run of B, in which each value that is one of A is replaced by that.
struct SteeredRun {
  Values values;
  /// For each value that was replaced, what it was before, unless the difference is trivial.
  Values before;
  /// Those that were replaced, the inputs, and the results of gaps.
  std::set<std::string, std::less<>> anchors;
  /// By the result of a QuantizeLinear.
  std::map<std::string, Limits, std::less<>> limits;
};

/// Noisy runs of B from the anchors on. Each has the oracle's noise, and moves each weight within its step.
class Members {
 public:
  /// All must outlive it.
  Members(const Model& a, const Model& b, const Weights& weights, const SteeredRun& run);

  /// How far from the right value part `part` of a value of the run may be. Nothing if rounding may change
  /// its shape, or leave it undefined.
  std::optional<Difference> allowance(const std::string& name, std::size_t part, const Yardstick& yardstick,
                                      int count);

  /// For each element of that part, how far from `center` the members get. Infinite where one has no number.
  /// Throws a NoAnswer.
  at::Tensor spread(const std::string& name, std::size_t part, const Tensor& center, int count);

 private:
  struct Member {
    int index;
    Noise noise;
    Random random;
    Values values;
  };

  Tensor value_of(int index, const std::string& name);
  Tensor value_in(Member& member, const std::string& name);
  Tensor operand_in(Member& member, const std::string& name) const;
  Values evaluate_in(Member& member, Node node) const;
  /// Frees what no node from this one on reads, if the members hold much.
  void forget_before(std::int64_t position);

  const Model& b_;
  const Weights& weights_;
  const SteeredRun& run_;
  /// Whether A has quantised operators that cannot be relaxed, so that B's lose nothing more.
  bool shares_opaque_nodes_;
  std::vector<Member> members_;
};

}  // namespace jostle::against
