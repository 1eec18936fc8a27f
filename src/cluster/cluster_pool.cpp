#include "cluster/cluster_pool.hpp"

#include <cmath>

#include "base/layout.hpp"
#include "cluster/bundle.hpp"
#include "process/interrupt.hpp"
#include "process/resources.hpp"

namespace jostle {
namespace {

constexpr Limits no_limits{.seconds = INFINITY, .memory_mb = INFINITY};
/// A round is long enough that the way there and back hardly counts. In a large cluster it grows, so that the
/// coordinator hears of no more rounds than it can bear.
constexpr double shortest_round_seconds = 2;
constexpr double most_rounds_per_second = 25;
/// A station answers at the end of each round, however slow its cases. If none has for this many, they are
/// stuck.
constexpr double most_silent_rounds = 2;
/// The clock does not wait longer for the other workers once one is ready, or for the first beyond twice the
/// time that the set-up took here.
constexpr double most_straggling_seconds = 60;

std::vector<std::string> relay_command() {
  std::vector<std::string> command = python_command(bundled_python(), "cluster");
  // Dask starts its local workers with `python -c`, which would import modules from the current folder.
  command.insert(command.begin() + 1, "-P");
  return command;
}

}  // namespace

ClusterPool::ClusterPool(std::string address, Options options, std::optional<int> jobs,
                         std::int64_t cases_begun, OnNote on_note)
    : address_(std::move(address)),
      options_(std::move(options)),
      on_note_(std::move(on_note)),
      relay_(relay_command()),
      match_(front_of(options_).make_matcher()) {
  // An accepted finding keeps the id by which it is accepted.
  for (const FindingPattern& each : options_[option::accepted]) ids_[each.id] = each.id;
  const bool is_threaded = front_of(options_).traits.is_threaded;
  const int most = jobs.value_or(address_ == local_cluster ? usual_jobs() : INT32_MAX);
  relay_.send(pack(message::Connect{address_, most, dask_files_.path(), program_folder() / "jostle",
                                    cases_begun % 1'000'000'000, is_threaded}));
  set_up_ = std::make_unique<LocalPool>(Options(options_).set(option::notes_reads, true),
                                        is_threaded ? std::min(most, usual_jobs()) : 1, on_note_);
  build_ = set_up_->build();
}

ClusterPool::~ClusterPool() {
  // A local cluster ends with the relay's process group. On another, the relay must first stop the
  // stations.
  if (address_ == local_cluster || !status_) return;
  try {
    relay_.send(pack(message::Disconnect()));
    for (const Stopwatch clock; clock.seconds() < 10;) {
      if (const std::optional<Reply> reply = relay_.poll(no_limits, 100);
          reply && std::holds_alternative<Death>(*reply))
        return;
    }
  } catch (const std::exception&) {
    // The stations end by themselves once they hear nothing more.
  }
}

message::Readiness ClusterPool::prepare(const Json& support) {
  message::Readiness readiness = set_up_->prepare(support);
  keeps_order_ = readiness.keeps_order;
  message::StartStation start{jostle_identity(), build_.identity(), options_, readiness.support,
                              fs::absolute(cache_folder())};
  if (address_ != local_cluster && !pack_bundle(start, readiness.files_read))
    on_note_(fmt::format("The run's files exceed {} GiB, so each worker must have them at the same paths.",
                         most_bundle_bytes >> 30));
  stations_cpu_seconds_ += set_up_->cpu_seconds();
  set_up_.reset();
  relay_.send({pack(message::StartStations()).header, {to_frame(pack(std::move(start)))}});
  return readiness;
}

std::string ClusterPool::describe() const {
  return fmt::format("{} on {}", counted(std::ssize(stations_), "job"),
                     address_ == local_cluster ? "a local cluster" : one_line(address_));
}

double ClusterPool::round_seconds() const {
  return std::max(shortest_round_seconds, static_cast<double>(stations_.size()) / most_rounds_per_second);
}

std::int64_t ClusterPool::shard_size(JobId job, std::int64_t usual) const {
  return std::max(usual, stations_.at(job).fitting_size);
}

void ClusterPool::assign(JobId job, Assignment assignment) {
  stations_.at(job).cases_done = 0;
  ++shards_;
  start_round(job, {.assignment = std::move(assignment)});
}

void ClusterPool::start_round(JobId job, message::Round round) {
  const std::span covered =
      std::span(covered_).subspan(std::exchange(stations_.at(job).covered_sent, covered_.size()));
  round.covered.assign(covered.begin(), covered.end());
  // The last round ends in time for its reports to count.
  round.seconds = std::clamp(seconds_left_ - since_wait_.seconds() - 0.1, 0.05, 1.25 * round_seconds());
  relay_.send({pack(message::Envelope{job}).header, {to_frame(pack(std::move(round)))}});
  ++rounds_;
}

void ClusterPool::wait(PoolListener& listener, double seconds_left) {
  if (cpu_seconds_at_start_)
    (stations_.empty() ? seconds_without_workers_ : silent_seconds_) += since_wait_.seconds();
  seconds_left_ = seconds_left;
  since_wait_ = {};
  if (!cpu_seconds_at_start_) return await_first_stations(listener);
  // One at a time, so that a station that has finished gets its next shard at once.
  hear(listener, 20);
}

void ClusterPool::await_first_stations(PoolListener& listener) {
  double deadline = 3 * since_start_.seconds() + most_straggling_seconds;
  while (!status_ || (status_->workers > 0 && (stations_.empty() || status_->starting > 0))) {
    throw_if_interrupted();
    if (since_start_.seconds() > deadline) break;
    const bool had_none = stations_.empty();
    hear(listener, 50);
    if (had_none && !stations_.empty()) deadline = since_start_.seconds() + most_straggling_seconds;
  }
  since_wait_ = {};
  cpu_seconds_at_start_ = own_cpu_seconds() + relay_cpu_seconds_;
}

void ClusterPool::hear(PoolListener& listener, int wait_ms) {
  const std::optional<Reply> reply = relay_.poll(no_limits, wait_ms);
  if (!reply) return;
  if (const auto* death = std::get_if<Death>(&*reply)) {
    status_.reset();
    const std::vector<std::string> lines = split(death->output, "\n");
    throw SystemError("the Dask client {}{}", death->summary, lines.empty() ? "" : ": " + lines.back());
  }
  const auto& sent = std::get<Message>(*reply);
  relay_cpu_seconds_ = sent.header.at("cpu_seconds");
  if (holds<message::RelayError>(sent)) {
    const std::string error =
        fmt::format("--cluster {}: {}", address_, unpack<message::RelayError>(sent).text);
    if (!status_) throw InputError("{}", error);
    throw SystemError("{}", error);
  }
  if (holds<message::Envelope>(sent))
    return hear_station(listener, sent.header, unpack<message::StationReply>(from_frame(sent.blobs.at(0))));
  if (holds<message::StationLost>(sent)) {
    const auto [job, worker, why] = unpack<message::StationLost>(sent);
    last_refusal_ = fmt::format("{}: {}", worker, why);
    on_note_("Lost a job on " + last_refusal_);
    return drop(listener, job);
  }
  const auto& status = status_.emplace(unpack<message::ClusterStatus>(sent));
  if (status.workers == 0) {
    on_note_("Waiting for the cluster to have workers");
  } else if (status.usable == 0) {
    const std::string error = fmt::format("--cluster {}: no worker can be used; {}", address_, last_refusal_);
    if (most_stations_ > 0) throw SystemError("{}", error);
    throw InputError("{}", error);
  }
}

void ClusterPool::hear_station(PoolListener& listener, const message::Envelope& envelope,
                               message::StationReply reply) {
  const JobId job = envelope.rank;
  std::ranges::for_each(reply.notes, on_note_);
  if (!reply.refused.empty()) {
    last_refusal_ = fmt::format("{}: {}", envelope.worker, reply.refused);
    on_note_("Refusing the worker " + last_refusal_);
    relay_.send(pack(message::StopStation{job, true}));
    return drop(listener, job);
  }
  seconds_without_workers_ +=
      std::max(std::exchange(silent_seconds_, 0) - most_silent_rounds * round_seconds(), 0.0);
  const bool is_new = !stations_.contains(job);
  Station& station = stations_[job];
  stations_cpu_seconds_ += reply.cpu_seconds - std::exchange(station.cpu_seconds, reply.cpu_seconds);
  most_stations_ = std::max(most_stations_, stations_.size());
  if (is_new) return listener.on_joined(job);

  for (CaseReport& report : reply.reports) {
    for (const auto& [signal, keys] : report.coverage) {
      for (const std::int64_t key : keys) {
        if (is_covered_.emplace(signal, key).second) covered_.emplace_back(signal, key);
      }
    }
    station.cases_done += report.cases;
    if (!keeps_order_ && !report.matched.empty()) join_twins(report);
    listener.on_report(job, std::move(report));
  }
  if (reply.lost) {
    last_refusal_ = fmt::format("{}: its jobs keep failing", envelope.worker);
    relay_.send(pack(message::StopStation{job, false}));
    drop(listener, job);
  } else if (reply.busy) {
    start_round(job, {.patterns = listener.news_for(job)});
  } else {
    // A few quick cases say little about the next thousand, and a few deferred ones nothing.
    const auto done = static_cast<double>(station.cases_done);
    // By the station's clock: ours counts time in the queue, which smaller shards would only lengthen.
    const double rounds = reply.shard_seconds / round_seconds();
    const std::int64_t size = std::llround(std::min(done / rounds, 4 * done));
    station.fitting_size = rounds < 1 ? std::max(size, station.fitting_size) : size;
  }
}

void ClusterPool::join_twins(CaseReport& report) {
  const std::string own = report.matched;
  if (report.finding && !ids_.contains(own)) ids_.merge(match_(patterns_, {{own, report.pattern}}));
  report.matched = ids_.emplace(own, own).first->second;
  if (report.matched != own) report.finding.reset();
  if (!report.pattern.is_null()) patterns_.push_back({report.matched, report.pattern});
}

void ClusterPool::drop(PoolListener& listener, JobId job) {
  if (stations_.erase(job) > 0) listener.on_left(job);
}

ClusterFigures ClusterPool::figures(const ClusterFigures& earlier) const {
  const double stuck = silent_seconds_ > most_silent_rounds * round_seconds() ? silent_seconds_ : 0;
  const double spent = own_cpu_seconds() + relay_cpu_seconds_;
  return {static_cast<std::int64_t>(most_stations_), shards_, rounds_,
          earlier.seconds_without_workers + seconds_without_workers_ + stuck,
          spent - cpu_seconds_at_start_.value_or(spent)};
}

}  // namespace jostle
