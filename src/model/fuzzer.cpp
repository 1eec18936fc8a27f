#include "model/fuzzer.hpp"

#include <fmt/ranges.h>

#include "model/findings/write_up.hpp"
#include "model/front/options.hpp"
#include "model/setup/unused_options.hpp"

namespace jostle::model {
namespace {

const Setting broken_seed_weight{"broken_weight", "0.02",
                                 "how often a broken seed is still chosen, beside one that is not", 1e-3, 1};
const Setting mutant_batch{"batch", "",
                           "mutants that are run at once; by default it follows the model's size", 1, 4096};
const Setting shrinking{"shrink", "true", "shrink each finding"};

/// A finding is replaced only by a mutant that, before shrinking, is this much of its size at most.
constexpr double clear_improvement = 0.8;
constexpr std::int64_t batches_per_shard = 64;
constexpr std::uint64_t first_batch = 32;

/// Each job of a cluster has a stream of its own.
std::uint64_t random_seed_of(const Options& options) {
  const auto seed = options[option::seed];
  return options.has(option::rank) ? Random(~seed, options[option::rank]).bits() : seed;
}

std::int64_t usual_batch(const Options& options, const Network& model) {
  // Sweeps take seconds for a large image, and the findings of a batch show only when all of it is done.
  return options[option::criterion] == "lg" && model.has_large_images() ? 4 : model.batch_size();
}

/// Whether an option that does nothing is refused. A comparison gives one set of options to all its runs,
/// which are the ones that have a name.
bool is_strict(const Options& options, const Json& settled) {
  return settled.is_null() && !options.has(option::entrant);
}

void count_attempt(Tally& tally, const Attempt& attempt, const Subject& subject) {
  const Mutant& mutant = attempt.mutant;
  const bool is_fault = attempt.answer.fault != Fault::none;
  ++tally.sums["mutants"];
  if (attempt.accepted) ++tally.sums["accepted"];
  if (mutant.length() > 0 && attempt.had_right_parent) {
    std::array<std::int64_t, 2>& counts =
        mutant.steps.empty() ? tally.by_step[mutant.edits.back().kind][1]
                             : tally.by_step[mutant.steps.back().kind->name][mutant.steps.back().amount];
    counts = {counts[0] + 1, counts[1] + (is_fault ? 1 : 0)};
  }
  if (!is_fault) return;
  ++tally.sums["faults"];
  if (attempt.accepted) ++tally.sums["accepted_faults"];
  for (const auto& [key, figure] : subject.medium->measure(mutant)) tally.sums[key] += figure;
  const Seed& seed = subject.seeds[mutant.seed];
  const Task& task = subject.task();
  const auto wrong = std::ranges::find_if(
      attempt.answer.given, [&](const Label& given) { return !task.agrees(given, seed.label); });
  if (wrong == attempt.answer.given.end() || attempt.answer.fault == Fault::non_finite) return;
  for (const std::int64_t each : task.classes_in(*wrong)) {
    if (!contains(task.classes_in(seed.label), each)) ++tally.by_class[each];
  }
}

/// For a model that leaves no seed.
class NoSearch final : public Method {
 public:
  Progress advance(std::int64_t /*turn*/, std::int64_t /*most*/) override { return {.is_over = true}; }
  double coverage() const override { return 0; }
  std::string coverage_name() const override { return "none"; }
  void restore(const Json& /*memory*/, const Json& /*journal*/) override {}
};

}  // namespace

void check_method(const Options& options) {
  const std::string& method = method_named(options[option::method]).name;
  const std::string criterion = options[option::criterion];
  if (!contains(guides(), criterion))
    throw InputError("--criterion {}: no such criterion; there are {}", criterion, fmt::join(guides(), ", "));
  if (method == "deepxplore" && !options.has(option::against))
    throw InputError("--method deepxplore needs several models; name the others with --against");
  if (method == "embedding" && options.has(option::against))
    throw InputError("--method embedding takes no --against, since each model has an embedding of its own");
}

ModelFuzzer::ModelFuzzer(Context& context, const Json& settled)
    : kind_(method_named(context.options[option::method])),
      subject_(context, settled,
               [&](const Inputs& inputs) {
                 const Detail detail =
                     kind_.observe(context, *inputs.model.network, context.options[option::criterion]);
                 if (is_strict(context.options, settled)) refuse_unused_options(context, inputs);
                 return detail;
               }),
      search_{
          .context = context,
          .subject = subject_,
          .criterion = context.options[option::criterion],
          .random_seed = random_seed_of(context.options),
          .broken = std::vector(subject_.seeds.size(), Fault::none),
          .broken_weight = context.tunables.number(broken_seed_weight),
          .batch_size = context.tunables.count(mutant_batch, usual_batch(context.options, subject_.model()))},
      shrinks_(context.tunables.flag(shrinking)),
      method_(subject_.seeds.empty() ? std::make_unique<NoSearch>() : kind_.make(search_)),
      origin_{{"seed", context.options[option::seed]},
              {"method", kind_.name},
              {"set", context.options[option::set]}},
      sizes_(subject_.seeds.size()),
      lengths_(subject_.seeds.size()),
      causes_(subject_.seeds.size()) {
  if (kind_.name == "mutate") origin_["criterion"] = search_.criterion;
  const bool has_seeds = !subject_.seeds.empty();
  // Without seeds it is no case, so that the run does not pass once the finding is accepted.
  for (const Finding& finding : low_accuracy_of(subject_, context.options, origin_))
    reports_.push_back({.matched = finding.id, .finding = finding, .cases = has_seeds ? 1 : 0});
  if (!has_seeds) {
    const std::string cause = fmt::format(
        "no {} is classified correctly, so there is nothing to break; check the preprocessing and the labels",
        subject_.model().noun());
    if (reports_.empty()) throw InputError("{}", cause);
    context.say(fmt::format("Warning: {}.", cause));
  } else if (is_strict(context.options, settled)) {
    refuse_unused_keys(context);
  }
}

Json ModelFuzzer::facts() const {
  Json facts = subject_.facts;
  facts.update({{"method", kind_.name},
                {"criterion", origin_.value("criterion", Json())},
                {"coverage_name", method_->coverage_name()},
                {"extractor", features_name(subject_.model())}});
  facts.update(method_->facts());
  return facts;
}

std::int64_t ModelFuzzer::shard_size() const { return batches_per_shard * search_.batch_size; }

void ModelFuzzer::learn(const std::string& id, const Json& pattern) {
  const auto seed = std::ranges::find(subject_.seeds, id, &Seed::id) - subject_.seeds.begin();
  const auto fault = pattern.at("fault").get<Fault>();
  if (fault < search_.broken.at(seed) || (fault == search_.broken[seed] && pattern.at("size") > sizes_[seed]))
    return;
  search_.broken[seed] = fault;
  sizes_[seed] = pattern.at("size");
  lengths_[seed] = pattern.at("steps");
  causes_[seed] = pattern.value("cause", "");
}

void ModelFuzzer::restore(const Json& measures, const Json& journal) {
  // A cluster's jobs each search on their own, and leave no state to take up.
  if (!measures.contains("turn")) return;
  turn_ = measures.at("turn");
  method_->restore(measures.at("memory"), journal);
}

bool ModelFuzzer::would_improve(const Attempt& attempt) const {
  const std::int64_t seed = attempt.mutant.seed;
  if (attempt.answer.fault != search_.broken[seed]) return attempt.answer.fault > search_.broken[seed];
  // A longer chain is harder to read, however near it ends. With any cause allowed, every finding would in
  // time be of the one that changes the least.
  return attempt.mutant.length() <= lengths_[seed] &&
         (causes_[seed].empty() || subject_.medium->cause_of(attempt.mutant) == causes_[seed]) &&
         size_of(attempt.mutant) < clear_improvement * sizes_[seed];
}

void ModelFuzzer::advance(std::int64_t most) {
  Progress progress = method_->advance(turn_++, most);
  std::map<std::int64_t, std::vector<const Attempt*>> faults;
  for (const Attempt& attempt : progress.attempts) {
    count_attempt(tally_, attempt, subject_);
    if (attempt.answer.fault != Fault::none) faults[attempt.mutant.seed].push_back(&attempt);
  }
  std::vector<const Attempt*> suspects;
  std::map<std::int64_t, CaseReport> by_seed;
  std::int64_t sound = std::ssize(progress.attempts);
  for (const auto& [seed, attempts] : faults) {
    const Attempt* worst = std::ranges::max(attempts, {}, [&](const Attempt* each) {
      return std::pair(each->answer.fault, -size_of(each->mutant));
    });
    if (would_improve(*worst)) suspects.push_back(worst);
    by_seed[seed] = {.matched = subject_.seeds[seed].id, .cases = std::ssize(attempts)};
    sound -= std::ssize(attempts);
  }

  Investigation investigation = investigate(search_, suspects, shrinks_);
  for (std::optional<Confirmed>& confirmed : investigation.results) {
    if (confirmed) confirmed->explanation = method_->explain(confirmed->mutant);
  }
  search_.context.machine.pool.for_each(std::ssize(suspects), [&](std::int64_t i) {
    const std::optional<Confirmed>& confirmed = investigation.results[i];
    if (!confirmed) return;
    const std::int64_t seed = confirmed->mutant.seed;
    CaseReport& report = by_seed.at(seed);
    report.finding = write_up(subject_, *confirmed, origin_);
    search_.broken[seed] = confirmed->answer.fault;
    report.pattern = {{"fault", confirmed->answer.fault},
                      {"size", sizes_[seed] = size_of(confirmed->mutant)},
                      {"steps", lengths_[seed] = confirmed->mutant.length()},
                      {"cause", causes_[seed] = subject_.medium->cause_of(confirmed->mutant)}};
    report.pattern["merit"] = {static_cast<int>(search_.broken[seed]), -sizes_[seed]};
  });
  // Findings come first, so that the end of the budget cuts off only cases that showed nothing.
  for (auto& [seed, report] : by_seed)
    reports_.push_back(search_.broken[seed] == Fault::none
                           ? CaseReport{.skipped = "unconfirmed", .cases = report.cases}
                           : std::move(report));
  if (progress.wasted > 0) reports_.push_back({.skipped = "no-mutant", .cases = progress.wasted});
  if (sound + investigation.candidates > 0) reports_.push_back({.cases = sound + investigation.candidates});
  if (progress.is_over) reports_.push_back({.cases = 0, .is_last = true});
  if (reports_.empty()) return;
  Json& measures =
      reports_.front().measures = {{"tally", std::exchange(tally_, {})},
                                   {"class_count", std::max<std::int64_t>(subject_.model().classes(), 2)},
                                   {"coverage", method_->coverage()}};
  if (search_.context.options.has(option::rank)) return;
  measures.update({{"turn", turn_}, {"memory", method_->memory()}});
  reports_.front().journal = std::move(progress.journal);
}

CaseReport ModelFuzzer::run_cases(std::int64_t index, std::int64_t end, Supervisor& /*supervisor*/) {
  // Feedback acts only between batches, so a batch is never a large part of the run so far.
  const auto early_size =
      static_cast<std::int64_t>(std::bit_floor(std::max<std::uint64_t>(index / 4, first_batch)));
  while (reports_.empty()) advance(std::min({search_.batch_size, early_size, end - index}));
  CaseReport report = std::move(reports_.front());
  reports_.pop_front();
  // Shrinking may run past the shard's end. The next shard then starts with those cases.
  if (const std::int64_t excess = report.cases - (end - index); excess > 0) {
    reports_.push_front({.cases = excess});
    report.cases -= excess;
  }
  return report;
}

}  // namespace jostle::model
