#include "compiler/findings/causes.hpp"

#include <regex>

#include "compiler/findings/listing.hpp"
#include "compiler/findings/pattern.hpp"
#include "graph/edit.hpp"

namespace jostle {
namespace {

/// A few roundings of a float32.
constexpr double float_rounding = 0x1p-20;

/// A pass that fuses quantised operators has one check of their forms for all that it fuses.
std::string quantization_cause(const Failure& failure) {
  const Trial& trial = failure.trial;
  // One that is named after an operator meets no others.
  if (std::ranges::any_of(list_operators(trial.graph),
                          [&](const std::string& op) { return failure.pass.starts_with(op); }))
    return {};
  std::string cause;
  for (const Node& node : trial.graph.nodes) {
    if (node.op != "QuantizeLinear" && node.op != "DequantizeLinear") continue;
    if (trial.oracle.values().at(node.inputs[1]).rank() > 0) return "a scale for each axis or block";
    const Type stored =
        trial.oracle.values().at(node.op == "QuantizeLinear" ? node.outputs[0] : node.inputs[0]).type;
    if (is_low_bit(stored) && mentions(failure.judgement.detail, fmt::format("'tensor({})'", stored)))
      return fmt::format("{}-bit values", bit_width(stored));
    if (node.attributes.contains("output_dtype")) cause = "output_dtype";
  }
  return cause;
}

/// Whether large integers come out as if they had passed through a float32. Going through a float64 is the
/// choice of one kernel.
bool rounds_integers(const Failure& failure, Target& target) {
  const Trial& trial = failure.trial;
  const std::vector<Tensor> parts =
      parts_of(target.run(trial.model, trial.graph, {.optimize = failure.judgement.needs_optimizer}).outputs);
  if (parts.size() != trial.oracle.part_names().size()) return false;
  bool rounds = false;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Tensor& want = trial.oracle.rounded_part(i);
    if (want.shape() != parts[i].shape() || want.type != parts[i].type) return false;
    if (trial.oracle.wrong_elements(i, parts[i]).empty()) continue;
    if (!is_integer(want.type) || any_set(want.as_real().abs() >= 0x1p53) ||
        any_set((parts[i].as_real() - want.as_real()).abs() > float_rounding * want.as_real().abs()))
      return false;
    rounds = true;
  }
  return rounds;
}

/// Whether a float64 activation gives a float32 that is about right, or that it also gives for its operand
/// as a float32. Activations share the loop that converts them.
bool narrows_activation(const Failure& failure, Target& target) {
  const Trial& trial = failure.trial;
  Graph graph = trial.graph;
  if (graph.nodes.size() != 1 || graph.nodes.front().inputs.size() != 1 || graph.outputs.size() != 1 ||
      graph.inputs.size() != 1 || !graph.second_inputs.empty())
    return false;
  Tensor& operand = graph.leaves.at(graph.inputs.front());
  const auto is_one_double = [](const Tensor& value) {
    return value.type == Type::float64 && !value.is_sequence() && value.size() == 1;
  };
  if (!is_one_double(operand) || !is_one_double(trial.oracle.values().at(graph.outputs.front())))
    return false;
  const auto answer = [&]() -> std::optional<double> {
    const Outcome outcome = target.run(trial.model, graph, {.optimize = failure.judgement.needs_optimizer});
    if (outcome.outputs.size() != 1 || !is_one_double(outcome.outputs.front())) return std::nullopt;
    return outcome.outputs.front().reals().front();
  };
  const auto same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  const std::optional<double> got = answer();
  if (!got || !same(*got, static_cast<float>(*got))) return false;
  const double x = operand.reals().front();
  const double want = trial.oracle.rounded_part(0).reals().front();
  if (std::isfinite(want) && std::abs(*got - want) <= float_rounding * (1 + std::abs(want))) return true;
  if (same(x, static_cast<float>(x))) return false;
  operand.data = at::full_like(operand.data, static_cast<double>(static_cast<float>(x)));
  const std::optional<double> narrowed = answer();
  return narrowed && same(*narrowed, *got);
}

/// Whether the case has an empty result whose type the target loses even if it only hands that on.
bool mistypes_empty_result(const Trial& trial, Target& target) {
  return std::ranges::any_of(trial.graph.outputs, [&](const std::string& name) {
    const Tensor& value = trial.oracle.values().at(name);
    if (value.is_sequence() || value.size() > 0) return false;
    std::optional<Trial> alone = try_trial({trial.graph.opset, {}, {name}, {name}, {{name, as_leaf(value)}}});
    return alone && alone->run(target, {.optimize = false}, few_members).verdict == Verdict::wrong_type;
  });
}

/// The message of shared code that fails for many operators. It begins with a rewrite that joins them, names
/// each as a member, or needs open sizes.
std::string error_cause(const Failure& failure) {
  static const std::regex rewrite(R"(^(?:\w+: )?\[((?!\w*Error\])(?:[A-Z][a-z]+){2,})\] )");
  if (std::smatch name;
      failure.trial.graph.size() > 1 && std::regex_search(failure.judgement.detail, name, rewrite))
    return name.str(1) + " fails";
  const std::string symptom = symptom_of(failure.judgement);
  for (const std::string& op : list_operators(failure.trial.graph)) {
    if (const std::string member = "." + lower_case(op); symptom.ends_with(member))
      return replaced(symptom, member, "._");
  }
  return failure.trial.graph.symbols.empty() || !failure.trial.graph.second_inputs.empty() ? "" : symptom;
}

/// Whether the target cannot even hand on one of the case's constants, and the case is cured if that is an
/// input. Whatever uses the constant is then innocent.
bool misreads_constant(const Failure& failure, Target& target) {
  const Graph& graph = failure.trial.graph;
  return std::ranges::any_of(graph.leaves, [&](const auto& leaf) {
    if (graph.is_input(leaf.first) || leaf.second.size() > 0) return false;
    std::optional<Trial> alone = try_trial({.opset = graph.opset, .outputs = {leaf.first}, .leaves = {leaf}});
    if (!alone || !alone->run(target, {.optimize = false}, few_members).failed()) return false;
    Graph fed = graph;
    for (const auto& [name, value] : graph.leaves) {
      if (value.size() == 0 && !graph.is_input(name)) fed.inputs.push_back(name);
    }
    fed.second_inputs.clear();
    std::optional<Trial> trial = try_trial(std::move(fed));
    return trial && !fails_alike(*trial, failure.judgement, target, few_members);
  });
}

/// The first contrib operator that runs, but for which an optimiser folds Shape to something else. ONNX does
/// not infer its shapes, so the target has its own rule, and whichever node comes to rely on that is
/// innocent.
std::string misinferred_operator(const Trial& trial, Target& target) {
  for (const Node& node : trial.graph.nodes) {
    if (!is_contrib(node.op) || trial.graph.size() < 2) continue;
    Graph probe = trial.graph;
    probe.outputs.clear();
    NameSource new_name(probe);
    for (const std::string& name : node.outputs) {
      if (!name.empty()) probe.nodes.push_back({"Shape", {name}, {probe.outputs.emplace_back(new_name())}});
    }
    prune(probe);
    std::optional<Trial> shapes = try_trial(std::move(probe));
    if (!shapes) continue;
    const Verdict folded = shapes->run(target, {}, few_members).verdict;
    if ((folded == Verdict::wrong_result || folded == Verdict::wrong_shape) &&
        shapes->run(target, {.optimize = false}, few_members).accepted())
      return node.op;
  }
  return {};
}

/// A pass that a setting turns on, and that spoils a node all by itself, does so to every kind that it takes.
std::string setting_cause(const Graph& graph) {
  if (graph.size() != 1 || graph.settings.size() != 1) return {};
  return fmt::format("{}={}", graph.settings.begin()->first, graph.settings.begin()->second);
}

bool is_identity(const Node& transpose) {
  const auto perm = transpose.attributes.find("perm");
  return perm != transpose.attributes.end() && std::ranges::is_sorted(std::get<Shape>(perm->second));
}

/// Whether `packed` has elements of less than a byte, and a later node's result has a byte for each of them.
bool has_bytewide_twin(const Node& packed, const Trial& trial) {
  const Values& values = trial.oracle.values();
  const Tensor& narrow = values.at(packed.outputs.front());
  const std::vector<Node>& nodes = trial.graph.nodes;
  return is_low_bit(narrow.type) && bit_width(narrow.type) < 8 &&
         std::any_of(
             &packed + 1, nodes.data() + nodes.size(),
             [&](const Node& later) {
               const std::string& name = later.outputs.front();
               return !name.empty() && trial.graph.is_consumed(name) &&
                      bit_width(values.at(name).type) == 8 && values.at(name).shape() == narrow.shape();
             });
}

}  // namespace

