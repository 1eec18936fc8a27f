#include "cli/runs.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <spawn.h>
#include <unistd.h>

#include "campaign/front.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "report/ranking.hpp"

namespace jostle {
namespace {

constexpr const char* runs_folder = "jostle-runs";

}  // namespace

Budget budget_of(const Options& given) { return {given.find(option::time), given.find(option::cases)}; }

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

const Front* author_of(const fs::path& folder) {
  const auto found =
      std::ranges::find_if(fronts(), [&](const Front* front) { return front->has_result_in(folder); });
  return found == fronts().end() ? nullptr : *found;
}

fs::path latest_run_folder(std::string_view kind, bool or_result) {
  fs::path latest;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(runs_folder, error)) {
    const std::string name = entry.path().filename();
    if (name.ends_with(kind) && (Store::holds_run(entry.path()) || name.ends_with("-compare") ||
                                 (or_result && author_of(entry.path()) != nullptr)))
      latest = std::max(latest, entry.path());
  }
  if (latest.empty())
    throw InputError("there is no run in {}; name its folder{}", runs_folder,
                     kind.empty() ? "" : " with --out");
  return latest;
}

fs::path folder_of_run(const Options& given, std::string_view kind, NewFolder& dated) {
  if (given.has(option::out)) return given[option::out];
  return given[option::resume] ? latest_run_folder(kind) : dated.make(kind);
}

ExitStatus stopped_in(const fs::path& folder) {
  print_error(fmt::format("interrupted; continue with --resume --out {}", folder.string()));
  return ExitStatus::interrupted;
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
    const std::string fuzzer = histories.emplace_back(read_history(run)).options[option::fuzzer];
    if (fuzzer != histories.front().options[option::fuzzer])
      throw InputError("{} is a run of `fuzz {}`, and {} is not; name runs of one kind", run.string(), fuzzer,
                       runs.front().string());
  }
  return histories;
}

fs::path write_report(const std::vector<History>& histories, const fs::path& out,
                      const std::vector<fs::path>& results) {
  if (out.empty()) throw InputError("--out is empty");
  const PagePaths paths(out);
  fs::path file = paths.file;
  if (std::error_code error; fs::is_directory(file, error))
    throw InputError("{}: is a folder", file.string());
  Page page;
  if (!histories.empty()) {
    page = histories.front().front().page_of(histories, fs::absolute(file).parent_path());
    rank_page(page, Digest(histories));
  }
  if (!results.empty()) author_of(results.front())->add_results(page, results);
  write_page(page, paths);
  return file;
}

fs::path write_report_on(const std::vector<History>& histories, const fs::path& folder,
                         const std::vector<fs::path>& results) {
  NewFolder dated;
  return write_report(histories, access(folder.c_str(), W_OK) == 0 ? folder : dated.make("report"), results);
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
