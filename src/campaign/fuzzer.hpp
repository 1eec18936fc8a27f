#pragma once

#include "campaign/finding.hpp"
#include "process/channel.hpp"

namespace jostle {

/// What came of one case.
struct CaseReport {
  /// Why it was not judged, or empty if it was.
  std::string skipped;
  /// The id of the finding that it shows, if any.
  std::string matched;
  /// A way to recognise that finding, for `Fuzzer::learn` in every job. Null if nothing was learnt.
  Json pattern;
  /// Set if the job had not heard of the finding.
  std::optional<Finding> finding;
  /// A skipped case that is worth keeping, in a folder named after the reason.
  Files saved_case;
};

Message to_message(const CaseReport& report);
CaseReport to_case_report(const Message& message);

/// Has `Fuzzer::learn` called at once for what other jobs have found since the shard began.
using CatchUp = std::function<void()>;

/// What a kind of fuzzing gives a campaign. It lives in a job.
class Fuzzer {
 public:
  virtual ~Fuzzer() = default;

  /// Hears of a finding of the run, through a `CaseReport::pattern`.
  virtual void learn(const std::string& id, const Json& pattern) = 0;
  virtual CaseReport run_case(std::int64_t index, const CatchUp& catch_up) = 0;
  /// The case as a folder, without running it.
  virtual Files case_at(std::int64_t index) const = 0;
};

/// Answers the requests `case` and `shard`. A shard gets one reply for each case, and this returns the last.
Message serve_fuzzer_request(Fuzzer& fuzzer, const Json& request, Channel& main);

}  // namespace jostle
