#pragma once

#include "protocol/service.hpp"

namespace jostle {

/// A job's line to the main process during a case.
class Supervisor {
 public:
  virtual ~Supervisor() = default;
  /// Has `Fuzzer::learn` called at once for what other jobs have found since the shard began.
  virtual void catch_up() = 0;
  /// Leaves the case with the main process, which saves it if the job dies before reporting.
  virtual void deposit(const Files& files) = 0;
  /// Whether every earlier case has been settled, and the job has heard what they showed. A fuzzer whose
  /// findings must not depend on the number of jobs leaves new failures to a job that leads.
  virtual bool leads() const = 0;
};

/// What a kind of fuzzing gives a campaign. It lives in a job.
class Fuzzer {
 public:
  virtual ~Fuzzer() = default;
  /// Hears of a finding of the run, through a `CaseReport::pattern`.
  virtual void learn(const std::string& id, const Json& pattern) = 0;
  /// Hears of a case in the run's corpus. That happens only between shards.
  virtual void adopt(const Files& /*files*/, const Json& /*note*/) {}
  /// Takes up a run that another job began, from its `measures` and its `journal`.
  virtual void restore(const Json& /*measures*/, const Json& /*journal*/) {}
  /// Runs the case `index`, and perhaps more of those before `end`.
  virtual CaseReport run_cases(std::int64_t index, std::int64_t end, Supervisor& supervisor) = 0;
  /// The case as a folder, without running it. Empty if it depends on those before it.
  virtual Files case_at(std::int64_t /*index*/) { return {}; }
};

/// Has the fuzzer answer `MakeCase`, `Restore` and `RunShards` from now on.
void serve_fuzzer(Service& service, Fuzzer& fuzzer);

}  // namespace jostle
