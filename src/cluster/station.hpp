// A station is the process on a Dask worker that keeps one job alive from round to round. It answers each
// request with a `StationReply`.
#pragma once

#include "campaign/pool.hpp"

namespace jostle {

namespace message {

/// The first request.
struct StartStation {
  /// The station refuses unless its own build, and its target's identity, are these.
  std::string jostle;
  std::string target;
  Options options;
  Json support;
  /// The coordinator's.
  std::string cache;
  /// The bundle, by absolute path, and the paths in the options that it has.
  Files files;
  std::set<fs::path> named;
  JOSTLE_MESSAGE(StartStation, jostle, target, options, support, cache, named)
};

/// The reply comes when the shards are done, a finding is made or the seconds are up.
struct Round {
  double seconds = 0;
  FindingPatterns patterns;
  /// Each signal and key that the run has reached since the last round.
  std::vector<std::pair<std::string, std::int64_t>> covered;
  /// Unless the station is still busy with the last.
  std::optional<Assignment> assignment;
  JOSTLE_MESSAGE(Round, seconds, patterns, covered, assignment)

  void for_each_folder(const auto& visit) {
    if (assignment) assignment->work.for_each_folder(visit);
  }
};

struct StationReply {
  Names notes;
  double cpu_seconds = 0;
  /// Why it cannot serve, if it cannot.
  std::string refused;
  std::vector<CaseReport> reports;
  /// Whether it has cases left, and whether it has lost its job.
  bool busy = false;
  bool lost = false;
  /// Since its last assignment.
  double shard_seconds = 0;
  JOSTLE_MESSAGE(StationReply, notes, cpu_seconds, refused, reports, busy, lost, shard_seconds)

  void for_each_folder(const auto& visit) {
    for (CaseReport& report : reports) report.for_each_folder(visit);
  }
};

}  // namespace message

/// Such as "0.1.0 (build 0123456789ab)".
std::string jostle_identity();

/// Serves on standard input, which is a socket, until that closes or stays silent for minutes. The `rank` is
/// a number that no other station of the run has had.
void serve_as_station(int rank, int threads);

}  // namespace jostle