std::string cause_of(const Failure& failure, Target& target) {
  // It takes no operator in particular to change an input.
  if (failure.judgement.stage == interface_stage) return symptom_of(failure.judgement);
  if (failure.judgement.is_of_rewrite) return {};
  if (const std::string op = misinferred_operator(failure.trial, target); !op.empty())
    return op + misinferred;
  if (!failure.pass.empty()) {
    // What such a pass makes is refused. A wrong result is a fault of its own.
    if (failure.judgement.verdict != Verdict::error) return {};
    const std::string cause = quantization_cause(failure);
    return cause.empty() ? setting_cause(failure.trial.graph) : cause;
  }
  if (!failure.judgement.needs_optimizer && misreads_constant(failure, target)) return empty_constant;
  if (failure.judgement.verdict == Verdict::error) return error_cause(failure);
  // An importer that dies on a node only after certain others has been told too little by those.
  if (const Graph& graph = failure.trial.graph;
      failure.judgement.verdict == Verdict::crash && failure.judgement.stage == "import" && graph.size() > 1)
    return fmt::format("{} on importing {}", message_key(failure.judgement.in_words()),
                       graph.nodes.back().op);
  if (failure.judgement.verdict == Verdict::wrong_type && mistypes_empty_result(failure.trial, target))
    return "an empty result loses its type";
  if (failure.judgement.verdict != Verdict::wrong_result) return {};
  if (narrows_activation(failure, target)) return "float64 activations are computed in float32";
  return rounds_integers(failure, target) ? "integers are rounded" : "";
}

std::set<std::string> marks_of(const Failure& failure) {
  std::set<std::string> marks;
  const Values& values = failure.trial.oracle.values();
  for (const Node& node : failure.trial.graph.nodes) {
    if (node.inputs.empty() || node.inputs.front().empty() || node.outputs.front().empty()) continue;
    const Tensor& operand = values.at(node.inputs.front());
    if (!failure.pass.empty()) {
      if (values.at(node.outputs.front()).size() == 0) marks.insert("an empty result");
      if (node.op == "Transpose" && is_identity(node)) marks.insert("a transpose that moves nothing");
      continue;
    }
    if (has_bytewide_twin(node, failure.trial)) marks.insert("inner values of one shape and two widths");
    if (failure.judgement.verdict != Verdict::wrong_result || operand.is_sequence()) continue;
    const bool compares =
        kin_of(node.op) == "Min/Max" || contains(std::array{"ReduceMax", "ReduceMin", "Sign"}, node.op);
    if (compares && operand.type == Type::int64 && any_set(operand.as_real().abs() >= 0x1p31))
      marks.insert("int64 compared beyond 32 bits");
  }
  return marks;
}

}  // namespace jostle
