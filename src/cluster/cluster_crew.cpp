#include "cluster/cluster_crew.hpp"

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

ClusterCrew::ClusterCrew(std::string address, Json options, std::optional<int> jobs, std::int64_t cases_begun,
                         OnNote on_note)
    : address_(std::move(address)),
      options_(std::move(options)),
      on_note_(std::move(on_note)),
      relay_(relay_command()),
      matcher_(fuzzer_of(options_)) {
  // An accepted finding keeps the id by which it is accepted.
  for (const Json& each : options_.value("accepted", Json::array())) {
    // A model's accepted accuracy has none.
    if (each.contains("id")) ids_[each.at("id")] = each.at("id");
  }
  relay_.send({{{"address", address_},
                {"jobs", address_ == local_cluster ? jobs.value_or(usual_jobs()) : jobs.value_or(INT32_MAX)},
                {"folder", dask_files_.path()},
                {"program", program_folder() / "jostle"},
                {"first_seat", cases_begun % 1'000'000'000},
                {"shares_threads", fuzzer_of(options_) == "model"}}});
  Json own = options_;
  own["notes-reads"] = true;
  set_up_ = std::make_unique<LocalCrew>(
      own, fuzzer_of(own) == "model" ? std::min(jobs.value_or(INT32_MAX), usual_jobs()) : 1, on_note_);
  build_ = set_up_->build();
}

ClusterCrew::~ClusterCrew() {
  // A local cluster ends with the relay's process group. On another, the relay must first dismiss the
  // stations.
  if (address_ == local_cluster || status_.is_null()) return;
  try {
    relay_.send({{{"close", true}}});
    for (const Stopwatch clock; clock.seconds() < 10;) {
      if (const std::optional<Reply> reply = relay_.poll(no_limits, 100);
          reply && std::holds_alternative<Death>(*reply))
        return;
    }
  } catch (const std::exception&) {
    // The stations end by themselves once they hear nothing more.
  }
}

Json ClusterCrew::prepare(const Json& support) {
  Json learnt = set_up_->prepare(support);
  keeps_order_ = set_up_->keeps_order();
  Message hire{{{"jostle", fmt::format("{} (build {})", jostle_version, jostle_build)},
                {"target", identity_of(build_)},
                {"options", options_},
                {"cache", fs::absolute(cache_folder())},
                {"support", learnt}}};
  if (address_ != local_cluster) {
    hire.header["options"].erase("llm-replies");
    std::vector<fs::path> read;
    for (const Json& path : set_up_->readiness().value("read", Json::array()))
      read.push_back(path_from_json(path));
    if (!pack_bundle(hire, read))
      on_note_(fmt::format("The run's files exceed {} GiB, so each worker must have them at the same paths.",
                           most_bundle_bytes >> 30));
  }
  members_cpu_seconds_ += set_up_->cpu_seconds();
  set_up_.reset();
  relay_.send({{{"hire", true}}, {to_frame(hire)}});
  return learnt;
}

std::string ClusterCrew::describe() const {
  return fmt::format("{} on {}", counted(std::ssize(stations_), "job"),
                     address_ == local_cluster ? "a local cluster" : one_line(address_));
}

double ClusterCrew::round_seconds() const {
  return std::max(shortest_round_seconds, static_cast<double>(stations_.size()) / most_rounds_per_second);
}

std::int64_t ClusterCrew::shard_size(Member member, std::int64_t usual) const {
  return std::max(usual, stations_.at(member).fitting_size);
}

void ClusterCrew::assign(Member member, Message request) {
  stations_.at(member).cases_done = 0;
  ++shards_;
  start_round(member, Json::array(), {to_frame(request)});
}

void ClusterCrew::start_round(Member member, Json patterns, std::vector<std::string> assignment) {
  const std::span covered =
      std::span(covered_).subspan(std::exchange(stations_.at(member).covered_sent, covered_.size()));
  // The last round ends in time for its reports to count.
  const double seconds =
      std::clamp(seconds_left_ - since_wait_.seconds() - 0.1, 0.05, 1.25 * round_seconds());
  const Message work{{{"seconds", seconds},
                      {"patterns", std::move(patterns)},
                      {"covered", Json::array_t(covered.begin(), covered.end())}},
                     std::move(assignment)};
  relay_.send({{{"to", member}}, {to_frame(work)}});
  ++rounds_;
}

void ClusterCrew::wait(Employer& employer, double seconds_left) {
  if (cpu_seconds_at_start_)
    (stations_.empty() ? seconds_without_workers_ : silent_seconds_) += since_wait_.seconds();
  seconds_left_ = seconds_left;
  since_wait_ = {};
  if (!cpu_seconds_at_start_) return await_first_stations(employer);
  // One at a time, so that a station that has finished gets its next shard at once.
  hear(employer, 20);
}

void ClusterCrew::await_first_stations(Employer& employer) {
  double deadline = 3 * since_start_.seconds() + most_straggling_seconds;
  while (status_.is_null() ||
         (status_.at("workers") > 0 && (stations_.empty() || status_.at("hiring") > 0))) {
    throw_if_interrupted();
    if (since_start_.seconds() > deadline) break;
    const bool had_none = stations_.empty();
    hear(employer, 50);
    if (had_none && !stations_.empty()) deadline = since_start_.seconds() + most_straggling_seconds;
  }
  since_wait_ = {};
  cpu_seconds_at_start_ = own_cpu_seconds() + relay_cpu_seconds_;
}

void ClusterCrew::hear(Employer& employer, int wait_ms) {
  const std::optional<Reply> reply = relay_.poll(no_limits, wait_ms);
  if (!reply) return;
  if (const auto* death = std::get_if<Death>(&*reply)) {
    status_ = nullptr;
    const std::vector<std::string> lines = split(death->output, "\n");
    throw SystemError("the Dask client {}{}", death->summary, lines.empty() ? "" : ": " + lines.back());
  }
  const auto& [header, blobs] = std::get<Message>(*reply);
  relay_cpu_seconds_ = header.at("cpu_seconds");
  if (header.contains("error")) {
    const std::string error =
        fmt::format("--cluster {}: {}", address_, header.at("error").get<std::string>());
    if (status_.is_null()) throw InputError("{}", error);
    throw SystemError("{}", error);
  }
  if (header.contains("from")) return hear_station(employer, header, from_frame(blobs.at(0)));
  if (header.contains("left")) {
    last_refusal_ =
        fmt::format("{}: {}", header.at("worker").get<std::string>(), header.at("why").get<std::string>());
    on_note_("Lost a job on " + last_refusal_);
    return drop(employer, header.at("left"));
  }
  status_ = header;
  if (status_.at("workers") == 0) {
    on_note_("Waiting for the cluster to have workers");
  } else if (status_.at("usable") == 0) {
    const std::string error = fmt::format("--cluster {}: no worker can be used; {}", address_, last_refusal_);
    if (most_stations_ > 0) throw SystemError("{}", error);
    throw InputError("{}", error);
  }
}

void ClusterCrew::hear_station(Employer& employer, const Json& envelope, const Message& reply) {
  const Member member = envelope.at("from");
  const Json& header = reply.header;
  for (const Json& note : header.at("notes")) on_note_(note);
  if (header.contains("refused")) {
    last_refusal_ = fmt::format("{}: {}", envelope.at("worker").get<std::string>(),
                                header.at("refused").get<std::string>());
    on_note_("Refusing the worker " + last_refusal_);
    relay_.send({{{"dismiss", member}, {"for_good", true}}});
    return drop(employer, member);
  }
  seconds_without_workers_ +=
      std::max(std::exchange(silent_seconds_, 0) - most_silent_rounds * round_seconds(), 0.0);
  const bool is_new = !stations_.contains(member);
  Station& station = stations_[member];
  const double cpu_seconds = header.at("cpu_seconds");
  members_cpu_seconds_ += cpu_seconds - std::exchange(station.cpu_seconds, cpu_seconds);
  most_stations_ = std::max(most_stations_, stations_.size());
  if (is_new) return employer.on_joined(member);

  for (const std::string& frame : reply.blobs) {
    CaseReport report = to_case_report(from_frame(frame));
    for (const auto& [signal, keys] : report.coverage) {
      for (const std::int64_t key : keys) {
        if (is_covered_.emplace(signal, key).second) covered_.emplace_back(signal, key);
      }
    }
    station.cases_done += report.cases;
    if (!keeps_order_ && !report.matched.empty()) join_twins(report);
    employer.on_report(member, std::move(report));
  }
  if (header.at("lost")) {
    last_refusal_ = fmt::format("{}: its jobs keep failing", envelope.at("worker").get<std::string>());
    relay_.send({{{"dismiss", member}, {"for_good", false}}});
    drop(employer, member);
  } else if (header.at("busy")) {
    start_round(member, employer.news_for(member), {});
  } else {
    // A few quick cases say little about the next thousand, and a few deferred ones nothing.
    const auto done = static_cast<double>(station.cases_done);
    // By the station's clock: ours counts time in the queue, which smaller shards would only lengthen.
    const double rounds = header.at("shard_seconds").get<double>() / round_seconds();
    const std::int64_t size = std::llround(std::min(done / rounds, 4 * done));
    station.fitting_size = rounds < 1 ? std::max(size, station.fitting_size) : size;
  }
}

void ClusterCrew::join_twins(CaseReport& report) {
  const std::string own = report.matched;
  if (report.finding && !ids_.contains(own))
    ids_.merge(
        matcher_.match(patterns_, std::vector<Json>(1, Json{{"id", own}, {"pattern", report.pattern}})));
  report.matched = ids_.emplace(own, own).first->second;
  if (report.matched != own) report.finding.reset();
  if (!report.pattern.is_null()) patterns_.push_back({{"id", report.matched}, {"pattern", report.pattern}});
}

void ClusterCrew::drop(Employer& employer, Member member) {
  if (stations_.erase(member) > 0) employer.on_left(member);
}

Json ClusterCrew::figures(const Json& earlier) const {
  const double idle = earlier.is_object() ? earlier.value("seconds_without_workers", 0.0) : 0;
  const double stuck = silent_seconds_ > most_silent_rounds * round_seconds() ? silent_seconds_ : 0;
  const double spent = own_cpu_seconds() + relay_cpu_seconds_;
  return {{"jobs", most_stations_},
          {"shards", shards_},
          {"rounds", rounds_},
          {"seconds_without_workers", idle + seconds_without_workers_ + stuck},
          {"coordinator_cpu_seconds", spent - cpu_seconds_at_start_.value_or(spent)}};
}

}  // namespace jostle
