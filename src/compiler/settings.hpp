#pragma once

#include "compiler/generate/policy.hpp"
#include "protocol/tunables.hpp"
#include "targets/targets.hpp"

namespace jostle {

/// Everything that the command line can say about testing a compiler.
struct Settings {
  /// Throws InputError for a name or a value that makes no sense.
  explicit Settings(const Options& options);

  Names targets;
  std::uint64_t seed;
  std::string strategy;
  Policy policy;
  TargetOptions target;
  /// These three are negative for the target's own default.
  int reduce_attempts = -1;
  int graphs = -1;
  double unoptimized_chance = -1;
  double screen_chance = 0.98;
  bool coverage = true;
  bool code_feedback = true;
  /// Those that --set takes.
  std::vector<Tunable> keys;
  /// Why a key of --set would have no effect on the strategy. Empty if each has one.
  std::string unheeded;

  int reduce_attempts_for(const Target& tested) const {
    const int all = reduce_attempts < 0 ? tested.traits().reduce_attempts : reduce_attempts;
    // Each attempt at a race takes several runs.
    return tested.tries > 1 ? std::min(all, std::max(all / tested.tries, 40)) : all;
  }
};

}  // namespace jostle
