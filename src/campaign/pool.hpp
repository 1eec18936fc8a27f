// Who runs a campaign's cases: jobs on this machine, or on the workers of a cluster.
#pragma once

#include "protocol/service.hpp"

namespace jostle {

using JobId = std::int64_t;

/// What an idle job is given.
struct Assignment {
  /// Comes first, for a job that takes up what others have done.
  std::optional<message::Restore> restore;
  message::RunShards work;
  JOSTLE_MESSAGE(Assignment, restore, work)
};

/// Hears what happens in a pool.
class PoolListener {
 public:
  virtual ~PoolListener() = default;
  /// The job is ready for work, and knows nothing of the run.
  virtual void on_joined(JobId job) = 0;
  /// Reports come in the order of the job's cases.
  virtual void on_report(JobId job, CaseReport report) = 0;
  /// The job will report no more of its cases. It may join again.
  virtual void on_left(JobId job) = 0;
  /// The patterns that the job has not had yet.
  virtual FindingPatterns news_for(JobId job) = 0;
};

class JobPool {
 public:
  virtual ~JobPool() = default;
  /// As `Job::build`.
  virtual Build build() = 0;
  /// As `Job::prepare`. Jobs join in the next `wait`.
  virtual message::Readiness prepare(const Json& support) = 0;
  /// Such as "2 jobs".
  virtual std::string describe() const = 0;
  /// How many cases to give the job next, where a local one would be given `usual`.
  virtual std::int64_t shard_size(JobId /*job*/, std::int64_t usual) const { return usual; }
  virtual void assign(JobId job, Assignment assignment) = 0;
  /// Waits a moment, and tells the listener what has happened. What takes more than `seconds_left` is lost.
  virtual void wait(PoolListener& listener, double seconds_left) = 0;
  virtual double cpu_seconds() const = 0;
};

/// The report for a case on which Jostle's own code failed. That is never a finding.
CaseReport internal_failure(std::int64_t index, const std::string& cause, Files saved_case);

}  // namespace jostle
