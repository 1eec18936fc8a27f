// Everything that parses or evaluates a model happens in a job, so that a crash there is only that job's.
#pragma once

#include "base/errors.hpp"
#include "process/child.hpp"
#include "protocol/service.hpp"

namespace jostle {

/// A job died or passed its limits while answering. The message says how.
struct JobDied : std::runtime_error {
  JobDied(const std::string& how, bool killed) : std::runtime_error(how), was_killed(killed) {}

  /// Whether something outside Jostle ended the job, so that its case is not to blame.
  bool was_killed;
};

/// The error for a user's file that killed a job.
InputError fatal_file(const fs::path& path, const JobDied& death);

/// A job holds the reference's float64 copy of every value, and may be reducing a hang.
inline constexpr Limits job_limits{.seconds = 6 * 3600, .memory_mb = 8192};

/// The main process's end of the conversation. A job that has died is started again by the next request.
class Job {
 public:
  /// Starts the job.
  explicit Job(Options options, OnNote on_note = [](const std::string&) {});

  /// What the job tests. Throws what the job met in set-up.
  const Build& build();
  /// As `message::Prepare`. A job that is started again is prepared in the same way.
  const message::Readiness& prepare(const Json& support = {});

  /// Throws the InputError or SystemError that the job met, or JobDied.
  template <class Request>
  Request::Reply ask(Request request) {
    send(pack(std::move(request)));
    return unpack<typename Request::Reply>(await());
  }

  /// The same for a request about a user's file, which is blamed if the job dies.
  template <class Request>
  Request::Reply ask_about_file(const Request& request) try {
    return ask(request);
  } catch (const JobDied& death) {
    throw fatal_file(request.path, death);
  }

  /// For a request that has several replies.
  void send(const Message& request);
  /// The next reply. Throws like `ask`.
  Message await();
  /// The next reply, if it comes within `wait_ms`. Throws like `ask`.
  std::optional<Message> poll(int wait_ms);

  /// Ends the job, whatever it is doing.
  void stop() { child_.reset(); }
  int descriptor() const { return child_ ? child_->descriptor() : -1; }
  /// The CPU time of the job, its workers and its predecessors, up to their last replies.
  double cpu_seconds() const { return earlier_cpu_seconds_ + cpu_seconds_; }

 private:
  void start();
  void finish_start();
  const message::Readiness& make_ready(const Json& support);

  Options options_;
  OnNote on_note_;
  std::unique_ptr<Child> child_;
  std::optional<Build> build_;
  std::optional<message::Readiness> readiness_;
  /// As `message::Reading`.
  fs::path reading_;
  double cpu_seconds_ = 0;
  double earlier_cpu_seconds_ = 0;
};

}  // namespace jostle
