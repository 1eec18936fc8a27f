#include <random>

#include "base/paths.hpp"
#include "campaign/history.hpp"
#include "campaign/job.hpp"
#include "cli/commands.hpp"
#include "cli/comparison.hpp"
#include "cli/grants.hpp"
#include "cli/model_options.hpp"
#include "cli/moved_files.hpp"
#include "cli/options.hpp"
#include "cli/runs.hpp"
#include "cli/sitting.hpp"
#include "cli/tables.hpp"
#include "cli/verdicts.hpp"
#include "process/interrupt.hpp"
#include "report/model_page.hpp"
#include "report/summary.hpp"

namespace jostle {
namespace {

constexpr int max_repeats = 100;
/// A model has some thirty entrants, and most of its seeds break within seconds.
constexpr double model_seconds = 5;
constexpr const char* plan_name = "comparison.json";

/// What to compare. It is stored, so that a resume needs no options.
Json plan_of(const CLI::App& app) {
  const bool is_model = app.count("MODEL") > 0;
  if (is_model && app.count("--data") == 0) throw InputError("name the model's images or texts with --data");
  Json plan{{"options", is_model ? model_options(app) : job_options(app)}};
  plan["options"].erase("strategy");
  if (is_model)
    plan["reads_text"] = Job(plan.at("options")).ask({{"action", "read-models"}}).header.at("reads_text");
  for (const auto& [key, option] :
       {std::pair{"strategies", "--strategy"}, {"methods", "--method"}, {"criteria", "--criterion"}}) {
    if (const std::vector<std::string> names = names_of(app, option); !names.empty()) plan[key] = names;
  }
  if (is_model && plan.contains("strategies"))
    throw InputError("--strategy is for compilers; a model has --method and --criterion");
  if (!is_model && !flag_of(app, "--resume") &&
      (plan.contains("methods") || plan.contains("criteria") || app.count("--data") > 0))
    throw InputError("--method, --criterion and --data need a MODEL");
  for (const std::string key : {"repeats", "jobs"}) {
    if (const auto count = count_of(app, "--" + key)) plan[key] = *count;
  }
  if (const Json budget = budget_to_json(budget_of(app)); !budget.is_null()) plan["budget"] = budget;
  return plan;
}

Json resumed_plan(const fs::path& folder, const Json& given) {
  if (std::error_code error; !fs::exists(folder / plan_name, error))
    throw InputError("{}: there is no comparison to resume", folder.string());
  Json plan = Json::parse(read_file(folder / plan_name), nullptr, /*allow_exceptions=*/false);
  if (!plan.is_object() || !plan.value("options", Json()).is_object())
    throw InputError("{}: damaged", (folder / plan_name).string());
  require_no_link_out(folder);
  require_trusted(plan_name, plan.at("options"), given.at("options"), folder);
  plan["options"] = Move(plan.at("options"), given.at("options"), folder).of_options(plan.at("options"));
  for (const auto& [name, value] : given.at("options").items()) {
    Json& stored = plan["options"][name];
    if (stored != value && !may_take_the_place(name, stored, value))
      throw InputError("{}: --{} cannot change on resume", folder.string(), name);
    stored = value;
  }
  for (const char* key : {"strategies", "methods", "criteria", "repeats", "jobs", "budget"}) {
    if (given.contains(key)) plan[key] = given.at(key);
  }
  return plan;
}

/// A mistake must show now, and not when that entrant's turn comes.
void check(const Entrant& entrant) {
  Json options = entrant.options;
  const bool is_model = fuzzer_of(options) == "model";
  if (is_model) options["runs-cases"] = true;
  Job job(options);
  // The rest of a model's set-up takes long, and the first run shows its mistakes as soon.
  is_model ? job.build() : job.prepare({});
}

Table runs_table(const std::vector<History>& runs) {
  Table table{{"Run", "Cases", "Blocks", "Findings"}};
  for (const History& run : runs)
    table.rows.push_back({run.folder.filename(), std::to_string(run.totals.cases),
                          std::to_string(run.totals.blocks()), std::to_string(run.totals.findings.size())});
  return table;
}

ExitStatus compare(const CLI::App& app) {
  const bool resume = flag_of(app, "--resume");
  const auto out = text_of(app, "--out");
  NewFolder dated;
  const fs::path folder =
      out ? fs::path(*out) : (resume ? latest_run_folder("compare") : dated.make("compare"));
  if (!resume) require_unused_folder(folder);
  Json plan = resume ? resumed_plan(folder, plan_of(app)) : plan_of(app);
  const bool is_model = fuzzer_of(plan.at("options")) == "model";
  plan["options"].emplace("seed", std::random_device()());
  plan.emplace("repeats", is_model ? 3 : 1);
  if (is_model) plan.emplace("budget", Json{{"seconds", model_seconds}});
  const Budget budget = budget_from_json(plan.value("budget", Json::object()));
  const std::vector<Entrant> entrants = entrants_of(plan);
  for (const Entrant& entrant : entrants) {
    if (entrant.matches.empty()) check(entrant);
  }
  create_output_folder(folder);
  write_file(folder / plan_name, to_text(plan, 2) + "\n");
  grant(plan_name, plan.at("options"));
  Sitting sitting{.budget = budget};
  if (plan.contains("jobs")) sitting.jobs = plan.at("jobs").get<std::uint64_t>();

  std::vector<fs::path> runs;
  Json summaries = Json::array();
  // The entrants take turns, so that a busy spell of the machine does not fall on one alone.
  for (int repeat = 0; repeat < plan.at("repeats") && !interrupted(); ++repeat) {
    std::map<std::string, double> accepted_shares;
    for (const Entrant& entrant : entrants) {
      if (interrupted()) break;
      const fs::path& run = runs.emplace_back(folder / fmt::format("{}-{}", entrant.name, repeat + 1));
      Store store(run, Store::holds_run(run));
      Json options = entrant.options;
      // It is none of the user's options, so a run that has begun keeps what it has.
      if (!store.get("options").is_null()) options.erase("is-compared");
      options["seed"] = options.at("seed").get<std::uint64_t>() + repeat;
      if (!entrant.matches.empty()) {
        // A control that has begun keeps its rate, although a larger budget changes the one that it matched.
        options["set"]["accept_chance"] =
            store.get("options").is_null() ? Json(fmt::format("{:.4f}", accepted_shares.at(entrant.matches)))
                                           : store.get("options").at("set").at("accept_chance");
      }
      try {
        continue_run(store, options, sitting);
      } catch (const InputError&) {
        // Bad data must not leave a comparison behind that blocks the corrected command.
        if (std::error_code error; !resume && runs.size() == 1) fs::remove(folder / plan_name, error);
        throw;
      }
      Json& summary = summaries.emplace_back(summary_json(read_history(run)));
      summary.update({{is_model ? "name" : "strategy", entrant.name},
                      {"repeat", repeat + 1},
                      {"path", fs::absolute(run)}});
      accepted_shares[entrant.name] =
          summary.value("accepted", 0.0) / std::max(summary.value("mutants", 0.0), 1.0);
    }
  }

  const std::vector<History> histories = read_histories(runs);
  const fs::path page = write_report(histories, folder / "");
  if (flag_of(app, "--json")) {
    fmt::print("{}\n", to_text({{"report", fs::absolute(page)}, {"runs", summaries}}));
  } else {
    print_table(is_model ? comparison_table(group(histories)) : runs_table(histories));
    fmt::print("\n{}\n", printable(page.string()));
  }
  if (interrupted()) {
    print_error(fmt::format("interrupted; continue with --resume --out {}", folder.string()));
    return ExitStatus::interrupted;
  }
  if (!flag_of(app, "--no-open") && !flag_of(app, "--json")) open_in_browser(page);
  return status_of(histories);
}

}  // namespace

Command add_compare(CLI::App& parent) {
  CLI::App* app = parent.add_subcommand(
      "compare", "Run strategies on a compiler, or methods and criteria on a MODEL, with equal budgets");
  add_budget_options(*app, " each run");
  add_count(*app, "--repeats", 1, max_repeats,
            "Runs of each, with consecutive seeds (default: 1, or 3 of 5s for a model)");
  app->add_option("--out")
      ->description("The folder for the runs and the page (default: jostle-runs/<time>-compare)")
      ->type_name("DIR");
  app->add_flag("--resume", "Continue the comparison in --out, or the latest");
  app->add_flag("--json", "Print the page's path and each run's summary as one JSON object");
  app->add_flag("--no-open", "Do not open the page in a browser");
  add_generator_options(*app, "random");
  add_target_options(*app);
  add_search_options(*app, "Methods to compare on a MODEL; the controls always take part");
  add_data_options(*app, "Criteria to compare (default, if no method is named either: all but cac and lg)");
  app->footer(
      "Examples:\n  jostle compare --strategy jostle --strategy nnsmith --time 10m --repeats 3\n  jostle "
      "compare model.onnx --data images/ --criterion nc,nlc --method dlfuzz --cases 5000");
  return {app, [app] { return compare(*app); }};
}

}  // namespace jostle
