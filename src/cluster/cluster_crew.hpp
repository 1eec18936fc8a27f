#pragma once

#include "campaign/fault_matcher.hpp"
#include "campaign/local_crew.hpp"
#include "process/scratch.hpp"

namespace jostle {

inline constexpr const char* local_cluster = "local";

/// Stations on the workers of a Dask cluster, reached through python/jostle/cluster.py. They come and go with
/// the workers. The set-up is done here once, and they are sent what it learnt.
class ClusterCrew final : public Crew {
 public:
  /// At most `jobs` run at once. By default that is `usual_jobs` for a `local_cluster`, and else all that
  /// fit. Seats are numbered on from `cases_begun`, which keeps them apart from those of the run's earlier
  /// sittings.
  ClusterCrew(std::string address, Json options, std::optional<int> jobs, std::int64_t cases_begun,
              OnNote on_note);
  ClusterCrew(const ClusterCrew&) = delete;
  ClusterCrew& operator=(const ClusterCrew&) = delete;
  ~ClusterCrew() override;

  Json build() override { return build_; }
  Json prepare(const Json& support) override;
  bool keeps_order() const override { return keeps_order_; }
  std::string describe() const override;
  std::int64_t shard_size(Member member, std::int64_t usual) const override;
  void assign(Member member, Message request) override;
  void wait(Employer& employer, double seconds_left) override;
  double cpu_seconds() const override { return members_cpu_seconds_ + relay_cpu_seconds_; }

  /// For the summary: the most `jobs` at once, the `shards` and `rounds`, and what the coordinator spent
  /// on them. The `seconds_without_workers` go on from those in the figures of an `earlier` sitting.
  Json figures(const Json& earlier) const;

 private:
  struct Station {
    /// How much of `covered_` it has been sent.
    std::size_t covered_sent = 0;
    double cpu_seconds = 0;
    /// Of its current or last shards.
    std::int64_t cases_done = 0;
    /// What would have filled a round, going by those.
    std::int64_t fitting_size = 0;
  };

  double round_seconds() const;
  /// Until the workers that the cluster has are ready. The clock runs while it has none.
  void await_first_stations(Employer& employer);
  void start_round(Member member, Json patterns, std::vector<std::string> assignment);
  /// Acts on the relay's next message, if it comes within `wait_ms`.
  void hear(Employer& employer, int wait_ms);
  void hear_station(Employer& employer, const Json& envelope, const Message& reply);
  /// Jobs hear of each other's findings a round late, and may give one fault several ids meanwhile. This
  /// gives the report the first.
  void join_twins(CaseReport& report);
  void drop(Employer& employer, Member member);

  std::string address_;
  Json options_;
  OnNote on_note_;
  Scratch dask_files_;
  Child relay_;
  std::unique_ptr<LocalCrew> set_up_;
  Json build_;
  bool keeps_order_ = false;

  std::map<Member, Station> stations_;
  /// The relay's last word on how many `workers` there are, how many are `usable`, and how many stations it
  /// is `hiring`.
  Json status_;
  std::string last_refusal_;
  /// Each [signal, key] that a station has reported, in order and as a set.
  std::vector<std::pair<std::string, std::int64_t>> covered_;
  std::set<std::pair<std::string, std::int64_t>> is_covered_;
  FaultMatcher matcher_;
  /// Those that were reported, as {"id", "pattern"}, and the id that counts for each that a job has used.
  std::vector<Json> patterns_;
  FaultMatcher::Ids ids_;
  double seconds_left_ = 0;
  Stopwatch since_wait_;
  Stopwatch since_start_;
  /// Workers that have stopped answering count as none.
  double seconds_without_workers_ = 0;
  /// For how long there have been stations, and no word from any.
  double silent_seconds_ = 0;

  std::size_t most_stations_ = 0;
  std::int64_t shards_ = 0;
  std::int64_t rounds_ = 0;
  double members_cpu_seconds_ = 0;
  double relay_cpu_seconds_ = 0;
  /// Of this process and the relay. Nothing until the first stations have joined.
  std::optional<double> cpu_seconds_at_start_;
};

}  // namespace jostle
