#include "compiler/findings/pattern.hpp"

#include <regex>

#include "compiler/findings/causes.hpp"
#include "compiler/findings/model_traits.hpp"
#include "compiler/findings/rewritten.hpp"
#include "compiler/reduce/complexity.hpp"
#include "graph/edit.hpp"
#include "ops/packing.hpp"

namespace jostle {
namespace {

constexpr const char* negative_axis = "negative axis";
constexpr const char* empty = "empty";
void add_value_traits(const Tensor& value, std::set<std::string>& traits) {
  if (value.type == Type::string) return;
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

/// An optional input of a fused operator turns on a step of its own.
std::set<std::string> fused_steps_of(const Node& node, const Schema& schema) {
  std::set<std::string> steps;
  const bool is_fused = is_contrib(node.op) || node.op == "Attention";
  for (std::size_t i = 0; is_fused && i < node.inputs.size(); ++i) {
    if (!node.inputs[i].empty() && schema.input(i).optional && !schema.input(i).name.ends_with("zero_point"))
      steps.insert("input " + schema.input(i).name);
  }
  return steps;
}

/// The traits that tell a fault from others, out of all that a node of its reduced case has.
std::set<std::string> telling_traits(const Node& node, const Failure& failure) {
  const Graph& graph = failure.trial.graph;
  const std::set<std::string> traits = traits_of(node, graph, failure.trial.oracle.values());
  // How a kernel shares out its work does not depend on the rest.
  if (traits.contains("threads")) return {"threads"};
  if (traits.contains(empty)) return {empty};
  // A classical kernel is one template, which builds its table and converts its features alike in every form.
  if (traits.contains(repeated_key)) return {repeated_key};
  if (domain_of(node.op) == ml_domain && traits.contains("integers") && traits.contains("large values"))
    return {"integers", "large values"};
  if (traits.contains(negative_axis) && failure.pass.empty()) return {negative_axis};
  if (failure.pass.empty()) return traits;
  // The pass says more than the rest, which only differ with the way into it. Lost precision is the
  // exception.
  std::set<std::string> telling = near_misses_of(node, graph, failure.trial.oracle.values());
  if (failure.judgement.verdict == Verdict::wrong_result && traits.contains("float64"))
    telling.insert("float64");
  if (!failure.judgement.is_of_rewrite) return telling;
  // What an operator takes only as integers is no choice.
  std::ranges::copy_if(traits, std::inserter(telling, telling.end()), [](const std::string& trait) {
    return trait != "integers" && trait != "large values";
  });
  return telling;
}

/// Whether each node of `general` asks no more than some node of `specific`.
bool generalizes(const Pattern& general, const Pattern& specific) {
  return std::ranges::all_of(general.nodes, [&](const NodePattern& wanted) {
    return std::ranges::any_of(specific.nodes, [&](const NodePattern& node) {
      return node.kin == wanted.kin && std::ranges::includes(node.traits, wanted.traits);
    });
  });
}

bool has_kins_of(const Pattern& pattern, const Pattern& part) {
  return std::ranges::all_of(part.nodes, [&](const NodePattern& node) { return pattern.has_kin(node.kin); });
}

bool has_some_kin_of(const Pattern& pattern, const Pattern& other) {
  return std::ranges::any_of(other.nodes, [&](const NodePattern& node) { return pattern.has_kin(node.kin); });
}

bool is_fatal(std::string_view verdict) { return verdict == "crash" || verdict == "timeout"; }

std::set<std::string> near_misses_in(const Pattern& of_pass) {
  std::set<std::string> all;
  for (const NodePattern& node : of_pass.nodes) all.insert(node.traits.begin(), node.traits.end());
  all.erase("float64");
  return all;
}

/// A bad rewrite or a misread axis surfaces in whatever way the code after it takes it.
bool is_erratic(const Pattern& pattern) { return !pattern.pass.empty() || pattern.has_trait(negative_axis); }

bool share_type(const Pattern& a, const Pattern& b) {
  return std::ranges::any_of(std::array{"float16", "float64", "integers"},
                             [&](const char* type) { return a.has_trait(type) && b.has_trait(type); });
}

/// Whether both have a node of one kin that is unusual in the same way.
bool share_unusual_node(const Pattern& a, const Pattern& b) {
  const auto alike = [](const NodePattern& one, const NodePattern& other) {
    return one.kin == other.kin && !one.traits.empty() && !other.traits.empty() &&
           (std::ranges::includes(one.traits, other.traits) ||
            std::ranges::includes(other.traits, one.traits));
  };
  return std::ranges::find_first_of(a.nodes, b.nodes, alike) != a.nodes.end();
}

/// A kernel's message begins with its operator only if that was running. It may check both operands alike.
std::string core_of(const std::string& symptom) {
  static const std::regex variable(R"(^[\w/]+: |^Node \(\w*\) Op \(\w+\) |\b(left|right)\b)");
  return std::regex_replace(symptom, variable, "").substr(0, 80);
}

/// Whether the failure survives some other, plain operator in the place of node `index`.
bool is_replaceable(const Failure& failure, std::size_t index, Target& target) {
  const Graph& graph = failure.trial.graph;
  const Node& node = graph.nodes[index];
  for (const char* stand_in : {"Neg", "Not", "Abs", "Transpose", "Squeeze", "Identity", "Dropout"}) {
    for (const std::string& operand : node.inputs) {
      if (stand_in == node.op || operand.empty() ||
          (operand != node.inputs.front() && graph.leaves.contains(operand)))
        continue;
      Graph changed = graph;
      changed.nodes[index] = {stand_in, {operand}, {node.outputs.front()}};
      prune(changed);
      std::optional<Trial> trial = try_trial(std::move(changed));
      if (!trial || !fails_alike(*trial, failure.judgement, target, few_members)) continue;
      if (failure.pass.empty() || trial->run(target, {.without_pass = failure.pass}).accepted()) return true;
    }
  }
  return false;
}

}  // namespace

bool is_default(const Attribute& value, const std::optional<Attribute>& fallback) {
  if (const auto* list = std::get_if<Shape>(&value)) return list->empty();
  return fallback && std::visit(
                         [&]<class Kind>(const Kind& given) {
                           if constexpr (std::is_same_v<Kind, Tensor> || std::is_same_v<Kind, Body>) {
                             return false;
                           } else {
                             return std::holds_alternative<Kind>(*fallback) &&
                                    std::get<Kind>(*fallback) == given;
                           }
                         },
                         value);
}

std::string attribute_trait(const std::string& op, const std::string& name, const Attribute& value) {
  if (is_contrib(op) && (name == "K" || name == "N" || name == "opset")) return "";
  // The reducer takes a block of packed weights down to the least, and each larger one has its own code.
  if (is_contrib(op) && name == "block_size") {
    const std::int64_t block = std::get<std::int64_t>(value);
    return block > least_block ? fmt::format("{}={}", name, block) : "";
  }
  if (is_axis(name)) {
    const Shape axes =
        std::holds_alternative<Shape>(value) ? std::get<Shape>(value) : Shape{std::get<std::int64_t>(value)};
    return std::ranges::min(axes) < 0 ? negative_axis : "";
  }
  if (name == "mode" || name == "reduction")
    return fmt::format("{}={}", name, one_line(std::get<std::string>(value), 20));
  // These place or size the computation. They survive reduction by chance, and would split one fault.
  constexpr std::array incidental{
      "keepdims",    "kernel_shape", "pads",        "strides",      "epsilon",
      "perm",        "size",         "k",           "num_groups",   "num_outputs",
      "blocksize",   "value",        "starts",      "ends",         "split",
      "scales",      "body",         "then_branch", "else_branch",  "num_scan_inputs",
      "hidden_size", "equation",     "q_num_heads", "kv_num_heads", "num_heads"};
  // So do these, which the shapes of a fused operator's operands pin down.
  constexpr std::array pinned{"mrope_section", "qkv_hidden_sizes", "swiglu_fusion", "activation_type",
                              "expert_weight_bits"};
  return contains(incidental, name) || contains(pinned, name) ? "" : name;
}

std::set<std::string> traits_of(const Node& node, const Graph& graph, const Values& values) {
  const Schema& schema = *find_schema(node.op, graph.opset);
  std::set<std::string> traits = fused_steps_of(node, schema);
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i].empty()) continue;
    const Tensor& operand = values.at(node.inputs[i]);
    const bool is_data = i == 0 || schema.input(i).type_parameter == schema.output(0).type_parameter;
    if (is_data && operand.size() == 0 && !operand.is_sequence()) traits.insert(empty);
    if (is_data) traits.insert(type_trait(operand.type));
    if (is_axis(schema.input(i).name) && any_set(operand.data < 0)) traits.insert(negative_axis);
    if (is_contrib(node.op) && schema.input(i).name.starts_with("past")) traits.insert("a past state");
    add_value_traits(operand, traits);
  }
  const bool is_model = domain_of(node.op) == ml_domain;
  if (is_model) traits.merge(model_traits(node));
  for (const auto& [name, value] : node.attributes) {
    if (is_model || is_default(value, schema.attributes.at(name))) continue;
    traits.insert(name == "to" ? type_trait(values.at(node.outputs.front()).type)
                               : attribute_trait(node.op, name, value));
  }
  if (node.outlined) traits.insert("in a local function");
  if (!graph.second_inputs.empty()) traits.insert("second run");
  for (const auto& [key, value] : graph.settings) traits.insert(key);
  traits.erase("");
  return traits;
}

