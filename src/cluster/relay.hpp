// What the coordinator and python/jostle/cluster.py say to each other. The relay knows a station by its rank,
// and passes on its frames without reading them.
#pragma once

#include "protocol/message.hpp"

namespace jostle::message {

/// The first message.
struct Connect {
  std::string address;
  int jobs = 0;
  /// For Dask's own files.
  fs::path folder;
  /// Jostle's, where a worker has no other.
  fs::path program;
  std::int64_t first_rank = 0;
  /// Whether one station takes all the threads of a worker.
  bool shares_threads = false;
  JOSTLE_MESSAGE(Connect, address, jobs, folder, program, first_rank, shares_threads)
};

/// Its blob is the first request of every station.
struct StartStations {
  JOSTLE_MESSAGE(StartStations)
};

/// Its blob is a request to the station, or from the relay the station's reply.
struct Envelope {
  std::int64_t rank = 0;
  std::string worker;
  JOSTLE_MESSAGE(Envelope, rank, worker)
};

struct StopStation {
  std::int64_t rank = 0;
  /// Whether its worker is to get no other.
  bool for_good = false;
  JOSTLE_MESSAGE(StopStation, rank, for_good)
};

struct Disconnect {
  JOSTLE_MESSAGE(Disconnect)
};

// From the relay.

struct StationLost {
  std::int64_t rank = 0;
  std::string worker;
  std::string why;
  JOSTLE_MESSAGE(StationLost, rank, worker, why)
};

struct ClusterStatus {
  int workers = 0;
  int usable = 0;
  /// The stations that have not answered yet.
  int starting = 0;
  JOSTLE_MESSAGE(ClusterStatus, workers, usable, starting)
};

struct RelayError {
  std::string text;
  JOSTLE_MESSAGE(RelayError, text)
};

}  // namespace jostle::message
