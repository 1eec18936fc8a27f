#pragma once

#include "compiler/generate/policy.hpp"
#include "setup/target_names.hpp"
#include "targets/targets.hpp"

namespace jostle {

/// Everything that the command line can say about testing a compiler.
struct Settings {
  std::vector<std::string> targets{default_target()};
  std::uint64_t seed = 0;
  std::string strategy = "jostle";
  Policy policy;
  TargetOptions target;
  /// These three are negative for the target's own default.
  int reduce_attempts = -1;
  int graphs = -1;
  double unoptimized_chance = -1;
  bool coverage = true;
  bool code_feedback = true;

  int reduce_attempts_for(const Target& tested) const {
    return reduce_attempts < 0 ? tested.traits().reduce_attempts : reduce_attempts;
  }
};

/// Reads the options as `cli` sends them. Throws InputError for a name or a value that makes no sense.
Settings read_settings(const Json& options);

/// Throws InputError for a tunable that the strategy would ignore.
void require_heeded_by_strategy(const Settings& settings, const Json& options);

/// Each key that `--set` takes, as {"key", "default", "help"}.
Json describe_tunables(const Names& targets);

}  // namespace jostle
