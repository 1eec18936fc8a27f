#pragma once

#include <sys/types.h>

#include "base/clock.hpp"

namespace jostle {

/// How long a process and its descendants would have taken with the machine to themselves. Computing and
/// sleeping count. Waiting for a core or the disk does not, nor does being stopped, until that has gone on
/// for half a minute without any progress. python/jostle/library/own_time.py is the same for a runner's
/// forks.
class OwnTime {
 public:
  OwnTime(pid_t pid, double limit_seconds) : pid_(pid), limit_(limit_seconds) {}

  /// It learns by sampling, so ask every few hundredths of a second.
  bool is_up();

 private:
  pid_t pid_;
  double limit_;
  Stopwatch wall_;
  double sampled_at_ = 0;
  /// Negative before the first sample.
  double cpu_seconds_ = -1;
  double stalled_seconds_ = 0;
  double seconds_ = 0;
};

}  // namespace jostle
