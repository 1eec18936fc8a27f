// The model that a target wrote, as a finding shows it and compares it with the case.
#pragma once

#include "compiler/findings/failure.hpp"

namespace jostle {

struct ShownModel {
  /// As `list_graph` and `describe_graph` give them. For a model that a Graph cannot hold, the first is
  /// ONNX's own text and the second is null. Both are empty if it is no model at all.
  std::string listing;
  Json graph;
};

/// It may be invalid, and is then shown with as many types as the reference can work out.
ShownModel show_rewritten(const Rewritten& rewritten, const Trial& trial);

/// The operators of those of the case's nodes that a rewriting tool has removed or given other attributes. It
/// runs the target. Empty if that gives no model.
std::set<std::string> changed_operators(const Failure& failure, Target& target);

}  // namespace jostle
