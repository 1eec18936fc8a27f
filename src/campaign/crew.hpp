// Who runs a campaign's cases: jobs on this machine, or on the workers of a cluster.
#pragma once

#include "campaign/fuzzer.hpp"

namespace jostle {

using Member = std::int64_t;
using OnNote = std::function<void(const std::string&)>;

/// Whom a crew works for.
class Employer {
 public:
  virtual ~Employer() = default;

  /// The member is ready for work, and knows nothing of the run.
  virtual void on_joined(Member member) = 0;
  /// Reports come in the order of the member's cases.
  virtual void on_report(Member member, CaseReport report) = 0;
  /// The member will report no more of its cases. It may join again.
  virtual void on_left(Member member) = 0;
  /// The patterns that the member has not had yet.
  virtual Json news_for(Member member) = 0;
};

class Crew {
 public:
  virtual ~Crew() = default;

  /// As `Job::build`.
  virtual Json build() = 0;
  /// As `Job::prepare`. Members join in the next `wait`.
  virtual Json prepare(const Json& support) = 0;
  /// Whether new failures are to be looked into in the order of their cases.
  virtual bool keeps_order() const = 0;
  /// Such as "2 jobs".
  virtual std::string describe() const = 0;

  /// How many cases to give the member next, where one job would be given `usual`.
  virtual std::int64_t shard_size(Member /*member*/, std::int64_t usual) const { return usual; }
  /// Sends an idle member a `shards` request. If that holds a `restore` request, the member gets it first.
  virtual void assign(Member member, Message request) = 0;
  /// Waits a moment, and tells the employer what has happened. What takes more than `seconds_left` is lost.
  virtual void wait(Employer& employer, double seconds_left) = 0;
  virtual double cpu_seconds() const = 0;
};

/// The report for a case on which Jostle's own code failed. That is never a finding.
CaseReport internal_failure(std::int64_t index, const std::string& cause, Files saved_case);

}  // namespace jostle
