
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "compiler/front/case_paths.hpp"
#include "compiler/front/front.hpp"
#include "compiler/front/options.hpp"
#include "compiler/front/requests.hpp"
#include "process/scratch.hpp"
#include "report/svg.hpp"

namespace jostle {
namespace {

const Option<Names> measured_paths =
    paths_option("PATH", "A run, whose corpus is measured, a case, or a folder of cases");

std::string number(const Json& count) { return with_separators(count.get<std::int64_t>()); }

void print_blocks(const Json& report) {
  fmt::print("\n{:<14}{:>10}{:>18}{:>16}\n", "Basic blocks", "Reached", "Templates merged", "In the binary");
  for (const char* part : {"optimizer", "kernels", "other", "total"}) {
    fmt::print("{:<14}{:>10}{:>18}{:>16}\n", part, number(report["blocks"][part]),
               number(report["merged"][part]), number(report["in_binary"][part]));
  }
  if (!report.at("has_symbols")) {
    fmt::print("\nThis build has no symbols, so its parts and passes cannot be told apart.\n");
    return;
  }
  const Json& missed = report.at("passes_never_reached");
  fmt::print("\nPasses never reached: {} of {}\n", missed.size(), report.at("passes").size());
  for (const Json& pass : missed) fmt::print("  {}\n", one_line(pass.get<std::string>()));
}

void print_branches(const Json& source) {
  fmt::print("\n{:>10}{:>10}  {}\n", "Branches", "Of", "File");
  for (const Json& file : source.at("files"))
    fmt::print("{:>10}{:>10}  {}\n", number(file["branches"]), number(file["in_binary"]),
               one_line(file["path"].get<std::string>()));
  fmt::print("{:>10}{:>10}  total\n", number(source["branches"]), number(source["in_binary"]));
}

/// Warns if the run tested another build. A path in a stored file is never run unasked.
Options options_of(const Options& given, const std::string& first_path) {
  const OptionList choices{option::python, option::binary, option::target};
  if (given.only(choices) == Options() && Store::holds_run(first_path)) {
    for (const Options tested = read_history(first_path).options; const OptionEntry& entry : choices) {
      if (tested.has(entry))
        print_error(fmt::format("the run tested {} {}; name it again to measure that build", entry.name,
                                to_text(tested.json(entry))));
    }
  }
  return for_compiler_job(given);
}

ExitStatus code_coverage(const Options& given) {
  std::vector<fs::path> cases;
  for (const std::string& path : given[measured_paths])
    std::ranges::move(find_cases(path), std::back_inserter(cases));
  const Scratch profiles;
  Job job(options_of(given, given[measured_paths].front()).set(option::profile_folder, profiles.path()));
  job.ask(message::StartMeter());

  using Outcome = message::Covered::Outcome;
  std::map<Outcome, std::int64_t> outcomes;
  std::int64_t unreadable = 0;
  std::set<std::uint32_t> blocks;
  for (const fs::path& path : cases) {
    try {
      const message::Covered covered = job.ask_about_file(message::Cover{path});
      ++outcomes[covered.outcome];
      blocks.insert(covered.blocks.begin(), covered.blocks.end());
    } catch (const InputError& error) {
      print_error(error.what());
      ++unreadable;
    }
  }
  const ExitStatus status = unreadable > 0 ? ExitStatus::bad_input : ExitStatus::done;
  if (unreadable == std::ssize(cases)) return status;

  Json report = job.ask(message::SummarizeCoverage{{blocks.begin(), blocks.end()}}).figures;
  if (given[option::json]) {
    const Json counts{{"ran", outcomes[Outcome::ran]},
                      {"loaded_only", outcomes[Outcome::loaded_only]},
                      {"failed", outcomes[Outcome::failed]},
                      {"unreadable", unreadable}};
    report.update({{"cases", cases.size()}, {"outcomes", counts}, {"target", job.build()}});
    fmt::print("{}\n", to_text(report));
    return status;
  }
  fmt::print("{}: {} ran, {} only loaded, {} failed\n", counted(std::ssize(cases), "case"),
             outcomes[Outcome::ran], outcomes[Outcome::loaded_only], outcomes[Outcome::failed] + unreadable);
  if (report.contains("blocks")) print_blocks(report);
  if (report.contains("source")) print_branches(report.at("source"));
  return status;
}

}  // namespace

Command code_coverage_command() {
  return {"coverage code",
          "Count the basic blocks of the target that cases reach, and list the passes that they miss",
          {measured_paths, option::json.as("Print one JSON object, with the blocks of each pass"),
           target_options()},
          "A build with LLVM source coverage also gets its branches by file.\n\nExample:\n  jostle coverage "
          "code jostle-runs/*-compiler",
          code_coverage};
}

}  // namespace jostle
