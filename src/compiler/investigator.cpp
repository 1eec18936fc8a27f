#include "compiler/investigator.hpp"

#include "base/override.hpp"
#include "compiler/findings/controls.hpp"
#include "compiler/findings/regression.hpp"
#include "compiler/findings/write_up.hpp"
#include "targets/screening.hpp"

namespace jostle {
namespace {

/// Of the cases that are tried as a finding's controls. Each that hangs costs the whole time limit.
constexpr int most_controls = 48;
constexpr int controls_of_hang = 2;
constexpr int attempts_per_control = 5;

CaseReport shared_failure() { return {.counters = {{shared_failures, 1}}}; }

CaseReport flaky(const Failure& failure) {
  CaseReport report{.skipped = "flaky", .saved_case = failure.trial.files()};
  report.saved_case["failure.txt"] =
      fmt::format("{}: {}\n", failure.judgement.verdict, failure.judgement.detail);
  return report;
}

/// Nothing if there is no baseline, or the failure is a regression.
std::optional<CaseReport> unless_new(Failure& failure, Target& target, bool quick) {
  const Novelty novelty = target.baseline ? novelty_of(failure, target, quick) : Novelty::regression;
  if (novelty == Novelty::regression) return std::nullopt;
  return novelty == Novelty::shared ? shared_failure() : flaky(failure);
}

}  // namespace

CaseReport report_of(const Judgement& judgement) {
  if (judgement.shared) return shared_failure();
  return {.skipped = judgement.verdict == Verdict::pass ? "" : std::string(format_as(judgement.verdict))};
}

bool shows_when_screened(Trial& trial, const Judgement& judgement, Target& target) {
  const Override screens(target.screens, true);
  return target.traits().can_screen && fails_alike(trial, judgement, target, few_members);
}

Investigator::Investigator(Settings settings, Targets targets, bool watches_code, Json origin)
    : settings_(std::move(settings)),
      targets_(targets),
      watches_code_(watches_code),
      origin_(std::move(origin)) {}

void Investigator::count_no_sightings() {
  for (const auto& target : targets_) known_[target->build().name].count_no_sightings();
}

std::vector<KnownFindings*> Investigator::concerned_by(const Json& pattern) {
  const std::string culprit = pattern.value("target", targets_.front()->build().name);
  std::vector<KnownFindings*> concerned;
  for (const auto& target : targets_) {
    if (pattern.empty() || culprit == target->build().name || culprit == reference_name)
      concerned.push_back(&known_[target->build().name]);
  }
  return concerned;
}

void Investigator::accept(const std::string& id, const Json& pattern) {
  for (KnownFindings* known : concerned_by(pattern)) known->accept(id, pattern);
}

void Investigator::list(const std::string& id) {
  for (KnownFindings* known : concerned_by(Json::object())) known->list(id);
}

void Investigator::learn(const std::string& id, const Json& pattern) {
  for (KnownFindings* known : concerned_by(pattern)) known->add(id, pattern);
}

std::variant<Investigator::Diagnosis, Judgement> Investigator::diagnose(
    Failure failure, Target& target, Supervisor& supervisor, const std::set<std::string>& wider_than) {
  Failure reduced = reduce_and_blame(std::move(failure), target, settings_.reduce_attempts_for(target));
  if (!reduced.judgement.failed()) return reduced.judgement;
  if (reduced.judgement.verdict == Verdict::wrong_result) {
    const Judgement last =
        reduced.trial.run(target, {.optimize = reduced.judgement.needs_optimizer}, extra_members);
    if (!last.failed()) return last;
  }
  if (reduced.judgement.verdict == Verdict::timeout && target.patience < 1) {
    const Override patience(target.patience, 1);
    const Judgement last =
        reduced.trial.run(target, {.optimize = reduced.judgement.needs_optimizer}, few_members);
    if (last.verdict != Verdict::timeout) {
      known_[target.build().name].add_slow(reduced.trial.graph);
      return Judgement{Verdict::inconclusive, "it is only slow"};
    }
    reduced.judgement.detail = last.detail;
  }
  if (only_magnifies_slack(reduced, target)) return Judgement{Verdict::inconclusive};
  if (is_own_limitation(reduced, target)) return Judgement{Verdict::unsupported};
  Pattern pattern = screened(target, [&] { return pattern_of(reduced, target); });
  Agreement agreement = targets_.size() > 1 ? poll_targets(reduced.trial, targets_) : Agreement();
  supervisor.catch_up();
  KnownFindings::Identity identity =
      known_[target.build().name].identify(pattern, agreement.culprit(target), reduced.trial, wider_than);
  return Diagnosis{std::move(reduced), std::move(pattern), std::move(agreement), std::move(identity)};
}

Investigator::Diagnosis Investigator::widest(Diagnosis diagnosis, Target& target, Supervisor& supervisor,
                                             std::set<std::string> narrower) {
  narrower.insert(diagnosis.identity.id);
  for (const Json& stored : known_[target.build().name].controls_of(diagnosis.identity.id)) {
    std::optional<Trial> control = read_control(stored);
    if (!control) continue;
    Judgement judgement = control->examine(target, few_members);
    if (!judgement.failed()) continue;
    auto diagnosed = diagnose({std::move(*control), std::move(judgement)}, target, supervisor, narrower);
    if (auto* wider = std::get_if<Diagnosis>(&diagnosed); wider != nullptr && !wider->identity.is_earlier)
      return widest(std::move(*wider), target, supervisor, std::move(narrower));
  }
  return diagnosis;
}

CaseReport Investigator::investigate(Target& target, Failure suspect, std::int64_t index,
                                     Supervisor& supervisor) {
  KnownFindings& known = known_[target.build().name];
  known.take_looks();
  auto explained = screened(
      target, [&] { return known.explain(plainest_failure(std::move(suspect), target), index, target); });
  // An earlier case may have had the second look that this one wanted, and another finding would then explain
  // it.
  const bool is_settled = std::holds_alternative<std::string>(explained) && known.take_looks().empty();
  if (!is_settled && !supervisor.leads()) return {.deferred = true};
  if (const auto* id = std::get_if<std::string>(&explained)) return {.matched = *id};
  Failure failure = std::get<Failure>(std::move(explained));
  if (failure.judgement.verdict == Verdict::timeout && target.patience < 1 &&
      known.explains_as_slow(failure.trial.graph))
    return report_of({Verdict::inconclusive});
  if (failure.trial.precedent(target) == Precedent::cannot_run) {
    std::optional<Failure> bare =
        without_alibi(std::move(failure), target, settings_.reduce_attempts_for(target));
    if (!bare) return shared_failure();
    failure = std::move(*bare);
  }
  if (std::optional<CaseReport> report = unless_new(failure, target, /*quick=*/true)) return *report;

  // Confirm in the stock way, in a worker that has run nothing else. The oracle's full ensemble is asked only
  // once the case is small, since nearly every failure that gets this far survives it.
  target.restart();
  Judgement fresh = failure.trial.examine(target, few_members);
  if (target.is_threaded(failure.trial.graph) &&
      (!fresh.failed() || fresh.is_race || failure.judgement.is_race)) {
    target.tries = std::max(target.tries, race_tries);
    fresh = failure.trial.examine(target, few_members);
    fresh.is_race = true;
  }
  if (!fresh.failed()) {
    // The stock way has the last word on what only the cheap one gets wrong.
    const bool is_final =
        fresh.verdict == Verdict::inconclusive ||
        (target.may_screen && shows_when_screened(failure.trial, failure.judgement, target));
    return is_final ? report_of(fresh) : flaky(failure);
  }
  if (target.may_screen && !same_failure(fresh, failure.judgement))
    target.may_screen = shows_when_screened(failure.trial, fresh, target);
  failure.judgement = fresh;
  if (fresh.needs_optimizer && !failure.trial.run(target, {.optimize = false}, few_members).accepted())
    return {.skipped = "unsupported"};

  supervisor.catch_up();
  explained = screened(
      target, [&] { return known.explain(first_failure(std::move(failure), target), index, target); });
  if (const auto* id = std::get_if<std::string>(&explained)) return {.matched = *id};
  auto diagnosed = diagnose(std::get<Failure>(std::move(explained)), target, supervisor);
  if (const auto* verdict = std::get_if<Judgement>(&diagnosed)) return report_of(*verdict);
  Diagnosis diagnosis = std::get<Diagnosis>(std::move(diagnosed));
  if (!diagnosis.identity.is_earlier) diagnosis = widest(std::move(diagnosis), target, supervisor);
  return report_on(std::move(diagnosis), target, index);
}

CaseReport Investigator::report_on(Diagnosis diagnosis, Target& target, std::int64_t index) {
  KnownFindings& known = known_[target.build().name];
  auto& [reduced, pattern, agreement, identity] = diagnosis;
  const auto& [id, is_earlier] = identity;
  // Of two forms that are as severe, one in plain nodes is the clearer.
  const Json merit{reduced.grade.merit(), pattern.inner_kins.empty() ? 1 : 0};
  const bool is_written = !is_earlier || known.is_outranked(id, merit);
  if (is_written) {
    // Reduction may have shed what kept the case out of older opsets.
    if (is_old_in_new_opset(reduced, target)) return shared_failure();
    lower_opset(reduced, target);
    if (std::optional<CaseReport> report = unless_new(reduced, target, /*quick=*/false)) return *report;
  }
  const std::string culprit = agreement.culprit(target);
  CaseReport report{.matched = id, .pattern = pattern};
  report.pattern["merit"] = merit;
  if (const std::set<std::string> looks = known.take_looks(); !looks.empty())
    report.pattern["looked"] = looks;
  if (known.is_accepted(id)) report.pattern["accepted"] = true;
  report.pattern["target"] = is_earlier && id != finding_id(pattern, culprit) ? target.build().name : culprit;
  if (is_written) {
    Json origin = origin_;
    origin["case_index"] = index;
    report.finding = write_up(id, reduced, pattern, target, targets_, agreement, origin);
    const int attempts =
        std::min(most_controls, settings_.reduce_attempts_for(target) / attempts_per_control);
    report.pattern["controls"] = screened(target, [&] {
      return find_controls(diagnosis.reduced, target,
                           diagnosis.reduced.judgement.verdict == Verdict::timeout
                               ? std::min(attempts, controls_of_hang)
                               : attempts);
    });
    // What the controls left in the worker would steer the coverage, and a night would differ from the last.
    if (watches_code_) target.restart();
  }
  learn(report.matched, report.pattern);
  return report;
}

}  // namespace jostle
