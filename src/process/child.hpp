#pragma once

#include <sys/types.h>

#include <csignal>
#include <cstdint>
#include <memory>
#include <variant>

#include <functional>
#include "base/clock.hpp"
#include "base/errors.hpp"
#include "process/channel.hpp"

namespace jostle {

struct Limits {
  double seconds;
  /// Resident memory. Address space is left alone, since sanitizer builds reserve terabytes of it.
  double memory_mb;
};

/// Why a child gave no answer. It has been killed and reaped.
struct Death {
  enum class Cause : std::uint8_t { exit, signal, time_limit, memory_limit };
  Cause cause;
  /// The status of an `exit`, or the number of a `signal`.
  int code = 0;
  /// A few words for people, such as "killed by SIGSEGV".
  std::string summary;
  /// The end of what the child printed since the last message to it.
  std::string output;

  bool is_by(int signal) const { return cause == Cause::signal && code == signal; }
};

using Reply = std::variant<Message, Death>;

/// A program, or something that it needs, is not there.
struct NotInstalled : SystemError {
  using SystemError::SystemError;
};

struct CopyOf {};

/// A process that answers messages. It has a process group of its own, so Ctrl-C reaches only the main
/// process, and it is killed with its group when this object goes.
class Child {
 public:
  /// `variables` are NAME=VALUE, added to this process's own. Throws NotInstalled if it cannot start.
  explicit Child(const std::vector<std::string>& command, const std::vector<std::string>& variables = {});
  /// A copy of `original`, which is in `serve_copies`. Throws SystemError if it cannot be made.
  Child(Child& original, CopyOf);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  /// Starts the clock for the reply. If the child has died, the next `poll` or `receive` says so.
  void send(const Message& message);
  /// The next reply if it comes within `wait_ms`. The clock starts again with each message.
  std::optional<Reply> poll(const Limits& limits, int wait_ms);
  Reply receive(const Limits& limits);
  /// For a program that sends no messages. Throws Interrupted.
  Death wait();

  /// Readable when `poll` may have something new.
  int descriptor() const { return channel_->descriptor(); }
  double resident_mb() const;
  double cpu_seconds() const;
  /// Has `family_cpu_seconds` include the processes that it starts.
  void count_descendants() const;
  /// Holds each of those to its memory cap too.
  void cap_descendants() { caps_descendants_ = true; }
  /// The end of what it printed since the last message to it.
  std::string output(off_t most_bytes = 1 << 16) const;

 private:
  /// Opens the channel and the output file, and returns the child's end of the channel.
  Channel connect();
  /// Kills and reaps it, and says how it ended.
  Death stop();
  /// The same for a child that has passed one of the `limits`.
  Death stop(Death::Cause passed, const Limits& limits);

  pid_t pid_ = -1;
  int output_ = -1;
  bool caps_descendants_ = false;
  std::unique_ptr<Channel> channel_;
  Stopwatch waiting_;
};

/// For a child with one thread: from now on, makes a copy of itself whenever its parent asks. It returns only
/// in a copy, which is a child of that same parent, and whose `channel` and output are its own.
void serve_copies(Channel& channel, const std::function<void()>& before_each);

/// The header of a new child's next message. Throws InputError, with the last line that it printed, if it
/// dies.
Json await_start(Child& child);

/// Runs `module`, of the package in python/jostle, in any Python.
std::vector<std::string> python_command(const std::string& python, const std::string& module);

/// For `exec`: pointers into the strings, and then a null.
std::vector<char*> c_strings(const std::vector<std::string>& strings);

/// Runs a program to its end, and returns what it printed. Throws SystemError unless its status is 0.
std::string run_program(const std::vector<std::string>& command);

/// CPU time of this process and of every `Child` that it has started, living or not.
double family_cpu_seconds();

/// CPU time of this process alone.
double own_cpu_seconds();

/// The cores that this process may run on.
int available_cores();

}  // namespace jostle
