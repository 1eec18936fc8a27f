#include "compiler/oracle/excuses.hpp"

#include "targets/saturation.hpp"
#include "targets/whole_steps.hpp"

namespace jostle {
namespace {

/// Whether it holds an infinity, or a number of 32 bits or more whose square would be one.
bool is_extreme(const Tensor& value) {
  if (value.is_sequence() || !is_float(value.type)) return false;
  const double largest = format_of(value.type).max;
  return any_set(value.data.abs() > (byte_width(value.type) < 4 ? largest : std::sqrt(largest)));
}

bool has_shape_by_value(const Node& node) {
  return contains(std::array{"Unique", "NonZero", "Compress", "NonMaxSuppression"}, bare_name(node.op));
}

}  // namespace

bool is_within(double slack, const Oracle& oracle, const Outcome& outcome) {
  const std::vector<Tensor> parts = parts_of(outcome.outputs);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Tensor& want = oracle.rounded_part(i);
    if (parts[i].data.sizes() != want.data.sizes()) continue;
    for (const std::int64_t at : oracle.wrong_elements(i, parts[i])) {
      if (want.type != Type::float32 && want.type != Type::float16) return false;
      // A kernel that computes in float16 rounds each of its steps.
      const double allowed =
          std::max(slack, want.type == Type::float16 ? 2 * format_of(want.type).relative_error : 0);
      if (!(std::abs(parts[i].reals()[at] - want.reals()[at]) < allowed * (1 + std::abs(want.reals()[at]))))
        return false;
    }
  }
  return true;
}

Judgement traded_for_speed(const Judgement& wrong) {
  return {.verdict = Verdict::inconclusive,
          .detail = "the target trades accuracy for speed here on purpose: " + wrong.detail,
          .is_traded = true};
}

bool only_saturates(const Judgement& judgement, Trial& trial, Target& target, const Mode& mode, int members) {
  const bool is_wrong =
      judgement.verdict == Verdict::wrong_result || judgement.verdict == Verdict::wrong_shape;
  if (!is_wrong || !target.traits().saturates) return false;
  try {
    std::optional<Graph> exact = without_saturation(trial.graph);
    if (!exact) return false;
    Trial control(std::move(*exact));
    const Outcome outcome = target.run(control.model, control.graph, mode);
    return trial.oracle.judge(outcome, members).accepted();
  } catch (const NoAnswer&) {
    // This opset cannot spell out the path that the run takes.
    return false;
  }
}

bool only_takes_whole_steps(const Outcome& outcome, const Trial& trial, const Target& target, bool optimized,
                            int members) try {
  if (!contains(target.traits().extensions, microsoft_domain)) return false;
  const std::optional<Graph> coarse = with_whole_steps(trial.graph, optimized);
  return coarse && Oracle(*coarse).judge(outcome, members).accepted();
} catch (const NoAnswer&) {
  return false;
}

bool only_overflows(const Trial& trial, Target& target) {
  const auto scales_extreme = [&](const Node& node) {
    const auto is_extreme_value = [&](const std::string& name) {
      return is_extreme(trial.oracle.values().at(name));
    };
    return (node.op == "Mul" || node.op == "Div") && std::ranges::any_of(node.inputs, is_extreme_value);
  };
  if (std::ranges::none_of(trial.graph.nodes, scales_extreme)) return false;
  const std::vector<Tensor> parts = parts_of(target.run(trial.model, trial.graph, {}).outputs);
  if (parts.size() != trial.oracle.part_names().size()) return false;
  bool overflows = false;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (describe_type(parts[i]) != describe_type(trial.oracle.rounded_part(i))) return false;
    for (const std::int64_t at : trial.oracle.wrong_elements(i, parts[i])) {
      if (!is_float(parts[i].type) || std::isfinite(parts[i].reals()[at])) return false;
      overflows = true;
    }
  }
  return overflows;
}

bool only_takes_shortcuts(const Judgement& judgement, Trial& trial, Target& target, int members) {
  const bool is_wrong = judgement.verdict == Verdict::wrong_result ||
                        (judgement.verdict == Verdict::wrong_shape &&
                         std::ranges::any_of(trial.graph.nodes, has_shape_by_value));
  const auto is_accepted = [&](const Outcome& outcome) {
    return trial.oracle.judge(outcome, members).accepted();
  };
  return is_wrong && std::ranges::any_of(target.run_without_shortcuts(trial.model, trial.graph), is_accepted);
}

}  // namespace jostle