std::set<std::string> near_misses_of(const Node& node, const Graph& graph, const Values& values) {
  std::set<std::string> traits = fused_steps_of(node, *find_schema(node.op, graph.opset));
  if (node.inputs.empty() || node.inputs.front().empty() || node.outputs.front().empty()) return traits;
  const Tensor& result = values.at(node.outputs.front());
  if (values.at(node.inputs.front()).size() == 0) traits.insert(empty);
  if (contains(graph.outputs, node.outputs.front()) && graph.is_consumed(node.outputs.front()))
    traits.insert("inner output");
  if (kin_of(node.op) == "Reduce" && result.rank() < values.at(node.inputs.front()).rank())
    traits.insert("keepdims=0");
  if (node.op == "Pow" && graph.leaves.contains(node.inputs.front()) && !graph.is_input(node.inputs.front()))
    traits.insert("constant base");
  const auto mode = node.attributes.find("mode");
  if (mode != node.attributes.end() &&
      !is_default(mode->second, find_schema(node.op, graph.opset)->attributes.at("mode")))
    traits.insert(attribute_trait(node.op, "mode", mode->second));
  if (node.op == "Gemm" && node.attributes.contains("alpha") && !is_default(node.attributes.at("alpha"), 1.0))
    traits.insert("alpha");
  if (kin_of(node.op) != "arithmetic") return traits;
  if (is_integer(result.type)) traits.insert("integer arithmetic");
  const auto is_computed = [&](const std::string& name) { return graph.producer(name) != nullptr; };
  const auto is_smaller = [&](const std::string& name) {
    return !is_computed(name) || values.at(name).shape() != result.shape();
  };
  if (node.op != "Sub" && node.op != "Div" && std::ranges::any_of(node.inputs, is_computed) &&
      std::ranges::all_of(node.inputs, is_smaller))
    traits.insert("broadcasts up");
  return traits;
}

