// A station is the process on a Dask worker that keeps one job alive from round to round. It answers each
// request with one reply:
//
//   hire  {jostle, target, options, support} and the bundle. The reply is empty.
//   work  {seconds, patterns, covered}, and a `shards` request as a blob if it has none. The reply comes when
//   the
//         shards are done, a finding is made or the seconds are up. It has a blob for each report, and says
//         whether the station is still `busy`, or has `lost` its job.
//
// Every reply has the station's `cpu_seconds` and `notes`, and `refused` with the reason if it cannot serve.
#pragma once

namespace jostle {

/// Serves on standard input, which is a socket, until that closes or stays silent for minutes. The `seat` is
/// a number that no other station of the run has had.
void serve_as_station(int seat, int threads);

}  // namespace jostle
