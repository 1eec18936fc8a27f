// Whose bug it is, when there are several targets.
#pragma once

#include "compiler/oracle/trial.hpp"

namespace jostle {

using Targets = std::span<const std::unique_ptr<Target>>;

/// Stands for the target's name in the signature of a fault that all targets share.
inline constexpr const char* reference_name = "reference";

struct Agreement {
  /// For each target.
  std::vector<Judgement> judgements;
  /// Whether they are different compilers and all fail in one way, which points at the reference or the
  /// specification.
  bool is_unanimous = false;

  std::string culprit(const Target& failed) const {
    return is_unanimous ? reference_name : failed.build().name;
  }
};

Agreement poll_targets(Trial& trial, Targets targets);

}  // namespace jostle
