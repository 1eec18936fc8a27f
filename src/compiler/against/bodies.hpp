// The branches and loop bodies that no set of inputs has run, and so only their text can vouch for.
#pragma once

#include "compiler/against/model.hpp"

namespace jostle::against {

/// A text that is equal for equal attributes, whether or not defaults are spelled out. It leaves out bodies.
std::string describe_attributes(const Node& node, int opset);

class BodyCoverage {
 public:
  /// Takes the relaxed values of both models on one set of inputs.
  void note(const Model& a, const Values& in_a, const Model& b, const Values& in_b);

  struct Entry {
    /// Such as "the else_branch of the If that computes 'y' in B".
    std::string place;
    int nodes = 0;
    bool ran = false;
    /// Whether the other model has no body with the same nodes on the same values.
    bool is_lone = false;
  };
  /// Those of A, or else of B, that never ran and that the other model lacks.
  std::vector<Entry> unjudged() const;

 private:
  /// For A and for B.
  std::array<std::vector<Entry>, 2> entries_;
};

}  // namespace jostle::against
