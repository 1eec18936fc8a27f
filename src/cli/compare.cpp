#include <random>

#include "campaign/history.hpp"
#include "campaign/job.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "cli/runs.hpp"
#include "process/interrupt.hpp"
#include "report/summary.hpp"

namespace jostle {
namespace {

constexpr int max_repeats = 100;
constexpr const char* plan_name = "comparison.json";

/// What to compare, as {"strategies", "repeats", "options"}. It is stored, so that a resume needs no options.
Json plan_of(const CLI::App& app) {
  std::vector<std::string> strategies;
  for (const std::string& list : list_of(app, "--strategy")) {
    for (const std::string& name : split(lower_case(list), ", ")) {
      if (!contains(strategies, name)) strategies.push_back(name);
    }
  }
  Json plan{{"options", job_options(app)}};
  plan["options"].erase("strategy");
  if (!strategies.empty()) plan["strategies"] = strategies;
  if (const auto repeats = count_of(app, "--repeats")) plan["repeats"] = *repeats;
  if (const Json budget = budget_to_json(budget_of(app)); !budget.is_null()) plan["budget"] = budget;
  return plan;
}

Json resumed_plan(const fs::path& folder, const Json& given) {
  if (std::error_code error; !fs::exists(folder / plan_name, error))
    throw InputError("{}: there is no comparison to resume", folder.string());
  Json plan = Json::parse(read_file(folder / plan_name), nullptr, /*allow_exceptions=*/false);
  if (!plan.is_object() || !plan.value("options", Json()).is_object())
    throw InputError("{}: damaged", (folder / plan_name).string());
  for (const auto& [name, value] : given.at("options").items()) {
    if (plan["options"].value(name, Json()) != value)
      throw InputError("{}: --{} cannot change on resume", folder.string(), name);
  }
  for (const char* key : {"strategies", "repeats", "budget"}) {
    if (given.contains(key)) plan[key] = given.at(key);
  }
  return plan;
}

Json options_for(const Json& plan, const std::string& strategy, int repeat) {
  Json options = plan.at("options");
  options["strategy"] = strategy;
  options["seed"] = options.at("seed").get<std::uint64_t>() + repeat;
  if (strategy == "nnsmith" || strategy == "graphfuzzer") options.erase("corpus");
  return options;
}

ExitStatus compare(const CLI::App& app) {
  const bool resume = flag_of(app, "--resume");
  const auto out = text_of(app, "--out");
  const fs::path folder =
      out ? fs::path(*out) : (resume ? latest_run_folder("compare") : new_run_folder("compare"));
  if (!resume) require_unused_folder(folder);
  Json plan = resume ? resumed_plan(folder, plan_of(app)) : plan_of(app);
  plan.emplace("strategies", Json{"jostle", "nnsmith", "graphfuzzer", "lemon"});
  plan["options"].emplace("seed", std::random_device()());
  const Budget budget = budget_from_json(plan.value("budget", Json::object()));
  // A mistake must show now, and not when that strategy's turn comes.
  for (const Json& strategy : plan.at("strategies")) Job(options_for(plan, strategy, 0)).prepare({});
  create_output_folder(folder);
  write_file(folder / plan_name, to_text(plan, 2) + "\n");

  std::vector<fs::path> runs;
  Json summaries = Json::array();
  // The strategies take turns, so that a busy spell of the machine does not fall on one alone.
  for (int repeat = 0; repeat < plan.value("repeats", 1) && !interrupted(); ++repeat) {
    for (const Json& strategy : plan.at("strategies")) {
      if (interrupted()) break;
      const fs::path& run =
          runs.emplace_back(folder / fmt::format("{}-{}", strategy.get<std::string>(), repeat + 1));
      Store store(run, Store::holds_run(run));
      continue_run(store, options_for(plan, strategy, repeat), budget, jobs_of(app));
      summaries.emplace_back(summary_json(store, {}))
          .update({{"strategy", strategy}, {"repeat", repeat + 1}, {"path", fs::absolute(run)}});
    }
  }

  const fs::path page = write_report(runs, folder / "");
  if (flag_of(app, "--json")) {
    fmt::print("{}\n", to_text({{"report", fs::absolute(page)}, {"runs", summaries}}));
  } else {
    fmt::print("\n{:<16}{:>10}{:>10}{:>10}\n", "Run", "Cases", "Blocks", "Findings");
    for (std::size_t i = 0; i < runs.size(); ++i)
      fmt::print("{:<16}{:>10}{:>10}{:>10}\n", runs[i].filename().string(), to_text(summaries[i].at("cases")),
                 to_text(summaries[i].at("blocks")), summaries[i].at("findings").size());
    fmt::print("\n{}\n", page.string());
  }
  if (interrupted()) {
    print_error(fmt::format("interrupted; continue with --resume --out {}", folder.string()));
    return ExitStatus::interrupted;
  }
  if (!flag_of(app, "--no-open") && !flag_of(app, "--json")) open_in_browser(page);
  return ExitStatus::done;
}

}  // namespace

Command add_compare(CLI::App& parent) {
  CLI::App* app = parent.add_subcommand(
      "compare",
      "Fuzz with each --strategy in turn (default: all four), and plot their coverage and findings");
  add_budget_options(*app, " each run");
  add_count(*app, "--repeats", 1, max_repeats, "Runs of each strategy, with consecutive seeds (default: 1)");
  app->add_option("--out")
      ->description("The folder for the runs and the page (default: jostle-runs/<time>-compare)")
      ->type_name("DIR");
  app->add_flag("--resume", "Continue the comparison in --out, or the latest");
  app->add_flag("--json", "Print the page's path and each run's summary as one JSON object");
  app->add_flag("--no-open", "Do not open the page in a browser");
  add_generator_options(*app, "random");
  add_target_options(*app);
  app->footer("Example:\n  jostle compare --strategy jostle --strategy nnsmith --time 10m --repeats 3");
  return {app, [app] { return compare(*app); }};
}

}  // namespace jostle
