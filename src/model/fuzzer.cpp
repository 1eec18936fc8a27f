#include "model/fuzzer.hpp"

#include <fmt/ranges.h>

#include "campaign/defaults.hpp"
#include "model/criteria/criterion.hpp"
#include "model/findings/low_accuracy.hpp"
#include "model/findings/write_up.hpp"
#include "model/setup/unused_options.hpp"

namespace jostle::model {
namespace {

/// A finding is replaced only by a mutant that, before shrinking, is this much of its size at most.
constexpr double clear_improvement = 0.8;
constexpr std::int64_t batches_per_shard = 64;
constexpr std::uint64_t first_batch = 32;

std::string criterion_of(const Json& options) { return options.value("criterion", default_model_criterion); }

const MethodKind& method_of(const Json& options) {
  return method_named(options.value("method", default_model_method));
}

/// Each seat of a cluster has a stream of its own.
std::uint64_t random_seed_of(const Json& options) {
  const auto seed = options.value("seed", std::uint64_t{0});
  return options.contains("seat") ? Random(~seed, options.at("seat").get<std::uint64_t>()).bits() : seed;
}

std::int64_t usual_batch(const Json& options, const Classifier& model) {
  // Sweeps take seconds for a large image, and the findings of a batch show only when all of it is done.
  return criterion_of(options) == "lg" && model.has_large_images() ? 4 : model.batch_size();
}

/// Whether an option that does nothing is refused. A comparison gives one set of options to all its runs,
/// which are the ones that have a name.
bool is_strict(const Json& options, const Json& settled) {
  return settled.is_null() && !options.contains("name");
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

void check_method(const Json& options) {
  const std::string& method = method_of(options).name;
  const std::string criterion = criterion_of(options);
  if (criterion != "lg" && !contains(plain_guides, criterion) && !contains(criterion_names(), criterion)) {
    throw InputError("--criterion {}: no such criterion; the criteria are {}, and the other guides lg, {}",
                     criterion, fmt::join(criterion_names(), ", "), fmt::join(plain_guides, ", "));
  }
  if (method == "deepxplore" && !options.contains("against"))
    throw InputError("--method deepxplore needs several models; name the others with --against");
  if (method == "embedding" && options.contains("against"))
    throw InputError("--method embedding takes no --against, since each model has an embedding of its own");
}

ModelFuzzer::ModelFuzzer(Workshop& shop, const Json& settled)
    : kind_(method_of(shop.options)),
      subject_(shop, settled,
               [&](const Inputs& inputs) {
                 const Detail detail =
                     kind_.observe(shop, *inputs.model.classifier, criterion_of(shop.options));
                 if (is_strict(shop.options, settled)) refuse_unused_options(shop, inputs);
                 return detail;
               }),
      search_{
          .shop = shop,
          .subject = subject_,
          .criterion = criterion_of(shop.options),
          .random_seed = random_seed_of(shop.options),
          .broken = std::vector(subject_.seeds.size(), Fault::none),
          .broken_weight = shop.tunables.number("broken_weight", 0.02, 1e-3, 1),
          .batch_size = shop.tunables.count("batch", usual_batch(shop.options, subject_.model()), 1, 4096)},
      shrinks_(shop.tunables.flag("shrink", true)),
      method_(subject_.seeds.empty() ? std::make_unique<NoSearch>() : kind_.make(search_)),
      origin_{{"seed", shop.options.value("seed", std::uint64_t{0})},
              {"method", kind_.name},
              {"set", shop.options.value("set", Json::object())}},
      sizes_(subject_.seeds.size()),
      lengths_(subject_.seeds.size()) {
  if (kind_.name == "mutate") origin_["criterion"] = search_.criterion;
  const bool has_seeds = !subject_.seeds.empty();
  // Without seeds it is no case, so that the run does not pass once the finding is accepted.
  for (const Finding& finding : low_accuracy_of(subject_, shop.options, origin_))
    reports_.push_back({.matched = finding.id, .finding = finding, .cases = has_seeds ? 1 : 0});
  if (!has_seeds) {
    const std::string cause = fmt::format(
        "no {} is classified correctly, so there is nothing to break; check the preprocessing and the labels",
        subject_.model().noun());
    if (reports_.empty()) throw InputError("{}", cause);
    shop.say(fmt::format("Warning: {}.", cause));
  } else if (is_strict(shop.options, settled)) {
    refuse_unused_keys(shop);
  }
}

Json ModelFuzzer::facts() const {
  Json facts = subject_.facts;
  facts.update({{"method", kind_.name},
                {"criterion", origin_.value("criterion", Json())},
                {"coverage_name", method_->coverage_name()},
                {"extractor", features_name(subject_.model())},
                {"shard_size", batches_per_shard * search_.batch_size}});
  facts.update(method_->facts());
  return facts;
}

void ModelFuzzer::learn(const std::string& id, const Json& pattern) {
  const auto seed = std::ranges::find(subject_.seeds, id, &Seed::id) - subject_.seeds.begin();
  const auto fault = pattern.at("fault").get<Fault>();
  if (fault < search_.broken.at(seed) || (fault == search_.broken[seed] && pattern.at("size") > sizes_[seed]))
    return;
  search_.broken[seed] = fault;
  sizes_[seed] = pattern.at("size");
  lengths_[seed] = pattern.at("steps");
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
  // A longer chain is harder to read, however near it ends.
  return attempt.mutant.length() <= lengths_[seed] &&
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
  search_.shop.machine.pool.for_each(std::ssize(suspects), [&](std::int64_t i) {
    const std::optional<Confirmed>& confirmed = investigation.results[i];
    if (!confirmed) return;
    const std::int64_t seed = confirmed->mutant.seed;
    CaseReport& report = by_seed.at(seed);
    report.finding = write_up(subject_, *confirmed, origin_);
    search_.broken[seed] = confirmed->answer.fault;
    report.pattern = {{"fault", confirmed->answer.fault},
                      {"size", sizes_[seed] = size_of(confirmed->mutant)},
                      {"steps", lengths_[seed] = confirmed->mutant.length()}};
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
  Json& measures = reports_.front().measures = {{"tally", std::exchange(tally_, {})},
                                                {"class_count", subject_.model().classes()},
                                                {"coverage", method_->coverage()}};
  if (search_.shop.options.contains("seat")) return;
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
