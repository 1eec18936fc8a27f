#pragma once

#include "compiler/oracle/trial.hpp"
#include "protocol/fuzzer.hpp"

namespace jostle {

/// Tells what a case is the first in this job to reach. New pairs of rewrites and new features of operators
/// are no signals: beside code coverage, neither reaches more blocks or finds more.
class Novelty {
 public:
  /// `blocks` is null if the target's code is not watched. If it `steers`, new code makes a case a start for
  /// others.
  Novelty(const BlockMap* blocks, bool steers) : blocks_(blocks), steers_(steers) {}

  /// How to run a case so that `note` has what it needs.
  Mode mode(const Target& target) const {
    return {.fresh_byte = target.quick_byte(), .traces_blocks = blocks_ != nullptr};
  }
  /// Fills in the report's coverage and corpus entry.
  void note(const Trial& trial, const Outcome& outcome, CaseReport& report) const;

 private:
  const BlockMap* blocks_;
  bool steers_;
};

}  // namespace jostle
