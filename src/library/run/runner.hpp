#pragma once

#include "base/errors.hpp"
#include "library/run/wire.hpp"
#include "library/settings.hpp"
#include "process/child.hpp"
#include "process/sandbox.hpp"
#include "process/scratch.hpp"

namespace jostle::library {

using RunnerDied = Error<struct RunnerDiedTag>;

/// Where the library is, and what its runners may touch.
struct Installation {
  /// Throws InputError if the Python lacks the library, or SystemError if there is no sandbox.
  explicit Installation(const RunnerSettings& settings);

  std::string module;
  std::string python;
  bool is_trusted;
  Confinement confinement;
};

/// What a fork may do.
struct Allowance {
  Caps caps;
  bool may_spawn = false;
  /// False lets it allocate until it is killed, so that a failed allocation cannot pass for a crash.
  bool refuses_memory = true;
  /// Whether the fork may be that of the last request, and serve the next.
  bool stays = false;
};

/// A warm Python process in the sandbox, with the library imported. It starts on first use, and again after
/// it has died.
class Runner {
 public:
  /// With an `oracle` that has a runner to itself, this is that one.
  explicit Runner(const Installation& installation, Oracle oracle = {});

  /// Throws InputError if it does not start.
  const Json& greeting();
  /// Both throw RunnerDied. `recorded` is from the report of another runner's fork.
  Json ask(const Request& request) { return exchange({request}, 300).header; }
  ForkReport fork(const Request& request, const Allowance& allowance, const std::string& recorded = {});

 private:
  Message exchange(const Message& request, double seconds);

  const Installation& installation_;
  Oracle oracle_;
  std::unique_ptr<Scratch> scratch_;
  int forks_ = 0;
  std::array<std::string, 2> filters_;
  std::unique_ptr<Child> child_;
  Json greeting_;
};

}  // namespace jostle::library
