// Both ends of the conversation between the main process and a job. Everything that parses or evaluates a
// model happens in a job, so that a crash there is only that job's.
#pragma once

#include <functional>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "process/child.hpp"

namespace jostle {

/// A job died or passed its limits while answering. The message says how.
using JobDied = Error<struct JobDiedTag>;

/// A job holds the reference's float64 copy of every value, and may be reducing a hang.
inline constexpr Limits job_limits{.seconds = 6 * 3600, .memory_mb = 8192};

/// Which fuzzer some options, or a finding.json, belong to.
inline std::string fuzzer_of(const Json& options) { return options.value("fuzzer", "compiler"); }

/// Tells builds of a target apart, as `Job::build` describes them, wherever they are installed.
std::string identity_of(const Json& build);

/// The main process's end. A job that has died is started again by the next request.
class Job {
 public:
  /// Starts the job. It is set up with `options`, which are the command line as JSON.
  explicit Job(Json options);

  /// What the job tests, as {"name", "version", "path", "fingerprint"}. Throws what the job met in set-up.
  const Json& build();
  /// Readies the job for fuzzing with what was learnt of the target, such as a table of what it supports. If
  /// `support` is null the job learns it. Returns it.
  Json prepare(const Json& support);
  /// What the job said once it was ready: whether it `keeps_order`, and the files that it has `read`.
  const Json& readiness() const { return readiness_; }
  /// Gets what the user should know, one line at a time. A job may send such a `note` before any reply.
  std::function<void(const std::string&)> on_note = [](const std::string&) {};

  /// Throws the InputError or SystemError that the job met, or JobDied.
  Message ask(const Json& request);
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
  Json make_ready(const Json& support);

  Json options_;
  Json support_;
  Json readiness_;

  std::unique_ptr<Child> child_;
  std::optional<Json> build_;
  double cpu_seconds_ = 0;
  double earlier_cpu_seconds_ = 0;
};

/// Whether something outside Jostle ended the job, so that its case is not to blame.
inline bool was_killed(const JobDied& death) {
  return std::string_view(death.what()).starts_with("killed by SIGKILL");
}

/// The error for a user's file that killed a job.
InputError fatal_file(const fs::path& path, const JobDied& death);

/// Answers a request.
using Service = std::function<Message(const Message&)>;
/// The job's end: answers each request until the main process goes. An exception becomes the reply.
void serve_requests(Channel& main, const Service& answer);
/// Sends one of several replies to a request.
void send_reply(Channel& main, Message reply);

/// A path as a list of bytes, since file names need not be UTF-8 and JSON strings must.
Json path_to_json(const fs::path& path);
fs::path path_from_json(const Json& bytes);

/// A message may carry several folders, each under a name.
void attach_files(Message& message, const Files& files, const std::string& folder = "");
Files attached_files(const Message& message, const std::string& folder = "");

}  // namespace jostle
