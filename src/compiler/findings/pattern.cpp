#include "compiler/findings/pattern.hpp"

#include <regex>

#include "compiler/reduce/complexity.hpp"
#include "graph/edit.hpp"

namespace jostle {
namespace {

void add_value_traits(const Tensor& value, std::set<std::string>& traits) {
  const Tensor real{Type::float64, value.as_real()};
  for (const double number : real.reals()) {
    if (std::abs(number) <= large_number) continue;
    traits.insert(std::isfinite(number) ? "large values" : "NaN or infinity");
  }
}

std::string type_trait(Type type) {
  if (is_integer(type)) return "integers";
  if (type == Type::bfloat16) return "float16";
  return type == Type::float32 ? "" : std::string(name_of(type));
}

bool is_default(const Attribute& value, const std::optional<Attribute>& fallback) {
  if (const auto* list = std::get_if<Shape>(&value)) return list->empty();
  return fallback && std::visit([&]<class Kind>(const Kind& given) {
    if constexpr (std::is_same_v<Kind, Tensor>) {
      return false;
    } else {
      return std::holds_alternative<Kind>(*fallback) && std::get<Kind>(*fallback) == given;
    }
  }, value);
}

/// Whether the failure survives some other, plain operator in the place of node `index`.
bool is_replaceable(const Failure& failure, std::size_t index, Target& target) {
  const Graph& graph = failure.trial.graph;
  const Node& node = graph.nodes[index];
  for (const char* stand_in : {"Neg", "Not", "Abs", "Transpose", "Squeeze", "Identity", "Dropout"}) {
    for (const std::string& operand : node.inputs) {
      if (stand_in == node.op || operand.empty() || (operand != node.inputs.front() && graph.leaves.contains(operand))) continue;
      Graph changed = graph;
      changed.nodes[index] = {stand_in, {operand}, {node.outputs.front()}};
      prune(changed);
      try {
        Trial trial(std::move(changed));
        if (!fails_alike(trial, failure.judgement, target, all_members)) continue;
        if (failure.pass.empty() || trial.run(target, {.without_pass = failure.pass}).accepted()) return true;
      } catch (const NoAnswer&) {  // NOLINT(bugprone-empty-catch): this stand-in does not fit here
      }
    }
  }
  return false;
}

}  // namespace

std::set<std::string> traits_of(const Node& node, const Graph& graph, const Values& values) {
  std::set<std::string> traits;
  const Schema& schema = *find_schema(node.op, graph.opset);
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i].empty()) continue;
    const Tensor& operand = values.at(node.inputs[i]);
    const bool is_data = i == 0 || schema.input(i).type_parameter == schema.output(0).type_parameter;
    if (is_data && operand.size() == 0) traits.insert("empty");
    if (is_data) traits.insert(type_trait(operand.type));
    add_value_traits(operand, traits);
  }
  if (node.attributes.contains("to")) traits.insert(type_trait(values.at(node.outputs.front()).type));
  for (const auto& [name, value] : node.attributes) {
    const bool only_places_it = name == "axis" || name == "axes" || name == "to" || name == "keepdims" || name == "kernel_shape";
    if (only_places_it || is_default(value, schema.attributes.at(name))) continue;
    traits.insert(name == "mode" || name == "reduction" ? fmt::format("{}={}", name, one_line(std::get<std::string>(value), 20)) : name);
  }
  traits.erase("");
  return traits;
}

bool NodePattern::matches(const Node& node, const Graph& graph, const Values& values) const {
  return kin_of(node.op) == kin && (traits.empty() || std::ranges::includes(traits_of(node, graph, values), traits));
}

std::string symptom_of(const Judgement& judgement) {
  if (judgement.verdict == Verdict::error) return message_key(judgement.detail);
  if (judgement.verdict != Verdict::crash) return {};
  return message_key(judgement.detail) + (judgement.frames.empty() ? "" : " in " + judgement.frames.front());
}

Pattern pattern_of(const Failure& failure, Target& target) {
  const Judgement& judgement = failure.judgement;
  Pattern pattern{std::string(format_as(judgement.verdict)), judgement.needs_optimizer, failure.pass, symptom_of(judgement)};
  const Graph& graph = failure.trial.graph;
  // A message or a pass says more about the cause than the traits do, which vary with the reduction.
  const bool by_traits = pattern.symptom.empty() && pattern.pass.empty();
  std::set<NodePattern> replaceable;
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (node.op == "Constant") continue;
    NodePattern element{kin_of(node.op)};
    if (by_traits) element.traits = traits_of(node, graph, failure.trial.oracle.values());
    if (element.traits.contains("empty")) element.traits = {"empty"};
    const bool ask = graph.size() > 1 && judgement.verdict != Verdict::timeout;
    (ask && is_replaceable(failure, i, target) ? replaceable : pattern.nodes).insert(element);
  }
  if (pattern.nodes.empty()) pattern.nodes = replaceable;
  return pattern;
}

std::string signature_of(const Pattern& pattern, const std::string& target) {
  std::vector<std::string> parts{target, pattern.verdict, pattern.needs_optimizer ? "optimized" : "unoptimized", pattern.pass, pattern.symptom};
  // An error that names its pass or its source file is placed already, whichever operators led to it.
  static const std::regex source_file(R"(\w\.(cc|h|cpp):)");
  const bool placed = pattern.verdict == "error" && (!pattern.pass.empty() || std::regex_search(pattern.symptom, source_file));
  for (const NodePattern& node : placed ? std::set<NodePattern>() : pattern.nodes) {
    parts.push_back(node.traits.empty() ? node.kin : fmt::format("{}({})", node.kin, fmt::join(node.traits, ", ")));
  }
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, " | "));
}

}  // namespace jostle
