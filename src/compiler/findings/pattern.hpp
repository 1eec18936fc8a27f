// What is left of a fault after reduction, in a form that names it and that recognises it in other cases.
#pragma once

#include <set>

#include "compiler/findings/failure.hpp"

namespace jostle {

struct NodePattern {
  std::string kin;
  /// What the node needs in order to fail, such as "integers", "empty" or an attribute.
  std::set<std::string> traits;

  auto operator<=>(const NodePattern&) const = default;
  bool matches(const Node& node, const Graph& graph, const Values& values) const;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NodePattern, kin, traits)

struct Pattern {
  std::string verdict;
  bool needs_optimizer = false;
  std::string pass;
  /// The `message_key` of an error, or the signal and top frame of a crash.
  std::string symptom;
  /// Without the nodes that any other operator could stand in for.
  std::set<NodePattern> nodes;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Pattern, verdict, needs_optimizer, pass, symptom, nodes)

std::set<std::string> traits_of(const Node& node, const Graph& graph, const Values& values);

std::string symptom_of(const Judgement& judgement);

/// The pattern of a reduced failure. It runs the target to learn which nodes matter.
Pattern pattern_of(const Failure& failure, Target& target);

/// Equal for failures that need the same fix.
std::string signature_of(const Pattern& pattern, const std::string& target);

}  // namespace jostle
