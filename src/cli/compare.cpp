#include <random>

#include "base/paths.hpp"
#include "cli/commands.hpp"
#include "cli/comparison.hpp"
#include "cli/grants.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "cli/running.hpp"
#include "cli/runs.hpp"
#include "cli/stored_options.hpp"
#include "cli/verdicts.hpp"
#include "process/interrupt.hpp"
#include "report/summary.hpp"

namespace jostle {
namespace {

const Option<int> repeats_option(
    "--repeats N", "Runs of each, with consecutive seeds (default: 1, or 3 of 5s for a classifier)",
    {.read = as_count(1, 100), .trust = harmless, .scope = Scope::remembered});

constexpr const char* plan_name = "comparison.json";

/// What to compare. It is stored, so that a resume needs no options.
struct Plan {
  Options options;
  Budget budget;
};

/// Those of `compare` that serve this fuzzer.
OptionList plan_options(const Front& front) {
  return {option::jobs, repeats_option, front.part_of("compare").options};
}

/// The file has the frozen options under "options", and each that is remembered by itself.
void write_plan(const fs::path& folder, const Plan& plan) {
  Json stored{{"options", plan.options}, {"budget", plan.budget}};
  for (const OptionEntry& entry : plan_options(front_of(plan.options))) {
    if (entry.scope == Scope::remembered && plan.options.has(entry))
      stored[entry.key] = plan.options.json(entry);
  }
  create_output_folder(folder);
  write_file(folder / plan_name, to_text(stored, 2) + "\n");
  grant(plan_name, plan.options);
}

Plan read_plan(const fs::path& folder) {
  if (std::error_code error; !fs::exists(folder / plan_name, error))
    throw InputError("{}: there is no comparison to resume", folder.string());
  const Json stored = Json::parse(read_file(folder / plan_name), nullptr, /*allow_exceptions=*/false);
  if (!stored.is_object() || !stored.value("options", Json()).is_object())
    throw InputError("{}: damaged", (folder / plan_name).string());
  require_no_link_out(folder);
  Plan plan{stored.at("options"), stored.value("budget", Budget())};
  for (const OptionEntry& entry : plan_options(front_of(plan.options))) {
    if (entry.scope == Scope::remembered && stored.contains(entry.key))
      plan.options.put(entry, stored.at(entry.key));
  }
  return plan;
}

/// The fuzzer whose subject is named, or else the first.
const Front& front_meant_by(const Options& given) {
  const auto is_meant = [&](const Front* each) {
    return each->traits.subject != nullptr && given.has(*each->traits.subject);
  };
  const auto meant = std::ranges::find_if(fronts(), is_meant);
  return meant != fronts().end() ? **meant : *fronts().front();
}

/// Throws InputError for an option that only another fuzzer has.
void refuse_others_options(const Front& front, const Options& given) {
  const OptionList own = plan_options(front);
  for (const Front* other : fronts()) {
    for (const OptionEntry& entry : other->part_of("compare").options) {
      if (!given.has(entry) || own.find(entry.key) != nullptr) continue;
      const OptionEntry* subject = other->traits.subject;
      if (subject != nullptr) throw InputError("{} needs a {}", entry.name, subject->name);
      throw InputError("{} is for `fuzz {}`, and not for `fuzz {}`", entry.name, other->traits.name,
                       front.traits.name);
    }
  }
}

Plan plan_of(const Options& given, const fs::path& folder) {
  const bool resumes = given[option::resume];
  if (!resumes) require_unused_folder(folder);
  Plan plan = resumes ? read_plan(folder) : Plan();
  const Front& front = resumes ? front_of(plan.options) : front_meant_by(given);
  if (front.comparison() == nullptr) throw InputError("{}: damaged", (folder / plan_name).string());
  refuse_others_options(front, given);
  Options own = front.complete_for_run(given.only(plan_options(front)), resumes);
  if (resumes) {
    require_trusted(plan_name, plan.options, own, plan_options(front), folder);
    plan.options = resumed_options(plan.options, own, Move(plan.options, own, folder), folder);
    own.update(plan.options.frozen());
  }
  plan.options.update(own);

  const Comparison::Traits& usual = front.comparison()->traits;
  if (!plan.options.has(option::seed)) plan.options.set(option::seed, std::random_device()());
  if (!plan.options.has(repeats_option)) plan.options.set(repeats_option, usual.repeats);
  if (budget_of(given).has_limit()) plan.budget = budget_of(given);
  if (!plan.budget.has_limit()) plan.budget = usual.budget;
  return plan;
}

ExitStatus compare(const Options& given) {
  NewFolder dated;
  const fs::path folder = folder_of_run(given, "compare", dated);
  const Plan plan = plan_of(given, folder);
  const Comparison& comparison = *front_of(plan.options).comparison();
  const std::vector<Entrant> entrants = comparison.entrants_of(plan.options);
  write_plan(folder, plan);

  std::vector<fs::path> runs;
  Json summaries = Json::array();
  // The entrants take turns, so that a busy spell of the machine does not fall on one alone.
  for (int repeat = 0; repeat < plan.options[repeats_option] && !interrupted(); ++repeat) {
    std::map<std::string, Json> by_name;
    for (const Entrant& entrant : entrants) {
      if (interrupted()) break;
      const fs::path& run = runs.emplace_back(folder / fmt::format("{}-{}", entrant.name, repeat + 1));
      Store store(run, Store::holds_run(run));
      Options options = comparison.options_for(entrant, store, by_name[entrant.matches]);
      try {
        continue_run(store, options.set(option::seed, options[option::seed] + repeat), plan.budget);
      } catch (const InputError&) {
        // Bad data must not leave a comparison behind that blocks the corrected command.
        if (std::error_code error; !given[option::resume] && runs.size() == 1)
          fs::remove(folder / plan_name, error);
        throw;
      }
      Json& summary = by_name[entrant.name] = summary_json(read_history(run));
      summary.update(
          {{comparison.traits.name_key, entrant.name}, {"repeat", repeat + 1}, {"path", fs::absolute(run)}});
      summaries.push_back(summary);
    }
  }

  const std::vector<History> histories = read_histories(runs);
  const fs::path page = write_report(histories, folder / "");
  if (given[option::json]) {
    fmt::print("{}\n", to_text({{"report", fs::absolute(page)}, {"runs", summaries}}));
  } else {
    print_table(comparison.table_of(histories));
    fmt::print("\n{}\n", printable(page.string()));
  }
  if (interrupted()) return stopped_in(folder);
  if (!given[option::no_open] && !given[option::json]) open_in_browser(page);
  return status_of(histories);
}

}  // namespace

Command compare_command() {
  return with_parts(
      {"compare",
       "Run strategies on a target, or methods and criteria on a classifier, with equal budgets",
       {option::budget_group, repeats_option,
        option::out.as("The folder for the runs and the page (default: jostle-runs/<time>-compare)"),
        option::resume.as("Continue the comparison in --out, or the latest in jostle-runs"),
        option::json.as("Print the page's path and each run's summary as one JSON object"), option::no_open},
       "Examples:",
       compare});
}

}  // namespace jostle
