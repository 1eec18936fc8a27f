#include "campaign/local_crew.hpp"

#include <poll.h>

namespace jostle {
namespace {

/// Jobs that die this often in a row are not dying of their cases.
constexpr int most_deaths_in_a_row = 20;

}  // namespace

CaseReport internal_failure(std::int64_t index, const std::string& cause, Files saved_case) {
  saved_case["failure.txt"] = fmt::format("case {}: {}\n", index, cause);
  return {.skipped = "internal", .saved_case = std::move(saved_case), .index = index};
}

LocalCrew::LocalCrew(Json options, int jobs, const OnNote& on_note) : jobs_(jobs) {
  options["runs-cases"] = true;
  // The mutants of a model share one corpus and one coverage state, so one job runs them on threads.
  const bool threaded = fuzzer_of(options) == "model";
  if (threaded) options["threads"] = jobs;
  for (int i = 0; i < (threaded ? 1 : jobs); ++i) {
    options["job"] = {{"index", i}, {"count", jobs}};
    slots_.push_back({Job(options)});
    slots_.back().job.on_note = on_note;
  }
}

Json LocalCrew::prepare(const Json& support) {
  Json learnt = support;
  for (Slot& slot : slots_) learnt = slot.job.prepare(learnt);
  return learnt;
}

void LocalCrew::assign(Member member, Message request) {
  Slot& slot = slots_.at(member);
  try {
    if (request.header.contains("restore")) slot.job.ask(request.header.at("restore"));
  } catch (const JobDied& death) {
    if (!was_killed(death)) throw SystemError("a job could not take up the run: {}", death.what());
    slot.is_lost = true;
    return;
  }
  request.header.erase("restore");
  request.header.at("shards").get_to(slot.shards);
  slot.job.send(request);
}

void LocalCrew::wait(Employer& employer, double /*seconds_left*/) {
  std::vector<pollfd> readable;
  readable.reserve(slots_.size());
  for (const Slot& slot : slots_)
    readable.push_back({.fd = slot.shards.empty() ? -1 : slot.job.descriptor(), .events = POLLIN});
  if (slots_.front().has_joined) poll(readable.data(), readable.size(), 20);
  for (Member member = 0; member < std::ssize(slots_); ++member) {
    Slot& slot = slots_[member];
    collect(member, employer);
    if (std::exchange(slot.is_lost, false)) {
      slot.shards.clear();
      slot.deposited.clear();
      slot.has_joined = false;
      employer.on_left(member);
    }
    if (!std::exchange(slot.has_joined, true)) employer.on_joined(member);
  }
}

void LocalCrew::collect(Member member, Employer& employer) {
  Slot& slot = slots_[member];
  try {
    while (!slot.shards.empty()) {
      const std::optional<Message> reply = slot.job.poll(0);
      if (!reply) return;
      if (reply->header.contains("wants_patterns")) {
        slot.job.send({{{"patterns", employer.news_for(member)}}});
        continue;
      }
      slot.deposited = reply->header.contains("deposit") ? attached_files(*reply) : Files();
      if (!slot.deposited.empty()) continue;
      deaths_in_a_row_ = 0;
      CaseReport report = to_case_report(*reply);
      take_cases(slot.shards, report.is_last ? INT64_MAX : report.cases);
      employer.on_report(member, std::move(report));
    }
  } catch (const JobDied& death) {
    if (++deaths_in_a_row_ > most_deaths_in_a_row) throw SystemError("jobs keep failing: {}", death.what());
    if (!was_killed(death)) employer.on_report(member, report_fatal_case(slot, death.what()));
    slot.is_lost = true;
  }
}

CaseReport LocalCrew::report_fatal_case(Slot& slot, const std::string& cause) {
  const std::int64_t index = slot.shards.front().next;
  if (!slot.deposited.empty()) return internal_failure(index, cause, slot.deposited);
  Files again;
  try {
    again = attached_files(slot.job.ask({{"action", "case"}, {"index", index}}));
  } catch (const JobDied&) {
    // Generating it is what fails, so only the note is left.
  }
  return internal_failure(
      index, cause + "\nThe case was generated again. With feedback on, it may not be the same one.", again);
}

double LocalCrew::cpu_seconds() const {
  double seconds = 0;
  for (const Slot& slot : slots_) seconds += slot.job.cpu_seconds();
  return seconds;
}

}  // namespace jostle
