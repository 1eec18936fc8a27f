#pragma once

#include <unordered_set>

#include "campaign/fuzzer.hpp"
#include "compiler/oracle/trial.hpp"

namespace jostle {

/// Which kinds of novelty make a case a start for others.
struct Signals {
  bool code = true;
  bool rewrites = false;
  bool operators = false;
};

/// Tells what a case is the first in this job to reach.
class Novelty {
 public:
  /// `blocks` is null if the target's code is not watched.
  Novelty(Signals signals, const BlockMap* blocks) : signals_(signals), blocks_(blocks) {}

  /// How to run a case so that `note` has what it needs.
  Mode mode() const {
    return {.fresh_byte = quick_mode.fresh_byte,
            .traces_blocks = blocks_ != nullptr,
            .traces_rewrites = signals_.rewrites};
  }
  /// Fills in the report's coverage and corpus entry.
  void note(const Trial& trial, const Outcome& outcome, CaseReport& report);

 private:
  Signals signals_;
  const BlockMap* blocks_;
  std::unordered_set<std::uint64_t> seen_;
};

}  // namespace jostle