bool NodePattern::matches(const Node& node, const Graph& graph, const Values& values) const {
  if (kin_of(node.op) != kin || traits.empty()) return kin_of(node.op) == kin;
  std::set<std::string> present = traits_of(node, graph, values);
  present.merge(near_misses_of(node, graph, values));
  return std::ranges::includes(present, traits);
}

bool Pattern::has_trait(std::string_view prefix) const {
  return std::ranges::any_of(nodes, [&](const NodePattern& node) {
    return std::ranges::any_of(node.traits,
                               [&](const std::string& trait) { return trait.starts_with(prefix); });
  });
}

bool Pattern::could_cause(std::string_view seen_verdict, const std::string& seen_symptom) const {
  if (is_fatal(verdict) || is_fatal(seen_verdict)) return verdict == seen_verdict && symptom == seen_symptom;
  if (is_of_rewrite) return symptom == seen_symptom;
  // Quantised patterns share their few operators among many rewrites, and one that is refused computes
  // nothing.
  if (!pass.empty() && (has_kin("QuantizeLinear") || has_kin("DequantizeLinear")))
    return (verdict == "error") == (seen_verdict == "error");
  if (is_erratic(*this) || verdict == "wrong-shape") return true;
  return verdict == seen_verdict && symptom == seen_symptom;
}

