#include "compiler/oracle/trial.hpp"

#include "base/clock.hpp"
#include "compiler/oracle/borrowed_faults.hpp"
#include "compiler/oracle/excuses.hpp"
#include "compiler/oracle/steps.hpp"
#include "graph/case_file.hpp"
#include "graph/proto.hpp"
#include "graph/validate.hpp"

namespace jostle {

Trial::Trial(Graph source, std::int64_t element_limit, std::optional<Interpreter> first_run)
    : graph(std::move(source)), oracle(graph, element_limit, std::move(first_run)) {
  require(!graph.outputs.empty(), "the graph has no outputs");
  // An input whose rank was edited has fixed sizes again.
  std::erase_if(graph.symbols, [&](const auto& entry) {
    return !graph.is_input(entry.first) || std::ssize(entry.second) != graph.leaves.at(entry.first).rank();
  });
  const onnx::ModelProto proto = to_proto(graph, oracle.values());
  const onnx::ModelProto inferred =
      validate(without_contrib_nodes(proto, oracle.values(), graph.symbols.empty()));
  // The target may infer more sizes of its own operators' results, and ONNX's rules then go on from those.
  if (!graph.symbols.empty() && std::ranges::any_of(graph.nodes, is_contrib, &Node::op))
    require_agreement(validate(without_contrib_nodes(proto, oracle.values(), /*has_fixed_sizes=*/true)),
                      oracle.values());
  for (const Values* values : oracle.values_of_runs()) {
    if (!graph.symbols.empty() || !graph.second_inputs.empty()) require_conforming_inputs(proto, *values);
    require_agreement(inferred, *values);
  }
  model = proto.SerializeAsString();
}

Trial::Trial(Graph source, std::string source_model, std::optional<Interpreter> first_run)
    : graph(std::move(source)),
      oracle(graph, max_elements, std::move(first_run)),
      model(std::move(source_model)) {}

std::optional<Trial> try_trial(Graph graph) {
  try {
    return Trial(std::move(graph));
  } catch (const NoAnswer&) {
    return std::nullopt;
  }
}

void Trial::set_settings(std::map<std::string, std::string> settings) {
  if (settings == graph.settings) return;
  graph.settings = std::move(settings);
  model = to_proto(graph, oracle.values()).SerializeAsString();
}

Judgement Trial::judge(Target& target, const Outcome& outcome, bool optimized, int members) {
  Judgement judgement = judge_one(target, outcome, optimized, members);
  Names labels{outcome.rewritten.label};
  for (const Outcome& next : outcome.further) {
    if (judgement.failed()) break;
    labels.push_back(next.rewritten.label);
    Judgement own = judge_one(target, next, optimized, members);
    if (own.failed() || (judgement.verdict == Verdict::pass && own.verdict != Verdict::pass))
      judgement = std::move(own);
  }
  if (judgement.verdict == Verdict::pass && !labels.front().empty())
    judgement.detail = fmt::format("in {}", join_with_and(labels));
  if (!judgement.failed()) return judgement;
  judgement.label = labels.back();
  judgement.is_of_rewrite = target.traits().rewrites;
  const std::string fault =
      judgement.is_of_rewrite && judgement.stage != form_stage ? borrowed_fault(*this, target) : "";
  return fault.empty() ? judgement : Judgement{Verdict::inconclusive, fault + ": " + judgement.detail};
}

Judgement Trial::judge_one(const Target& target, const Outcome& outcome, bool optimized, int members) {
  // Wrong outputs say more than whatever else is wrong with the model that gave them.
  if (faults_model(outcome.stage) && !outcome.outputs.empty()) {
    Judgement of_outputs = judge_one(
        target, {.outputs = outcome.outputs, .open_results = outcome.open_results}, optimized, members);
    if (of_outputs.failed()) return of_outputs;
  }
  const Traits& traits = target.traits();
  const Range range = outcome.kind == Outcome::Kind::ran ? traits.range.with_extensions() : traits.range;
  std::string excess;
  for (const Interpreter& each : oracle.runs()) {
    if (excess.empty()) excess = range.excess_in(graph, each.values(), each.plain_nodes());
  }
  Judgement judgement = oracle.judge(outcome, excess.empty() ? members : std::min(members, few_members));
  for (const std::vector<Tensor>& outputs : outcome.other_outputs) {
    if (!judgement.failed()) judgement = oracle.judge({.outputs = outputs}, members);
  }
  judgement.is_race = judgement.failed() && !outcome.other_outputs.empty();
  judgement.stage = outcome.stage;
  if (!judgement.failed()) return judgement;
  if (outcome.stage == declarations_stage) judgement.verdict = Verdict::wrong_shape;
  if (!excess.empty()) return {Verdict::unsupported, fmt::format("the target lacks {}", excess)};
  if (judgement.verdict == Verdict::wrong_result &&
      outcome.open_results > oracle.reference().notes().open_results())
    return {Verdict::inconclusive, "ONNX leaves a result of the rewritten model open: " + judgement.detail};
  if (judgement.verdict == Verdict::wrong_result && traits.allowed_slack() > 0 &&
      is_within(traits.allowed_slack(), oracle, outcome))
    return {Verdict::inconclusive, "it is only less exact: " + judgement.detail};
  if (judgement.verdict == Verdict::wrong_result &&
      only_takes_whole_steps(outcome, *this, target, optimized, members))
    return traded_for_speed(judgement);
  if (traits.is_translated && !optimized)
    return {Verdict::unsupported, "its translation for the target is not exact: " + judgement.detail};
  return judgement;
}

Precedent Trial::precedent(const Target& target) {
  if (!target.baseline) return Precedent::passes;
  if (precedent_) return *precedent_;
  target.baseline->tries = target.tries;
  const Judgement there = examine(*target.baseline, few_members);
  return precedent_.emplace(there.failed() ? Precedent::fails
                                           : (there.accepted() ? Precedent::passes : Precedent::cannot_run));
}

Judgement Trial::against_baseline(const Target& target, Judgement own, bool optimized) {
  if (!target.baseline) return own;
  // A translation that is not exact says nothing of the target.
  if (own.verdict == Verdict::unsupported && (optimized || !target.traits().is_translated) &&
      run(*target.baseline, {.optimize = optimized}, few_members).verdict == Verdict::pass &&
      precedent(target) == Precedent::passes) {
    own.verdict = Verdict::error;
    own.is_lost_support = true;
    own.needs_optimizer = optimized;
  }
  if (!own.failed() || precedent(target) != Precedent::fails) return own;
  return {.verdict = Verdict::inconclusive, .detail = "the baseline fails too", .shared = own.verdict};
}

Judgement Trial::run(Target& target, const Mode& mode, int members) {
  return against_baseline(target, run_alone(target, mode, members), mode.optimize);
}

bool Trial::comes_of_right_steps(const Outcome& outcome, Target& target) {
  if (!right_steps_.contains(&target))
    right_steps_[&target] = outputs_of_right_steps(graph, oracle.values(), target);
  const auto& right = right_steps_[&target];
  const auto bytes = [](const Tensor& part) { return to_bytes(part); };
  return right && std::ranges::equal(parts_of(*right), parts_of(outcome.outputs), {}, bytes, bytes);
}

Judgement Trial::judge_tries(Target& target, const Mode& mode, int members) {
  if (target.traits().rewrites && !mode.optimize) return {};
  const Stopwatch clock;
  for (int tried = 1;; ++tried) {
    const Outcome outcome = target.run(model, graph, mode);
    Judgement judgement = judge(target, outcome, mode.optimize, members);
    if (judgement.verdict == Verdict::wrong_result && members >= all_members && !judgement.is_race &&
        !target.traits().rewrites && comes_of_right_steps(outcome, target))
      judgement = {.is_loose = true};
    judgement.is_race |= judgement.failed() && tried > 1;
    if (!judgement.accepted() || (tried >= target.tries && clock.seconds() >= target.try_seconds))
      return judgement;
    // A target with one mode remembers its last answer.
    if (target.traits().unoptimized.empty() && tried < target.tries) target.restart();
    target.forget_answer();
  }
}

Judgement Trial::run_alone(Target& target, const Mode& mode, int members) {
  const Judgement judgement = judge_tries(target, mode, members);
  return only_saturates(judgement, *this, target, mode, members) ? traded_for_speed(judgement) : judgement;
}

Files Trial::files() const { return case_files(model, graph, oracle.values_of_runs()); }

Files Trial::input_files() const {
  Files all = files();
  std::erase_if(all, [](const auto& file) { return mentions(file.first, "/output_"); });
  return all;
}

Judgement Trial::screen(Target& target, bool both_modes) {
  return screen(target, target.run(model, graph, {.fresh_byte = target.quick_byte()}), both_modes);
}

Judgement Trial::screen(Target& target, const Outcome& optimized, bool both_modes) {
  Judgement first = judge(target, optimized, /*optimized=*/true, few_members);
  if (first.accepted() && !both_modes) return first;
  Judgement own = run_alone(target, {.optimize = false, .fresh_byte = target.quick_byte()}, few_members);
  if (target.traits().is_translated && !own.accepted()) return own;
  if (!own.failed()) own = combine(target, std::move(own), std::move(first), few_members);
  return against_baseline(target, std::move(own), target.traits().only_optimizes());
}

Judgement Trial::examine(Target& target, int members) {
  Judgement own = run_alone(target, {.optimize = false}, members);
  if (target.traits().is_translated && !own.accepted()) return own;
  if (!own.failed()) own = combine(target, std::move(own), judge_tries(target, {}, members), members);
  return against_baseline(target, std::move(own), target.traits().only_optimizes());
}

Judgement Trial::combine(Target& target, Judgement plain, Judgement optimized, int members) {
  if (target.traits().only_optimizes()) {
    if (!plain.accepted()) return plain;
  } else if (plain.verdict == Verdict::unsupported) {
    // The optimiser may remove what the target lacks. Refusing such a model in other words is no new fault.
    if (optimized.verdict == Verdict::error) return plain;
  } else if (optimized.verdict == Verdict::unsupported && plain.accepted()) {
    optimized.verdict = Verdict::error;  // the optimiser introduced what is missing
  }
  if (optimized.verdict == Verdict::wrong_result && only_overflows(*this, target))
    return {Verdict::inconclusive,
            "extreme values may overflow when factors are reordered: " + optimized.detail};
  if (only_takes_shortcuts(optimized, *this, target, members) ||
      only_saturates(optimized, *this, target, {}, members))
    return traded_for_speed(optimized);
  optimized.needs_optimizer = optimized.failed();
  optimized.is_loose |= plain.is_loose;
  optimized.is_coarse |= plain.is_coarse;
  return optimized;
}

}  // namespace jostle
