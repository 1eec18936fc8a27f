#include "cli/sitting.hpp"

#include "campaign/kept_corpus.hpp"
#include "campaign/known_check.hpp"
#include "campaign/local_crew.hpp"
#include "cli/commands.hpp"
#include "cli/library_options.hpp"
#include "cli/run_options.hpp"
#include "cli/runs.hpp"
#include "cluster/cluster_crew.hpp"
#include "process/interrupt.hpp"
#include "process/resources.hpp"
#include "report/terminal.hpp"
#include "setup/target_names.hpp"

namespace jostle {
namespace {

constexpr double default_seconds = 60;

void measure_naturalness(Store& store, Json options, int jobs) {
  throw_if_interrupted();
  if (store.totals().findings.size() < 2 || store.get("support").value("input", "image") != "image") return;
  options["threads"] = jobs;
  const Json request{{"action", "naturalness"},
                     {"path", path_to_json(store.folder())},
                     {"extractor", store.get("support").at("extractor")}};
  store.set("afterword", Job(options).ask(request).header.at("reply"));
  store.commit(store.totals().seconds, store.totals().cpu_seconds);
}

/// The same in every version of the target.
std::string corpus_name(const Json& options) {
  if (options.contains("library")) return options.at("library");
  const Json targets = options.value("target", Json("onnxruntime"));
  return TargetName(targets.is_array() ? targets.front() : targets).name;
}

/// The kept cases that the run starts with, or null. They are its first cases, so the list is fixed then.
Json kept_list(Store& store, const Json& options) {
  const Json corpus = store.get("keep_corpus");
  if (corpus.is_null()) return {};
  Json kept = store.get("kept");
  const Json now = list_kept_cases(path_from_json(corpus), corpus_name(options));
  if (kept.is_null()) {
    kept = now;
    if (store.cases_begun() > 0) kept["cases"] = Json::array();
  }
  kept["folder"] = now.at("folder");
  store.set("kept", kept);
  return kept;
}

void require_reachable_model(const Json& options, const Sitting& sitting) {
  const std::string model = options.value("llm", "none");
  if (sitting.cluster && sitting.cluster != local_cluster && model != "none" && !mentions(model, "://"))
    throw InputError("--cluster: the workers cannot use {}; pass --llm none, or a URL that they reach",
                     model);
}

/// As the user last named them.
std::optional<int> jobs_named(const Store& store) {
  const Json jobs = store.get("jobs");
  return jobs.is_number() ? std::optional(std::clamp(jobs.get<int>(), 1, max_jobs)) : std::nullopt;
}

void fuzz(Store& store, const Json& frozen, const Sitting& sitting, const Budget& budget,
          bool without_sandbox) {
  const std::optional<int> jobs = jobs_named(store);
  TerminalProgress progress(budget);
  const OnNote on_note = [&](const std::string& note) { progress.on_note(note); };
  require_reachable_model(frozen, sitting);
  const Helpers helpers =
      fuzzer_of(frozen) == "library" ? library_helpers(frozen, store.folder(), without_sandbox) : Helpers();
  Json options = frozen;
  options.update(helpers.options);
  if (!store.get("support").is_null()) options["has-begun"] = true;
  if (const Json entries = store.get("known_to_check"); !entries.is_null()) {
    check_known(store, options, entries, on_note);
    store.set("known_to_check", Json());
  }
  if (const Json patterns = store.get("accepted_patterns"); !patterns.empty()) options["accepted"] = patterns;
  if (const Json kept = kept_list(store, frozen); !kept.is_null()) {
    options["kept"] = kept;
    const std::int64_t count = std::ssize(kept.at("cases"));
    const bool fills_budget = fuzzer_of(frozen) == "compiler" && count >= budget.cases.value_or(INT64_MAX);
    if (store.cases_begun() == 0 && count > 0)
      on_note(fmt::format("Starting with {}{}", counted(count, "kept case"),
                          fills_budget ? ", which leave no room for a new one; raise --cases" : ""));
  }
  if (!sitting.cluster) {
    LocalCrew crew(options, jobs.value_or(usual_jobs()), on_note);
    return run_campaign(store, crew, budget, progress, helpers.cpu_seconds);
  }
  ClusterCrew crew(*sitting.cluster, options, jobs, store.cases_begun(), on_note);
  run_campaign(store, crew, budget, progress, helpers.cpu_seconds);
  store.set("cluster", crew.figures(store.get("cluster")));
  store.commit(store.totals().seconds, store.totals().cpu_seconds);
}

void keep_corpus(const Store& store) {
  if (store.get("keep_corpus").is_null()) return;
  const Json kept = store.get("kept");
  const std::string folder = kept.at("folder");
  const bool starts_with_them = fuzzer_of(store.get("options")) == "compiler";
  const std::int64_t added =
      keep_cases(store.folder(), folder, starts_with_them ? std::ssize(kept.at("cases")) : 0);
  const bool is_blind = starts_with_them && store.totals().coverage.empty();
  print_note(fmt::format("Added {} to {}{}", counted(added, "case"), folder,
                         is_blind ? "; only a run with code coverage keeps any" : ""));
}

}  // namespace

Json remembered(Store& store, const std::string& key, const Json& given, const Json& fallback) {
  if (!given.is_null()) store.set(key, given);
  const Json stored = store.get(key);
  return stored.is_null() ? fallback : stored;
}

void continue_run(Store& store, const Json& options, const Sitting& sitting) {
  const bool is_new = store.get("options").is_null();
  const Budget budget = budget_from_json(
      remembered(store, "budget", budget_to_json(sitting.budget), {{"seconds", default_seconds}}));
  // Options that turn out to be wrong must not leave a run behind that blocks the corrected command.
  const auto is_empty = [&] { return is_new && store.totals().attempts() == 0; };
  const auto broken = [&](const std::string& cause) {
    is_empty() ? store.discard() : store.abort(cause);
    if (store.totals().attempts() == 0) return SystemError("{}", cause);
    return SystemError("{}; the run in {} can be continued with --resume", cause, store.folder().string());
  };
  try {
    const Json frozen = take_up_run(store, options, sitting);
    fuzz(store, frozen, sitting, budget, options.contains("no-sandbox"));
    keep_corpus(store);
    if (fuzzer_of(frozen) == "model")
      measure_naturalness(store, frozen, jobs_named(store).value_or(usual_jobs()));
  } catch (const Interrupted&) {
    // The caller asks `interrupted`.
    store.commit(store.totals().seconds, store.totals().cpu_seconds);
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
