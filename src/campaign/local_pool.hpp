#pragma once

#include "campaign/pool.hpp"
#include "protocol/job.hpp"
#include "protocol/shard.hpp"

namespace jostle {

/// Jobs that are children of this process. One that dies is started again.
class LocalPool final : public JobPool {
 public:
  LocalPool(Options options, int jobs, const OnNote& on_note);

  Build build() override { return slots_.front().job.build(); }
  message::Readiness prepare(const Json& support) override;
  std::string describe() const override { return counted(jobs_, "job"); }
  void assign(JobId job, Assignment assignment) override;
  void wait(PoolListener& listener, double seconds_left) override;
  double cpu_seconds() const override;

 private:
  struct Slot {
    Job job;
    Shards shards;
    /// The case that the job is working on, if it has left it here.
    Files deposited;
    bool has_joined = false;
    /// Whether it has died, and the listener is yet to hear of that.
    bool is_lost = false;
  };

  void collect(JobId job, PoolListener& listener);
  CaseReport report_fatal_case(Slot& slot, const std::string& cause);

  int jobs_;
  std::deque<Slot> slots_;
  int deaths_in_a_row_ = 0;
};

}  // namespace jostle
