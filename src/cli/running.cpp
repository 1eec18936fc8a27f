#include "cli/running.hpp"

#include "campaign/kept_corpus.hpp"
#include "campaign/known_check.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "cli/stored_options.hpp"
#include "cluster/cluster_pool.hpp"
#include "process/interrupt.hpp"
#include "process/resources.hpp"
#include "report/terminal.hpp"

namespace jostle {
namespace {

constexpr double default_seconds = 60;

const Fact<RawPath> kept_corpus = fact::of<RawPath>(option::keep_corpus);

/// Has the run start with the cases of --keep-corpus. They may be its first cases, so the list is fixed then.
void start_with_kept_cases(Store& store, Options& options, const OnNote& on_note) {
  const Front& front = front_of(options);
  KeptCases kept = list_kept_cases(store[kept_corpus], front.corpus_name(options));
  if (store.has(fact::kept) || store.cases_begun() > 0) kept.cases = store[fact::kept].cases;
  store.set(fact::kept, kept);
  options.set(option::kept, kept);
  const std::int64_t count = std::ssize(kept.cases);
  const bool fills_budget =
      front.traits.runs_kept_cases && count >= store[fact::budget].cases.value_or(INT64_MAX);
  if (store.cases_begun() == 0 && count > 0)
    on_note(fmt::format("Starting with {}{}", counted(count, "kept case"),
                        fills_budget ? ", which leave no room for a new one; raise --cases" : ""));
}

void keep_corpus(const Store& store, const Front& front) {
  const KeptCases kept = store[fact::kept];
  const bool ran_them = front.traits.runs_kept_cases;
  const std::int64_t added = keep_cases(store.folder(), kept.folder, ran_them ? std::ssize(kept.cases) : 0);
  const bool is_blind = ran_them && store.totals().coverage.empty();
  print_note(fmt::format("Added {} to {}{}", counted(added, "case"), kept.folder,
                         is_blind ? "; only a run with code coverage keeps any" : ""));
}

void run_cases(Store& store, Options options, std::optional<int> jobs) {
  const Budget budget = store[fact::budget];
  TerminalProgress progress(budget);
  const OnNote on_note = [&](const std::string& note) { progress.on_note(note); };
  const std::optional<std::string> cluster = options.find(option::cluster);
  const Helpers helpers =
      front_of(options).start_helpers(options, store.folder(), cluster && cluster != local_cluster);
  options.update(helpers.options);
  options.set(option::has_begun, store.has(fact::support));
  if (store.has(fact::known_to_check)) {
    check_known(store, options, store[fact::known_to_check], on_note);
    store.clear(fact::known_to_check);
  }
  options.set(option::accepted, store[fact::accepted_patterns]);
  options.put(option::accepted_ids, store[fact::known]);
  options.set(option::accepted_accuracies, store[fact::accepted_accuracies]);
  if (store.has(kept_corpus)) start_with_kept_cases(store, options, on_note);
  if (!cluster) {
    LocalPool pool(options, jobs.value_or(usual_jobs()), on_note);
    return run_campaign(store, pool, budget, progress, helpers.cpu_seconds);
  }
  ClusterPool pool(*cluster, options, jobs, store.cases_begun(), on_note);
  run_campaign(store, pool, budget, progress, helpers.cpu_seconds);
  store.set(fact::cluster, pool.figures(store[fact::cluster]));
  store.commit();
}

}  // namespace

void continue_run(Store& store, const Options& given, Budget budget) {
  const bool is_new = !store.has(fact::options);
  if (!budget.has_limit()) budget = store.has(fact::budget) ? store[fact::budget] : Budget{default_seconds};
  store.set(fact::budget, budget);
  // Options that turn out to be wrong must not leave a run behind that blocks the corrected command.
  const auto is_empty = [&] { return is_new && store.totals().attempts() == 0; };
  const auto broken = [&](const std::string& cause) {
    is_empty() ? store.discard() : store.abort(cause);
    if (store.totals().attempts() == 0) return SystemError("{}", cause);
    return SystemError("{}; the run in {} can be continued with --resume", cause, store.folder().string());
  };
  try {
    Options options = given;
    options.update(take_up_run(store, given));
    const Fact<int> named = fact::of<int>(option::jobs);
    const auto jobs = store.has(named) ? std::optional(std::clamp(store[named], 1, max_jobs)) : std::nullopt;
    run_cases(store, options, jobs);
    if (store.has(kept_corpus)) keep_corpus(store, front_of(options));
    front_of(options).finish(store, options, jobs.value_or(usual_jobs()));
  } catch (const Interrupted&) {
    // The caller asks `interrupted`.
    store.commit();
  } catch (const JobDied& death) {
    throw broken(fmt::format("the job that loads the target ended: {}", death.what()));
  } catch (const InputError&) {
    if (is_empty()) store.discard();
    throw;
  } catch (const std::exception& error) {
    throw broken(error.what());
  }
}

}  // namespace jostle
