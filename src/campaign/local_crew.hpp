#pragma once

#include "campaign/crew.hpp"
#include "campaign/job.hpp"
#include "campaign/shard.hpp"

namespace jostle {

/// Jobs that are children of this process. One that dies is started again.
class LocalCrew final : public Crew {
 public:
  LocalCrew(Json options, int jobs, const OnNote& on_note);

  Json build() override { return slots_.front().job.build(); }
  Json prepare(const Json& support) override;
  bool keeps_order() const override { return readiness().value("keeps_order", false); }
  std::string describe() const override { return counted(jobs_, "job"); }
  void assign(Member member, Message request) override;
  void wait(Employer& employer, double seconds_left) override;
  double cpu_seconds() const override;

  const Json& readiness() const { return slots_.front().job.readiness(); }

 private:
  struct Slot {
    Job job;
    Shards shards;
    /// The case that the job is working on, if it has left it here.
    Files deposited;
    bool has_joined = false;
    /// Whether it has died, and the employer is yet to hear of that.
    bool is_lost = false;
  };

  void collect(Member member, Employer& employer);
  CaseReport report_fatal_case(Slot& slot, const std::string& cause);

  int jobs_;
  std::deque<Slot> slots_;
  int deaths_in_a_row_ = 0;
};

}  // namespace jostle
