#pragma once

#include "campaign/front.hpp"
#include "campaign/local_pool.hpp"
#include "cluster/relay.hpp"
#include "cluster/station.hpp"
#include "process/scratch.hpp"

namespace jostle {

inline constexpr const char* local_cluster = "local";

/// Stations on the workers of a Dask cluster, reached through python/jostle/cluster.py. They come and go with
/// the workers. The set-up is done here once, and they are sent what it learnt.
class ClusterPool final : public JobPool {
 public:
  /// At most `jobs` run at once. By default that is `usual_jobs` for a `local_cluster`, and else all that
  /// fit. Ranks are numbered on from `cases_begun`, which keeps them apart from those of the run
  /// before a resume.
  ClusterPool(std::string address, Options options, std::optional<int> jobs, std::int64_t cases_begun,
              OnNote on_note);
  ClusterPool(const ClusterPool&) = delete;
  ClusterPool& operator=(const ClusterPool&) = delete;
  ~ClusterPool() override;

  Build build() override { return build_; }
  message::Readiness prepare(const Json& support) override;
  std::string describe() const override;
  std::int64_t shard_size(JobId job, std::int64_t usual) const override;
  void assign(JobId job, Assignment assignment) override;
  void wait(PoolListener& listener, double seconds_left) override;
  double cpu_seconds() const override { return stations_cpu_seconds_ + relay_cpu_seconds_; }

  /// The `seconds_without_workers` go on from the `earlier` ones, of before a resume.
  ClusterFigures figures(const ClusterFigures& earlier) const;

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
  void await_first_stations(PoolListener& listener);
  void start_round(JobId job, message::Round round);
  /// Acts on the relay's next message, if it comes within `wait_ms`.
  void hear(PoolListener& listener, int wait_ms);
  void hear_station(PoolListener& listener, const message::Envelope& envelope, message::StationReply reply);
  /// Jobs hear of each other's findings a round late, and may give one fault several ids meanwhile. This
  /// gives the report the first.
  void join_twins(CaseReport& report);
  void drop(PoolListener& listener, JobId job);

  std::string address_;
  Options options_;
  OnNote on_note_;
  Scratch dask_files_;
  Child relay_;
  std::unique_ptr<LocalPool> set_up_;
  Build build_;
  bool keeps_order_ = false;

  std::map<JobId, Station> stations_;
  /// The relay's last word. Nothing while it is not connected.
  std::optional<message::ClusterStatus> status_;
  std::string last_refusal_;
  /// Each [signal, key] that a station has reported, in order and as a set.
  std::vector<std::pair<std::string, std::int64_t>> covered_;
  std::set<std::pair<std::string, std::int64_t>> is_covered_;
  FaultMatcher match_;
  /// Those that were reported, and the id that counts for each that a job has used.
  FindingPatterns patterns_;
  Aliases ids_;
  double seconds_left_ = 0;
  Stopwatch since_wait_;
  Stopwatch since_start_;
  double seconds_without_workers_ = 0;
  /// For how long there have been stations, and no word from any.
  double silent_seconds_ = 0;

  std::size_t most_stations_ = 0;
  std::int64_t shards_ = 0;
  std::int64_t rounds_ = 0;
  double stations_cpu_seconds_ = 0;
  double relay_cpu_seconds_ = 0;
  /// Of this process and the relay. Nothing until the first stations have joined.
  std::optional<double> cpu_seconds_at_start_;
};

}  // namespace jostle
