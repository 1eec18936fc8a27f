#include <unistd.h>

#include "campaign/case_paths.hpp"
#include "campaign/history.hpp"
#include "campaign/job.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "report/svg.hpp"

namespace jostle {
namespace {

class TemporaryFolder {
 public:
  TemporaryFolder() {
    if (mkdtemp(path_.data()) == nullptr) throw SystemError("{}: cannot create the folder", path_);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code error;
    fs::remove_all(path_, error);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_ = fs::temp_directory_path() / "jostle-XXXXXX";
};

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
Json options_of(const CLI::App& app, const std::string& first_path) {
  Json options = job_options(app);
  if (options.contains("python") || options.contains("binary") || options.contains("target") ||
      !Store::holds_run(first_path))
    return options;
  const Json tested = read_history(first_path).options;
  for (const char* key : {"python", "binary", "target"}) {
    if (tested.contains(key))
      print_error(fmt::format("the run tested --{} {}; name it again to measure that build", key,
                              to_text(tested.at(key))));
  }
  return options;
}

ExitStatus code_coverage(const CLI::App& app) {
  const std::vector<std::string> given = list_of(app, "PATH");
  std::vector<fs::path> cases;
  for (const std::string& path : given) std::ranges::move(find_cases(path), std::back_inserter(cases));
  const TemporaryFolder profiles;
  Json options = options_of(app, given.front());
  options["profile-folder"] = profiles.path();
  Job job(options);
  // Shows at once whether this build can be measured.
  job.ask({{"action", "meter"}});

  ExitStatus status = ExitStatus::done;
  std::set<std::uint32_t> blocks;
  std::map<std::string, std::int64_t> outcomes{
      {"ran", 0}, {"loaded_only", 0}, {"failed", 0}, {"unreadable", 0}};
  for (const fs::path& path : cases) {
    try {
      try {
        const Json reply = job.ask({{"action", "cover"}, {"path", path_to_json(path)}}).header;
        ++outcomes[reply.at("outcome")];
        blocks.merge(reply.at("blocks").get<std::set<std::uint32_t>>());
      } catch (const JobDied& death) {
        throw fatal_file(path, death);
      }
    } catch (const InputError& error) {
      print_error(error.what());
      ++outcomes["unreadable"];
      status = ExitStatus::bad_input;
    }
  }
  if (outcomes["unreadable"] == std::ssize(cases)) return status;

  Json report = job.ask({{"action", "coverage"}, {"blocks", blocks}}).header.at("reply");
  report.update({{"cases", cases.size()}, {"outcomes", outcomes}, {"target", job.build()}});
  if (flag_of(app, "--json")) {
    fmt::print("{}\n", to_text(report));
    return status;
  }
  fmt::print("{}: {} ran, {} only loaded, {} failed\n", counted(std::ssize(cases), "case"), outcomes["ran"],
             outcomes["loaded_only"], outcomes["failed"] + outcomes["unreadable"]);
  if (report.contains("blocks")) print_blocks(report);
  if (report.contains("source")) print_branches(report.at("source"));
  return status;
}

}  // namespace

Command add_code_coverage(CLI::App& parent) {
  CLI::App* app = parent.add_subcommand(
      "code", "Count the basic blocks of the target that cases reach, and list the passes that they miss");
  app->add_option("PATH")
      ->description("A run, whose corpus is measured, a case, or a folder of cases")
      ->required()
      ->expected(1, -1)
      ->allow_extra_args()
      ->take_all();
  app->add_flag("--json", "Print one JSON object, with the blocks of each pass");
  add_target_options(*app);
  app->footer(
      "A build with LLVM source coverage also gets its branches by file.\n\nExample:\n  jostle coverage code "
      "jostle-runs/*-compiler");
  return {app, [app] { return code_coverage(*app); }};
}

}  // namespace jostle
