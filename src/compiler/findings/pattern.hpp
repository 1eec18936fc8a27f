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
  /// The `message_key` of an error or a crash.
  std::string symptom;
  /// Without the nodes that another operator could stand in for.
  std::set<NodePattern> nodes;
  /// The kins of the nodes in their bodies.
  std::set<std::string> inner_kins;
  /// As `cause_of` and `marks_of`.
  std::string cause;
  std::set<std::string> marks;
  /// Two builds seldom differ by two faults of one operator, so those are taken for one.
  bool is_regression = false;
  /// For a rewriting tool, each symptom of a pass is a fault of its own. Wrong outputs and wrong operands
  /// have none, and are told apart by the nodes that the tool has changed.
  bool is_of_rewrite = false;

  /// Whether a failure with this verdict and symptom may be this fault in another guise.
  bool could_cause(std::string_view seen_verdict, const std::string& seen_symptom) const;
  /// Whether a tool has changed an input or output. Code that all its passes share does that.
  bool changes_ports() const { return is_of_rewrite && !cause.empty() && cause == symptom; }
  bool has_kin(const std::string& kin) const {
    return inner_kins.contains(kin) || std::ranges::count(nodes, kin, &NodePattern::kin) > 0;
  }
  bool has_trait(std::string_view prefix) const;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Pattern, verdict, needs_optimizer, pass, symptom, nodes,
                                                inner_kins, cause, marks, is_regression, is_of_rewrite)

inline bool is_axis(std::string_view name) { return name == "axis" || name == "axes"; }
bool is_default(const Attribute& value, const std::optional<Attribute>& fallback);
/// Empty for one that only places or sizes the computation.
std::string attribute_trait(const std::string& op, const std::string& name, const Attribute& value);
std::set<std::string> traits_of(const Node& node, const Graph& graph, const Values& values);

/// How the node departs from the patterns that passes are written for. A pass that goes wrong on two such
/// departures lacks two checks.
std::set<std::string> near_misses_of(const Node& node, const Graph& graph, const Values& values);

/// The pattern of a reduced failure. It runs the target to learn which nodes matter.
Pattern pattern_of(const Failure& failure, Target& target);

/// By operator of the reduced case, the others of its kin that fail in its place, or "any". It runs the
/// target.
Json stand_ins_of(const Failure& failure, const Pattern& pattern, Target& target);

/// The other common types in which the case fails, if it needs another than float32. It runs the target.
Names other_types_of(const Failure& failure, Target& target);

/// Whether they have one `cause`, or one of their `marks`.
bool share_cause(const Pattern& a, const Pattern& b);
/// Whether two patterns are one fault, of which one reduction shed more than the other.
bool same_fault(const Pattern& a, const Pattern& b);

/// A word or two for the fault, which depends only on what the signature holds.
std::string subject_of(const Pattern& pattern);

/// Names the fault, leaving out what differs between the cases that show it.
std::string signature_of(const Pattern& pattern, const std::string& target);

}  // namespace jostle
