#pragma once

#include "process/child.hpp"
#include "targets/wire.hpp"

namespace jostle {

using Response = std::variant<wire::Answer, Death>;

Response response_of(Reply reply);

/// A persistent worker process, started again whenever it has gone. A worker that can copy itself is started
/// and warmed up only once, and each fresh worker is a copy of that original.
class Worker {
 public:
  /// `variables` are NAME=VALUE.
  Worker(std::vector<std::string> command, Limits limits, std::vector<std::string> variables = {})
      : command_(std::move(command)), variables_(std::move(variables)), limits_(limits) {}

  /// Starts it if need be. Throws NotInstalled, or InputError with its last words if it fails otherwise.
  const wire::Greeting& greeting();
  /// The same, for a worker that has more to say.
  const Json& whole_greeting();
  /// From now on, every fresh worker has answered these requests.
  void warm_up_with(const std::vector<wire::Request>& requests);
  /// Makes the present worker, with all that it has loaded so far, the original. If its work has left it
  /// unable to copy itself, the next one tries before it does any.
  void copy_as_it_is();
  /// `patience` scales the time limit, and `more_mb` raises the memory cap.
  Reply ask(const Message& request, double patience = 1, double more_mb = 0);
  /// What the worker printed during the last request.
  std::string output() const { return child_ ? child_->output() : last_output_; }
  void stop() { child_.reset(); }

 private:
  void start();
  void spawn();
  /// Whether the present worker agrees to serve copies from now on.
  bool becomes_original();

  std::vector<std::string> command_;
  std::vector<std::string> variables_;
  Limits limits_;
  std::vector<Message> warm_up_;
  std::unique_ptr<Child> original_;
  std::unique_ptr<Child> child_;
  Json whole_greeting_;
  wire::Greeting greeting_;
  std::string last_output_;
  int requests_ = 0;
};

}  // namespace jostle
