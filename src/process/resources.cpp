#include "process/resources.hpp"

#include <fstream>

#include "base/paths.hpp"
#include "process/child.hpp"

namespace jostle {
namespace {

/// A job and its worker mostly hold a quarter of this, but a faulty target may grow to it.
constexpr double job_memory_mb = 2048;

using Words = std::vector<std::string>;

Words lines_of(const fs::path& file) {
  Words lines;
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

/// The number after the `label`, or at the file's start. Infinite for "max", for -1 and for a missing file.
double limit_in(const fs::path& file, const std::string& label = "") {
  for (const std::string& line : lines_of(file)) {
    if (!line.starts_with(label)) continue;
    const double limit = std::strtod(line.c_str() + label.size(), nullptr);
    return limit > 0 ? limit : HUGE_VAL;
  }
  return HUGE_VAL;
}

void narrow_to(Quota& quota, const fs::path& group) {
  const auto share = [](double time, double period) { return std::isinf(period) ? HUGE_VAL : time / period; };
  std::string time;
  double period = HUGE_VAL;
  std::ifstream(group / "cpu.max") >> time >> period;
  quota.cores =
      std::min({quota.cores, share(limit_in(group / "cpu.max"), period),
                share(limit_in(group / "cpu.cfs_quota_us"), limit_in(group / "cpu.cfs_period_us"))});
  // The last covers the groups above, which a container cannot see.
  const double bytes = std::min({limit_in(group / "memory.max"), limit_in(group / "memory.high"),
                                 limit_in(group / "memory.limit_in_bytes"),
                                 limit_in(group / "memory.stat", "hierarchical_memory_limit ")});
  quota.memory_mb = std::min(quota.memory_mb, bytes / (1 << 20));
}

/// Whether a line of `mountinfo` mounts the hierarchy of these controllers. Version 2 names none.
bool mounts(const Words& fields, const Words& controllers) {
  const auto dash = std::ranges::find(fields, "-");
  if (dash - fields.begin() < 5 || fields.end() - dash < 4) return false;
  return controllers.empty() ? dash[1] == "cgroup2"
                             : dash[1] == "cgroup" && contains(split(dash[3], ","), controllers.front());
}

fs::path unescaped(const std::string& field) {
  return replaced(replaced(field, "\\040", " "), "\\134", "\\");
}

int whole(double amount) { return static_cast<int>(std::max(amount, 1.0)); }

}  // namespace

Quota quota_of(const fs::path& process) {
  Quota quota;
  const Words mount_lines = lines_of(process / "mountinfo");
  // Each is ID:CONTROLLERS:PATH.
  for (const std::string& line : lines_of(process / "cgroup")) {
    const std::size_t first = line.find(':') + 1;
    const std::size_t second = line.find(':', first);
    const fs::path group = line.substr(second + 1);
    for (const std::string& mount : mount_lines) {
      const Words fields = split(mount, " ");
      if (!mounts(fields, split(line.substr(first, second - first), ","))) continue;
      // A container mounts only its own part of the hierarchy.
      const fs::path top = unescaped(fields[3]);
      if (!lies_in(group, top)) continue;
      fs::path folder = unescaped(fields[4]);
      narrow_to(quota, folder);
      for (const fs::path& part : group.lexically_relative(top)) narrow_to(quota, folder /= part);
    }
  }
  return quota;
}

int usable_cores() { return whole(std::min<double>(available_cores(), quota_of("/proc/self").cores)); }

int usual_jobs() {
  return whole(std::min<double>(usable_cores(), quota_of("/proc/self").memory_mb / job_memory_mb));
}

}  // namespace jostle
