#include "campaign/local_pool.hpp"

#include <poll.h>

#include "campaign/front.hpp"
#include "protocol/common_options.hpp"

namespace jostle {
namespace {

/// Jobs that die this often in a row are not dying of their cases.
constexpr int most_deaths_in_a_row = 20;

}  // namespace

CaseReport internal_failure(std::int64_t index, const std::string& cause, Files saved_case) {
  saved_case["failure.txt"] = fmt::format("case {}: {}\n", index, cause);
  return {.skipped = "internal", .saved_case = std::move(saved_case), .index = index};
}

LocalPool::LocalPool(Options options, int jobs, const OnNote& on_note) : jobs_(jobs) {
  options.set(option::runs_cases, true).set(option::job_count, jobs);
  const bool is_threaded = front_of(options).traits.is_threaded;
  if (is_threaded) options.set(option::threads, jobs);
  for (int i = 0; i < (is_threaded ? 1 : jobs); ++i)
    slots_.push_back({Job(options.set(option::job_index, i), on_note)});
}

message::Readiness LocalPool::prepare(const Json& support) {
  message::Readiness readiness{support};
  for (Slot& slot : slots_) readiness = slot.job.prepare(readiness.support);
  return readiness;
}

void LocalPool::assign(JobId job, Assignment assignment) {
  Slot& slot = slots_.at(job);
  try {
    if (assignment.restore) slot.job.ask(std::move(*assignment.restore));
  } catch (const JobDied& death) {
    if (!death.was_killed) throw SystemError("a job could not take up the run: {}", death.what());
    slot.is_lost = true;
    return;
  }
  slot.shards = assignment.work.shards;
  slot.job.send(pack(std::move(assignment.work)));
}

void LocalPool::wait(PoolListener& listener, double /*seconds_left*/) {
  std::vector<pollfd> readable;
  readable.reserve(slots_.size());
  for (const Slot& slot : slots_)
    readable.push_back({.fd = slot.shards.empty() ? -1 : slot.job.descriptor(), .events = POLLIN});
  if (slots_.front().has_joined) poll(readable.data(), readable.size(), 20);
  for (JobId job = 0; job < std::ssize(slots_); ++job) {
    Slot& slot = slots_[job];
    collect(job, listener);
    if (std::exchange(slot.is_lost, false)) {
      slot.shards.clear();
      slot.deposited.clear();
      slot.has_joined = false;
      listener.on_left(job);
    }
    if (!std::exchange(slot.has_joined, true)) listener.on_joined(job);
  }
}

void LocalPool::collect(JobId job, PoolListener& listener) {
  Slot& slot = slots_[job];
  try {
    while (!slot.shards.empty()) {
      std::optional<Message> reply = slot.job.poll(0);
      if (!reply) return;
      if (holds<message::WantPatterns>(*reply)) {
        slot.job.send(pack(message::NewPatterns{listener.news_for(job)}));
        continue;
      }
      if (holds<message::Deposit>(*reply)) {
        slot.deposited = unpack<message::Deposit>(std::move(*reply)).files;
        continue;
      }
      slot.deposited.clear();
      deaths_in_a_row_ = 0;
      auto report = unpack<CaseReport>(std::move(*reply));
      take_cases(slot.shards, report.is_last ? INT64_MAX : report.cases);
      listener.on_report(job, std::move(report));
    }
  } catch (const JobDied& death) {
    if (++deaths_in_a_row_ > most_deaths_in_a_row) throw SystemError("jobs keep failing: {}", death.what());
    if (!death.was_killed) listener.on_report(job, report_fatal_case(slot, death.what()));
    slot.is_lost = true;
  }
}

CaseReport LocalPool::report_fatal_case(Slot& slot, const std::string& cause) {
  const std::int64_t index = slot.shards.front().next;
  if (!slot.deposited.empty()) return internal_failure(index, cause, slot.deposited);
  Files again;
  try {
    again = slot.job.ask(message::MakeCase{index}).files;
  } catch (const JobDied&) {
    // Generating it is what fails, so only the note is left.
  }
  return internal_failure(
      index, cause + "\nThe case was generated again. With feedback on, it may not be the same one.", again);
}

double LocalPool::cpu_seconds() const {
  double seconds = 0;
  for (const Slot& slot : slots_) seconds += slot.job.cpu_seconds();
  return seconds;
}

}  // namespace jostle