Pattern pattern_of(const Failure& failure, Target& target) {
  const Judgement& judgement = failure.judgement;
  Pattern pattern{std::string(format_as(judgement.verdict)), judgement.needs_optimizer, failure.pass,
                  symptom_of(judgement)};
  const Graph& graph = failure.trial.graph;
  std::set<NodePattern> replaceable;
  const std::set<std::string> changed = changed_operators(failure, target);
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (node.op == "Constant" || (!changed.empty() && !changed.contains(node.op))) continue;
    const NodePattern element{kin_of(node.op), telling_traits(node, failure)};
    for (const auto& [name, body] : node.bodies()) {
      for_each_node(body->nodes, [&](const Node& inner) {
        if (inner.op != "Identity" && inner.op != "Constant") pattern.inner_kins.insert(kin_of(inner.op));
      });
    }
    const bool ask = graph.size() > 1 && judgement.verdict != Verdict::timeout;
    (ask && is_replaceable(failure, i, target) ? replaceable : pattern.nodes).insert(element);
  }
  if (pattern.nodes.empty()) pattern.nodes = replaceable;
  pattern.cause = cause_of(failure, target);
  pattern.marks = marks_of(failure);
  pattern.is_of_rewrite = judgement.is_of_rewrite;
  pattern.is_regression = target.baseline != nullptr;
  return pattern;
}

Json stand_ins_of(const Failure& failure, const Pattern& pattern, Target& target) {
  Json stand_ins = Json::object();
  const Graph& graph = failure.trial.graph;
  int attempts = failure.judgement.verdict == Verdict::timeout ? 0 : target.traits().reduce_attempts / 10;
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    const std::string& own = graph.nodes[i].op;
    if (own == "Constant" || std::ranges::count(graph.nodes, own, &Node::op) > 1) continue;
    if (!pattern.has_kin(kin_of(own))) {
      stand_ins[own] = "any";
      continue;
    }
    for (const Operator& op : all_operators()) {
      if (op.kin != kin_of(own) || op.name == own) continue;
      Graph changed = graph;
      changed.nodes[i].op = op.name;
      std::optional<Trial> trial = try_trial(std::move(changed));
      if (trial && attempts-- > 0 && fails_alike(*trial, failure.judgement, target, all_members))
        stand_ins[own].push_back(op.name);
    }
  }
  return stand_ins;
}

Names other_types_of(const Failure& failure, Target& target) {
  const Graph& graph = failure.trial.graph;
  const Type own = graph.inputs.empty() ? Type::float32 : graph.leaves.at(graph.inputs.front()).type;
  Names others;
  if (own == Type::float32 || failure.judgement.verdict == Verdict::timeout) return others;
  for (const Type type :
       {Type::float16, Type::bfloat16, Type::float64, Type::int32, Type::int8, Type::uint8}) {
    Graph changed = graph;
    retype(changed, own, type, /*casts_too=*/true);
    std::optional<Trial> trial = type == own ? std::nullopt : try_trial(std::move(changed));
    if (trial && trial->model != failure.trial.model &&
        fails_alike(*trial, failure.judgement, target, all_members))
      others.emplace_back(name_of(type));
  }
  return others;
}

bool share_cause(const Pattern& a, const Pattern& b) {
  if (a.changes_ports()) return a.cause == b.cause;
  if (a.pass != b.pass || a.needs_optimizer != b.needs_optimizer ||
      is_fatal(a.verdict) != is_fatal(b.verdict))
    return false;
  return (!a.cause.empty() && a.cause == b.cause) ||
         std::ranges::find_first_of(a.marks, b.marks) != a.marks.end();
}

