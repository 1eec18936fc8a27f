#include <fmt/chrono.h>

#include <random>

#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "process/child.hpp"
#include "process/interrupt.hpp"
#include "report/summary.hpp"
#include "report/terminal.hpp"

namespace jostle {
namespace {

constexpr const char* runs_folder = "jostle-runs";
constexpr double default_seconds = 60;
constexpr int max_jobs = 1024;

fs::path new_run_folder() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  fs::path folder;
  std::error_code error;
  for (int copy = 1; folder.empty() || fs::exists(folder, error); ++copy) {
    folder = fs::path(runs_folder) /
             fmt::format("{:%Y%m%d-%H%M%S}{}-compiler", local, copy > 1 ? fmt::format(".{}", copy) : "");
  }
  return folder;
}

fs::path latest_run_folder() {
  fs::path latest;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(runs_folder, error)) {
    if (entry.path().string().ends_with("-compiler") && Store::holds_run(entry.path()))
      latest = std::max(latest, entry.path());
  }
  if (latest.empty())
    throw InputError("--resume: there is no run in {}; name its folder with --out", runs_folder);
  return latest;
}

/// The options of the run: those it began with, which the ones given now must not contradict.
Json frozen_options(Store& store, Json given) {
  const Json frozen = store.get("options");
  if (frozen.is_null()) {
    if (!given.contains("seed")) given["seed"] = std::random_device()();
    store.set("options", given);
    return given;
  }
  Json effective{{"target", "onnxruntime"}, {"strategy", "jostle"}, {"nodes", 10}};
  effective.update(frozen);
  for (const auto& [name, value] : given.items()) {
    if (effective.value(name, Json()) == value) continue;
    throw InputError("{}: --{} cannot change on resume; the run began {}", store.folder().string(), name,
                     effective.contains(name) ? "with " + to_text(effective[name]) : "without it");
  }
  return frozen;
}

/// What was given now, or else when the run last started, or else the `fallback`.
Json remembered(Store& store, const std::string& key, const Json& given, const Json& fallback) {
  if (!given.is_null()) store.set(key, given);
  const Json stored = store.get(key);
  return stored.is_null() ? fallback : stored;
}

/// The budget that was given now, or else the run's own.
Budget current_budget(Store& store, Budget given) {
  Json limits;
  if (given.seconds) limits["seconds"] = *given.seconds;
  if (given.cases) limits["cases"] = *given.cases;
  limits = remembered(store, "budget", limits, {{"seconds", default_seconds}});
  if (limits.contains("seconds")) given.seconds = limits["seconds"].get<double>();
  if (limits.contains("cases")) given.cases = limits["cases"].get<std::int64_t>();
  return given;
}

ExitStatus fuzz_compiler(const CLI::App& app) {
  const Json given_options = job_options(app);
  Budget given_budget{.cases = count_of(app, "--cases")};
  if (const auto time = text_of(app, "--time")) given_budget.seconds = parse_duration(*time);
  const auto known_file = text_of(app, "--known");
  const Json given_known = known_file ? Json(read_known_ids(*known_file)) : Json();
  const bool resume = flag_of(app, "--resume");
  const auto out = text_of(app, "--out");
  const fs::path folder = out ? fs::path(*out) : (resume ? latest_run_folder() : new_run_folder());
  const int jobs = static_cast<int>(count_of(app, "--jobs").value_or(available_cores()));

  Store store(folder, resume);
  const Json options = frozen_options(store, given_options);
  const Budget budget = current_budget(store, given_budget);
  // An interrupted CI run must fail, or not, as it would have done uninterrupted.
  const std::vector<std::string> known = remembered(store, "known", given_known, Json::array());
  const bool fail_on_findings =
      remembered(store, "fail_on_findings", flag_of(app, "--fail-on-findings") ? Json(true) : Json(), false);
  store.commit(store.totals().seconds, store.totals().cpu_seconds);
  const std::int64_t attempts_before = store.totals().attempts();
  try {
    TerminalProgress progress(budget);
    run_campaign(store, options, budget, jobs, progress);
  } catch (const InputError&) {
    // Options that turn out to be wrong must not leave a run behind that blocks the corrected command.
    if (!resume && store.totals().attempts() == 0) store.discard();
    throw;
  } catch (const Interrupted&) {
    // During set-up; reported below.
  }

  fmt::print(
      "{}", flag_of(app, "--json") ? to_text(summary_json(store, known)) + "\n" : summary_text(store, known));
  if (interrupted()) {
    print_error(fmt::format("interrupted; continue with --resume --out {}", folder.string()));
    return ExitStatus::interrupted;
  }
  if (resume && store.totals().attempts() == attempts_before)
    print_error("the run's budget was already spent; raise --time or --cases");
  const bool any_new = std::ranges::any_of(
      store.totals().findings, [&](const Finding& finding) { return !contains(known, finding.id); });
  return any_new && fail_on_findings ? ExitStatus::failure_seen : ExitStatus::done;
}

}  // namespace

Command add_fuzz(CLI::App& parent) {
  CLI::App* fuzz = parent.add_subcommand("fuzz", "Search for bugs")->require_subcommand(1);
  CLI::App* app = fuzz->add_subcommand(
      "compiler", "Run generated ONNX graphs on a compiler, and reduce each distinct failure");
  app->add_option("--time")
      ->description("Stop after this long, such as 30s, 10m or 2h (default: 1m, unless --cases is given)")
      ->type_name("TIME");
  add_count(*app, "--cases", 1, INT64_MAX, "Stop after this many attempts");
  add_count(*app, "--jobs", 1, max_jobs, "Cases to run at once (default: one for each core)");
  app->add_option("--out")
      ->description("The run's folder (default: jostle-runs/<time>-compiler)")
      ->type_name("DIR");
  app->add_flag("--resume",
                "Continue the run in --out, or the latest; --time and --cases count from its start");
  app->add_option("--known")
      ->description("A TOML file of accepted findings, which do not count as new")
      ->type_name("FILE");
  app->add_flag("--fail-on-findings", "Exit with status 1 if there is a new finding");
  app->add_flag("--json", "Print the summary as one JSON object");
  add_generator_options(*app, "random");
  add_target_options(*app);
  app->footer(
      "Examples:\n  jostle fuzz compiler --time 10m\n  jostle fuzz compiler --binary build/libonnxruntime.so "
      "--ops Resize,Pad");
  return {app, [app] { return fuzz_compiler(*app); }};
}

}  // namespace jostle
