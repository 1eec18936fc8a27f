#include "compiler/findings/causes.hpp"

#include "compiler/findings/listing.hpp"
#include "compiler/findings/pattern.hpp"

namespace jostle {
namespace {

/// A few roundings of a float32.
constexpr double float_rounding = 0x1p-20;

/// A pass that fuses quantised operators has one check of their forms for all that it fuses.
std::string quantization_cause(const Trial& trial, const std::string& pass) {
  // One that is named after an operator meets no others.
  if (std::ranges::any_of(list_operators(trial.graph),
                          [&](const std::string& op) { return pass.starts_with(op); }))
    return {};
  std::string cause;
  for (const Node& node : trial.graph.nodes) {
    if (node.op != "QuantizeLinear" && node.op != "DequantizeLinear") continue;
    if (trial.oracle.values().at(node.inputs[1]).rank() > 0) return "a scale for each axis or block";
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

/// The message of shared code that fails for many operators. It names each as a member, or needs open sizes.
std::string error_cause(const Failure& failure) {
  const std::string symptom = symptom_of(failure.judgement);
  for (const std::string& op : list_operators(failure.trial.graph)) {
    if (const std::string member = "." + lower_case(op); symptom.ends_with(member))
      return replaced(symptom, member, "._");
  }
  return failure.trial.graph.symbols.empty() || !failure.trial.graph.second_inputs.empty() ? "" : symptom;
}

bool is_identity(const Node& transpose) {
  const auto perm = transpose.attributes.find("perm");
  return perm != transpose.attributes.end() && std::ranges::is_sorted(std::get<Shape>(perm->second));
}

}  // namespace

std::string cause_of(const Failure& failure, Target& target) {
  // What such a pass makes is refused. A wrong result is a fault of its own.
  if (!failure.pass.empty())
    return failure.judgement.verdict == Verdict::error ? quantization_cause(failure.trial, failure.pass) : "";
  if (failure.judgement.verdict == Verdict::error) return error_cause(failure);
  const bool is_rounded =
      failure.judgement.verdict == Verdict::wrong_result && rounds_integers(failure, target);
  return is_rounded ? "integers are rounded" : "";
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
    if (failure.judgement.verdict != Verdict::wrong_result || operand.is_sequence()) continue;
    const bool compares =
        kin_of(node.op) == "Min/Max" || contains(std::array{"ReduceMax", "ReduceMin", "Sign"}, node.op);
    if (compares && operand.type == Type::int64 && any_set(operand.as_real().abs() >= 0x1p31))
      marks.insert("int64 compared beyond 32 bits");
  }
  return marks;
}

}  // namespace jostle
