#pragma once

#include "campaign/job.hpp"

namespace jostle {

/// Tells which findings are of one fault, when the jobs that made them could not hear of each other.
class FaultMatcher {
 public:
  using Ids = std::map<std::string, std::string>;

  explicit FaultMatcher(std::string fuzzer) : fuzzer_(std::move(fuzzer)) {}

  /// For each of the `others` that is one of the `known` faults, the id of that. Both list {"id", "pattern"}.
  Ids match(const std::vector<Json>& known, const std::vector<Json>& others);

 private:
  std::string fuzzer_;
  /// Only a job can read a compiler's patterns.
  std::optional<Job> job_;
};

}  // namespace jostle
