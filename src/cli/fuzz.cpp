#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "cli/runs.hpp"
#include "process/interrupt.hpp"
#include "report/summary.hpp"

namespace jostle {
namespace {

ExitStatus fuzz_compiler(const CLI::App& app) {
  const Json options = job_options(app);
  const Budget budget = budget_of(app);
  const auto known_file = text_of(app, "--known");
  const Json given_known = known_file ? Json(read_known_ids(*known_file)) : Json();
  const bool resume = flag_of(app, "--resume");
  const auto out = text_of(app, "--out");
  const fs::path folder =
      out ? fs::path(*out) : (resume ? latest_run_folder("compiler") : new_run_folder("compiler"));

  Store store(folder, resume);
  // An interrupted CI run must fail, or not, as it would have done uninterrupted.
  const std::vector<std::string> known = remembered(store, "known", given_known, Json::array());
  const bool fail_on_findings =
      remembered(store, "fail_on_findings", flag_of(app, "--fail-on-findings") ? Json(true) : Json(), false);
  const std::int64_t attempts_before = store.totals().attempts();
  continue_run(store, options, budget, jobs_of(app));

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
  add_budget_options(*app, "");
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
