// How much of the machine this process may use. A container or a batch system sets that in control groups.
#pragma once

#include <cmath>

#include "base/files.hpp"

namespace jostle {

struct Quota {
  double cores = INFINITY;
  double memory_mb = INFINITY;
};

/// The tightest limits of a process's control groups, of version 1 or 2, and of the groups above them.
/// `process` is its folder in /proc.
Quota quota_of(const fs::path& process);

/// How many threads this process can keep busy. At least one.
int usable_cores();

/// One for each of those cores, as far as the limit on memory has room. At least one.
int usual_jobs();

}  // namespace jostle
