#include "cli/runs.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <spawn.h>
#include <unistd.h>

#include "base/errors.hpp"
#include "campaign/job.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "process/resources.hpp"
#include "report/compiler_page.hpp"
#include "report/gallery.hpp"
#include "report/known_marks.hpp"
#include "report/library_page.hpp"
#include "report/model_page.hpp"

namespace jostle {
namespace {

constexpr const char* runs_folder = "jostle-runs";

}  // namespace

void add_budget_options(CLI::App& app, const std::string& each) {
  app.add_option("--time")
      ->description(fmt::format(
          "Stop{} after this long, such as 30s, 10m or 2h (default: 1m, unless --cases is given)", each))
      ->type_name("TIME");
  add_count(app, "--cases", 1, INT64_MAX, fmt::format("Stop{} after this many attempts", each));
  add_count(app, "--jobs", 1, max_jobs, "Cases to run at once (default: one for each core that it may use)");
}

Budget budget_of(const CLI::App& app) {
  Budget budget{.cases = count_of(app, "--cases")};
  if (const auto time = text_of(app, "--time")) budget.seconds = parse_duration(*time);
  return budget;
}

Json budget_to_json(const Budget& budget) {
  Json limits;
  if (budget.seconds) limits["seconds"] = *budget.seconds;
  if (budget.cases) limits["cases"] = *budget.cases;
  return limits;
}

Budget budget_from_json(const Json& limits) {
  Budget budget;
  if (limits.contains("seconds")) budget.seconds = limits["seconds"].get<double>();
  if (limits.contains("cases")) budget.cases = limits["cases"].get<std::int64_t>();
  return budget;
}

int jobs_of(const CLI::App& app) { return static_cast<int>(count_of(app, "--jobs").value_or(usual_jobs())); }

NewFolder::~NewFolder() {
  std::error_code not_empty;
  if (!path_.empty() && fs::remove(path_, not_empty)) fs::remove(runs_folder, not_empty);
}

fs::path NewFolder::make(std::string_view kind) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  create_output_folder(runs_folder);
  for (int copy = 1;; ++copy) {
    path_ = fs::path(runs_folder) /
            fmt::format("{:%Y%m%d-%H%M%S}{}-{}", local, copy > 1 ? fmt::format(".{}", copy) : "", kind);
    // Making it is what keeps two processes that start together apart.
    std::error_code error;
    if (fs::create_directory(path_, error) || (error && error != std::errc::file_exists)) return path_;
  }
}

fs::path latest_run_folder(std::string_view kind) {
  fs::path latest;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(runs_folder, error)) {
    const std::string name = entry.path().filename();
    if (name.ends_with(kind) && (Store::holds_run(entry.path()) || name.ends_with("-compare")))
      latest = std::max(latest, entry.path());
  }
  if (latest.empty())
    throw InputError("there is no run in {}; name its folder{}", runs_folder,
                     kind.empty() ? "" : " with --out");
  return latest;
}

std::vector<fs::path> runs_named(const std::vector<std::string>& paths) {
  std::vector<fs::path> runs;
  std::set<fs::path> seen;
  for (const std::string& path : paths) {
    for (const fs::path& run : find_runs(path)) {
      if (seen.insert(fs::canonical(run)).second) runs.push_back(run);
    }
  }
  return runs;
}

std::vector<History> read_histories(const std::vector<fs::path>& runs) {
  std::vector<History> histories;
  for (const fs::path& run : runs) {
    const std::string fuzzer = fuzzer_of(histories.emplace_back(read_history(run)).options);
    if (fuzzer != fuzzer_of(histories.front().options))
      throw InputError("{} is a run of `fuzz {}`, and {} is not; name runs of one kind", run.string(), fuzzer,
                       runs.front().string());
  }
  return histories;
}

fs::path write_report(const std::vector<History>& histories, const fs::path& out) {
  if (out.empty()) throw InputError("--out is empty");
  const PagePaths paths(out);
  fs::path file = paths.file;
  if (std::error_code error; fs::is_directory(file, error))
    throw InputError("{}: is a folder", file.string());
  const std::string fuzzer = fuzzer_of(histories.front().options);
  Page page = fuzzer == "model"     ? model_page(histories, fs::absolute(file).parent_path())
              : fuzzer == "library" ? library_page(histories)
                                    : compiler_page(histories);
  mark_known(page, Digest(histories));
  write_page(page, paths);
  return file;
}

fs::path write_report_on(const std::vector<History>& histories, const fs::path& folder) {
  NewFolder dated;
  return write_report(histories, access(folder.c_str(), W_OK) == 0 ? folder : dated.make("report"));
}

void save_mutants_of(const std::vector<fs::path>& runs, const fs::path& folder) {
  const std::vector<History> histories = read_histories(runs);
  if (fuzzer_of(histories.front().options) != "model")
    throw InputError("--save-mutants needs a run of `fuzz model`");
  const std::int64_t saved = save_mutants(histories, folder);
  print_note(
      fmt::format("Saved {} with their labels in {}", counted(saved, "valid mutant"), folder.string()));
}

void open_in_browser(const fs::path& page) {
  if (isatty(STDOUT_FILENO) != 1 ||
      (std::getenv("DISPLAY") == nullptr && std::getenv("WAYLAND_DISPLAY") == nullptr))
    return;
  std::string program = "xdg-open";
  std::string path = fs::absolute(page);
  const std::array<char*, 3> arguments{program.data(), path.data(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int stream = 0; stream < 3; ++stream)
    posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
  // The browser outlives this process, and the path has been printed in case it does not start.
  pid_t browser = 0;
  posix_spawnp(&browser, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
}

}  // namespace jostle