bool same_fault(const Pattern& a, const Pattern& b) {
  if (a.has_trait("threads") != b.has_trait("threads")) return false;
  if (share_cause(a, b)) return true;
  if (a.nodes.empty() || b.nodes.empty()) return false;
  if (a.is_regression && b.is_regression && a.pass == b.pass && (has_kins_of(a, b) || has_kins_of(b, a)))
    return true;
  if (!a.cause.empty() && !b.cause.empty()) return false;
  // A finding that stands for many kernels must not give way to another fault of one of them.
  if (a.cause != b.cause && a.pass.empty() && (a.verdict == "wrong-result" || a.cause == empty_constant))
    return false;
  const bool nested = generalizes(a, b) || generalizes(b, a);
  // Where and how corrupted memory kills the process depends on everything that ran before.
  if (a.verdict == "crash" && b.verdict == "crash") {
    const auto shared_kins = std::ranges::count_if(a.nodes, [&](const NodePattern& node) {
      return std::ranges::count(b.nodes, node.kin, &NodePattern::kin) > 0;
    });
    if (shared_kins >= 2 || (nested && a.nodes.size() == b.nodes.size())) return true;
  }
  if (a.needs_optimizer != b.needs_optimizer) return false;
  // When two passes make the same mistake, a case that both can reach blames neither.
  if (a.pass.empty() != b.pass.empty()) {
    // Every quantised pattern has a DequantizeLinear nested in it.
    const bool is_alike = !a.has_kin("DequantizeLinear") || (has_kins_of(a, b) && has_kins_of(b, a));
    return nested && is_alike && a.verdict == b.verdict && a.symptom == b.symptom;
  }
  if (a.pass != b.pass) return false;
  // Types are worked out by rules that all operators share.
  if (a.needs_optimizer && a.verdict == "wrong-type" && b.verdict == a.verdict && share_type(a, b))
    return true;
  if (a.is_of_rewrite && !a.pass.empty()) return a.symptom == b.symptom && (nested || !a.symptom.empty());
  if (!a.pass.empty() && near_misses_in(a) != near_misses_in(b)) return false;
  if (a.verdict != b.verdict || core_of(a.symptom) != core_of(b.symptom)) {
    return nested && is_erratic(a) && is_erratic(b) && a.could_cause(b.verdict, b.symptom) &&
           b.could_cause(a.verdict, a.symptom);
  }
  if (a.verdict == "error") {
    return (!a.pass.empty() && a.cause == b.cause) || has_some_kin_of(a, b) || has_some_kin_of(b, a);
  }
  // With no pass at fault, the other nodes of a larger pattern only make the unusual one's error visible.
  return nested || (a.pass.empty() && a.nodes.size() > 1 && b.nodes.size() > 1 && share_unusual_node(a, b));
}

std::string subject_of(const Pattern& pattern) {
  if (pattern.changes_ports()) return "ports";
  if (!pattern.pass.empty()) return pattern.pass;
  if (!pattern.cause.empty()) return "any-" + pattern.verdict;
  const std::string kin(pattern.nodes.empty() ? "graph" : bare_name(pattern.nodes.begin()->kin));
  return is_erratic(pattern) && !is_fatal(pattern.verdict) ? kin : kin + "-" + pattern.verdict;
}

std::string signature_of(const Pattern& pattern, const std::string& target) {
  // A mode has its own code, whose several checks word one gap in several ways. Otherwise the message of a
  // kernel's error says more than the traits.
  const bool by_message = pattern.is_of_rewrite ? !pattern.symptom.empty()
                                                : pattern.verdict == "error" && !is_erratic(pattern) &&
                                                      !pattern.has_trait("mode=");
  if (pattern.changes_ports()) return fmt::format("{} | {}", target, pattern.cause);
  std::vector<std::string> parts{target, pattern.needs_optimizer ? "optimized" : "unoptimized", pattern.pass};
  if (!pattern.cause.empty()) {
    parts.insert(parts.end(), {is_fatal(pattern.verdict) ? pattern.verdict : "", pattern.cause});
    std::erase(parts, "");
    return fmt::to_string(fmt::join(parts, " | "));
  }
  if (!is_erratic(pattern) || is_fatal(pattern.verdict)) parts.push_back(pattern.verdict);
  if (by_message || pattern.verdict == "crash") parts.push_back(pattern.symptom);
  if (by_message && pattern.is_of_rewrite && !pattern.pass.empty())
    return fmt::to_string(fmt::join(parts, " | "));
  for (const NodePattern& node : pattern.nodes) {
    const std::string part = by_message || node.traits.empty()
                                 ? node.kin
                                 : fmt::format("{}({})", node.kin, fmt::join(node.traits, ", "));
    if (part != parts.back()) parts.push_back(part);
  }
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, " | "));
}

}  // namespace jostle
