#include "process/own_time.hpp"

#include <unistd.h>

#include <fstream>

#include "base/files.hpp"
#include "process/child.hpp"

namespace jostle {
namespace {

constexpr double samples_in_limit = 50;
constexpr double shortest_step = 0.015;
constexpr double stall_seconds = 30;

struct Activity {
  double cpu_seconds = 0;
  /// Threads that have a core or wait for one.
  int running = 0;
  /// Threads that are stopped, or wait for the disk.
  int held = 0;
};

/// The fields after the name, or none if the task has gone.
std::vector<std::string> stat_of(const fs::path& task) {
  std::string line;
  std::getline(std::ifstream(task / "stat"), line, '\0');
  return split(line.substr(line.rfind(')') + 1), " ");
}

void add_family(pid_t pid, Activity& activity) {
  const fs::path process = fmt::format("/proc/{}", pid);
  const std::vector<std::string> fields = stat_of(process);
  // Its own ticks in user and kernel mode, and those of the children that have ended.
  for (std::size_t field = 11; field <= 14 && field < fields.size(); ++field)
    activity.cpu_seconds += std::stod(fields[field]) / static_cast<double>(sysconf(_SC_CLK_TCK));
  std::error_code error;
  for (fs::directory_iterator task(process / "task", error); task != end(task); task.increment(error)) {
    const std::vector<std::string> own = stat_of(task->path());
    if (own.empty()) continue;
    activity.running += own.front() == "R" ? 1 : 0;
    activity.held += mentions("DTt", own.front()) ? 1 : 0;
    std::ifstream children(task->path() / "children");
    for (pid_t child = 0; children >> child;) add_family(child, activity);
  }
}

}  // namespace

bool OwnTime::is_up() {
  const double now = wall_.seconds();
  const double step = std::max(limit_ / samples_in_limit, shortest_step);
  if (now - sampled_at_ < step) return false;
  // A longer gap means that this process was held up too, and saw nothing of that time.
  const double seen = std::min(now - std::exchange(sampled_at_, now), step + 0.1);
  Activity activity;
  add_family(pid_, activity);
  const double before = std::exchange(cpu_seconds_, activity.cpu_seconds);
  if (before < 0) return false;
  const double computed = std::max(activity.cpu_seconds - before, 0.0);
  const bool sleeps = activity.running + activity.held == 0;
  stalled_seconds_ = sleeps || computed > 0 ? 0 : stalled_seconds_ + seen;
  seconds_ += sleeps || stalled_seconds_ > stall_seconds
                  ? seen
                  : computed / std::clamp(activity.running, 1, available_cores());
  return std::min(seconds_, now) > limit_;
}

}  // namespace jostle
