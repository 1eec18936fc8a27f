#pragma once

#include <set>

#include "base/text.hpp"
#include "graph/graph.hpp"

namespace jostle {

/// The values that a target claims to compute. A wrong answer beyond them is no fault.
struct Range {
  /// Names of types, of which "int64" stands for the integers that int32 cannot hold; "sequence" for one that
  /// is an input or output; "beyond-numpy" for a low-bit input or output, and "labels" for one of strings or
  /// maps; "wrapping" for integer arithmetic that overflows, on which ONNX is silent; and a manifest's
  /// extensions.
  std::set<std::string> lacks;

  bool lacks_domain_of(const std::string& op) const { return lacks.contains(std::string(domain_of(op))); }
  /// For a target that has answered, and so evidently has the extensions that the case needs.
  Range with_extensions() const;
  /// What a node of the evaluated graph needs that is beyond the range, or "". `unrolled` has the nodes that
  /// its bodies ran.
  std::string excess_in(const Graph& graph, const Values& values, std::span<const Node> unrolled = {}) const;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Range, lacks)

}  // namespace jostle
