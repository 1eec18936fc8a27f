#include "compiler/fuzzer.hpp"

#include "base/override.hpp"
#include "compiler/generate/variations.hpp"
#include "graph/case_file.hpp"
#include "graph/edit.hpp"

namespace jostle {
namespace {

constexpr int most_draws = 30;
/// The generator, a target and the oracle each have more code than the processor's caches hold, so each takes
/// this many cases in a row.
constexpr std::int64_t batch_size = 32;
/// Users keep their corpus, and a few huge cases would be most of its size.
constexpr std::int64_t most_saved_elements = 1 << 16;
/// The part of its time limit after which a target that screens is suspected of hanging on a small case.
constexpr double screening_patience = 0.08;

/// A quick target needs milliseconds for a small case, so a second is enough to suspect a hang. Only a
/// reduced case waits out the whole limit.
double first_patience(const Target& target, const Trial& trial) {
  constexpr std::int64_t few_elements = 1 << 16;
  const bool is_small = std::ranges::all_of(
      trial.oracle.values(), [](const auto& each) { return each.second.size() <= few_elements; });
  const Traits& traits = target.traits();
  if (!is_small || target.baseline) return 1;
  if (traits.is_quick() || traits.rewrites) return std::min(1 / traits.limits.seconds, 1.0);
  return traits.can_screen ? screening_patience : 1;
}

double unoptimized_chance(const Settings& settings, Targets targets) {
  if (settings.unoptimized_chance >= 0) return settings.unoptimized_chance;
  double most = 0;
  for (const auto& target : targets) most = std::max(most, target->traits().unoptimized_chance);
  return most;
}

/// One case has one report, so with several targets it is the most telling.
int rank_of(const CaseReport& report) {
  if (report.deferred) return 5;
  if (report.finding) return 4;
  if (!report.matched.empty()) return report.pattern.is_null() ? 2 : 3;
  return report.skipped.empty() && report.counters.empty() ? 0 : 1;
}

}  // namespace

CompilerFuzzer::CompilerFuzzer(const Settings& settings, const Support& support, const UserModels& models,
                               Targets targets, const BlockMap* blocks, Json origin)
    : settings_(settings),
      repertoire_(settings.policy, support),
      strategy_(strategy_named(settings.strategy)(repertoire_, models)),
      blocks_(blocks),
      targets_(targets),
      keeps_order_(!strategy_->uses_feedback(blocks != nullptr && settings.code_feedback)),
      investigator_(settings, targets, blocks != nullptr, std::move(origin)) {
  if (!keeps_order_) return;
  investigator_.count_no_sightings();
  for (const auto& target : targets_) target->always_fill_memory();
}

bool CompilerFuzzer::suits(Trial& trial) {
  // A translation takes far less time to check than to compile.
  const auto is_exact = [&](const auto& target) {
    return !target->traits().is_translated || trial.run(*target, {.optimize = false}, few_members).accepted();
  };
  return repertoire_.support.covers(trial.graph, trial.oracle.values()) &&
         std::ranges::all_of(targets_, is_exact);
}

std::optional<Trial> CompilerFuzzer::kept_case(std::int64_t index) {
  try {
    Trial trial(graph_of_files(read_folder(kept_.at(index))));
    bool is_allowed = trial.graph.opset <= repertoire_.support.max_opset &&
                      (!settings_.policy.exact_nodes || trial.graph.size() <= settings_.policy.nodes);
    for_each_node(trial.graph.nodes, [&](const Node& node) { is_allowed &= repertoire_.allows(node.op); });
    if (is_allowed && suits(trial)) return trial;
  } catch (const std::exception&) {
    // Whatever is wrong with it, a new case takes its place.
  }
  return std::nullopt;
}

Trial CompilerFuzzer::generate(std::int64_t index) {
  if (std::optional<Trial> kept = index < std::ssize(kept_) ? kept_case(index) : std::nullopt)
    return std::move(*kept);
  Random seeds(settings_.seed + 1, ~index);
  Trial trial = strategy_->generate(settings_.seed, index);
  for (int draws = 1; draws < most_draws && !suits(trial); ++draws)
    trial = strategy_->generate(seeds.bits(), index);
  const int usual =
      targets_.size() == 1 && !settings_.policy.exact_nodes ? targets_.front()->traits().graphs : 1;
  const int graphs = settings_.graphs < 0 ? usual : settings_.graphs;
  if (graphs == 1) {
    if (settings_.strategy == "jostle")
      vary_settings(trial, targets_.front()->traits().variations, settings_.policy, seeds);
    return trial;
  }
  const auto splits_kernels = [&](const Node& node) {
    return contains(targets_.front()->traits().library_calls, node.op);
  };
  Graph all = trial.graph;
  for (int joined = 1, draws = 0; joined < graphs && draws < most_draws * 2 * graphs; ++draws) {
    Trial next = strategy_->generate(seeds.bits(), index);
    const Graph& other = next.graph;
    if (other.opset != all.opset || std::ranges::any_of(other.nodes, splits_kernels) || !suits(next))
      continue;
    place_beside(all, other);
    ++joined;
  }
  return try_trial(std::move(all)).value_or(std::move(trial));
}

double CompilerFuzzer::seconds_in_targets() const {
  double seconds = 0;
  for (const auto& target : targets_) seconds += target->seconds_at_work().value_or(NAN);
  return seconds;
}

void CompilerFuzzer::note_coverage(const Trial& trial, const Outcome& outcome, CaseReport& report) const {
  for (const std::uint32_t block : outcome.blocks)
    report.coverage[part_names[static_cast<std::size_t>(blocks_->part_of(block))]].push_back(block);
  std::int64_t elements = 0;
  for (const auto& [name, leaf] : trial.graph.leaves) elements += leaf.size();
  if (elements > most_saved_elements) return;
  // Writing files is most of what a saved case costs.
  report.corpus_case = trial.input_files();
  // Variants of a case that fails would mostly fail in the same way.
  if (settings_.code_feedback && report.skipped.empty() && report.matched.empty() && !report.deferred &&
      !report.counters.contains(shared_failures))
    report.corpus_note = {{"in_optimizer", report.coverage.contains("optimizer")}};
}

bool CompilerFuzzer::learn_from_refusal(Target& target, const Trial& trial, const std::string& message) {
  if (!repertoire_.support.is_partial) return false;
  const std::optional<Support> lesson =
      refusals_.learn_from(target, trial.graph, trial.oracle.values(), message);
  if (!lesson) return false;
  repertoire_.narrow_to(*lesson);
  // Questions that the cache has not spared the worker would steer the coverage.
  if (blocks_ != nullptr) target.restart();
  return true;
}

bool CompilerFuzzer::is_screened(std::int64_t index, const Target& target) const {
  return target.traits().can_screen && Random(settings_.seed + 2, ~index).chance(settings_.screen_chance);
}

void CompilerFuzzer::run(FirstLook& look, Target& target) const {
  const Trial& trial = look.trial;
  const Override patience(target.patience, first_patience(target, trial));
  // The code that threads reach depends on their timing, and would make each run differ from the last.
  const bool traces = blocks_ != nullptr && !asks_for_threads(trial.graph);
  const Override screens(target.screens, is_screened(look.index, target));
  look.outcome =
      target.run(trial.model, trial.graph, {.fresh_byte = target.quick_byte(), .traces_blocks = traces});
}

void CompilerFuzzer::screen(FirstLook& look, Target& target) const {
  const Override patience(target.patience, first_patience(target, look.trial));
  const Override tries(target.tries, 1);
  // The optimised run uses nearly all of a case's kernels too, so the other is mostly needed to place a
  // failure.
  const bool both_modes = Random(~settings_.seed, look.index).chance(unoptimized_chance(settings_, targets_));
  const Override screens(target.screens, is_screened(look.index, target));
  look.judgement = look.trial.screen(target, look.outcome, both_modes);
}

void CompilerFuzzer::look_ahead(std::int64_t index, std::int64_t end) {
  Target& target = *targets_.front();
  // A job's death is charged to the first case that it has not reported. So its successor goes case by case
  // until it is past the culprit, and a run whose results must not depend on its shards always does.
  const bool takes_batch = looks_taken_ >= batch_size && !keeps_order_ && targets_.size() == 1 &&
                           !target.baseline && target.traits().is_quick();
  end = std::min(end, index + (takes_batch ? batch_size : 1));
  looks_taken_ += end - index;
  ahead_.clear();
  for (; index < end; ++index) ahead_.push_back({index, generate(index)});
  for (FirstLook& look : ahead_) run(look, target);
  for (FirstLook& look : ahead_) screen(look, target);
}

void CompilerFuzzer::observe(const FirstLook& look, bool is_wasted) {
  if (look.index >= std::ssize(kept_)) strategy_->observe(look.trial, look.outcome, is_wasted);
}

CaseReport CompilerFuzzer::run_cases(std::int64_t index, std::int64_t end, Supervisor& supervisor) {
  const Stopwatch clock;
  const double seconds_before = seconds_in_targets();
  if (ahead_.empty() || ahead_.front().index != index) look_ahead(index, end);
  FirstLook look = std::move(ahead_.front());
  ahead_.pop_front();
  Trial& trial = look.trial;
  CaseReport report;
  for (const auto& target : targets_) {
    if (target != targets_.front()) {
      run(look, *target);
      screen(look, *target);
    }
    if (look.judgement.verdict == Verdict::unsupported && rank_of(report) <= 1 &&
        learn_from_refusal(*target, trial, look.judgement.detail)) {
      // Draw this case and those after it again. That ends, since each operator is learnt only once.
      for (ahead_.push_back(std::move(look)); !ahead_.empty(); ahead_.pop_front())
        std::ranges::copy(ahead_.front().outcome.blocks, std::back_inserter(unreported_blocks_));
      return run_cases(index, end, supervisor);
    }
    CaseReport own = report_of(look.judgement);
    if (look.judgement.failed()) {
      const Override patience(target->patience, first_patience(*target, trial));
      const Override tries(target->tries, 1);
      supervisor.deposit(trial.files());
      const Override may_screen(
          target->may_screen,
          is_screened(index, *target) ||
              (settings_.screen_chance > 0 && shows_when_screened(trial, look.judgement, *target)));
      own = investigator_.investigate(*target, {trial, look.judgement}, index, supervisor);
    }
    if (rank_of(own) > rank_of(report)) report = std::move(own);
    if (report.finding || report.deferred) break;
  }
  if (const Target& first = *targets_.front();
      first.baseline && rank_of(report) == 0 && samples_baseline(index))
    count_sample(report, trial.precedent(first) == Precedent::fails);
  observe(look, !report.matched.empty() || report.skipped == "unsupported" ||
                    report.counters.contains(shared_failures));
  std::ranges::copy(std::exchange(unreported_blocks_, {}), std::back_inserter(look.outcome.blocks));
  if (!look.outcome.blocks.empty()) note_coverage(trial, look.outcome, report);
  // Those that follow and only pass need no reports of their own.
  for (; rank_of(report) == 0 && !ahead_.empty(); ahead_.pop_front(), ++report.cases) {
    if (ahead_.front().judgement.verdict != Verdict::pass || !ahead_.front().outcome.blocks.empty()) break;
    observe(ahead_.front(), /*is_wasted=*/false);
  }
  if (!std::isnan(seconds_before))
    report.counters.insert(
        {{"seconds", clock.seconds()}, {"seconds in target", seconds_in_targets() - seconds_before}});
  return report;
}

}  // namespace jostle
