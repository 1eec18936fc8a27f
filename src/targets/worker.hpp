#pragma once

#include "process/child.hpp"

namespace jostle {

/// A persistent worker process, started again whenever it has gone. A worker that can copy itself is started
/// and warmed up only once, and each fresh worker is a copy of that original.
class Worker {
 public:
  /// `variables` are NAME=VALUE.
  Worker(std::vector<std::string> command, Limits limits, std::vector<std::string> variables = {})
      : command_(std::move(command)), variables_(std::move(variables)), limits_(limits) {}

  /// The first message of the worker. Throws InputError, with what it printed, if it does not start.
  const Json& greeting();
  /// From now on, every fresh worker has answered these requests.
  void warm_up_with(std::vector<Message> requests);
  /// `patience` scales the time limit, and `more_mb` raises the memory cap.
  Reply ask(const Message& request, double patience = 1, double more_mb = 0);
  /// What the worker printed during the last request.
  std::string output() const { return child_ ? child_->output() : last_output_; }
  void stop() { child_.reset(); }

 private:
  void start();
  void spawn();

  std::vector<std::string> command_;
  std::vector<std::string> variables_;
  Limits limits_;
  std::vector<Message> warm_up_;
  std::unique_ptr<Child> original_;
  std::unique_ptr<Child> child_;
  Json greeting_;
  std::string last_output_;
  int requests_ = 0;
};

}  // namespace jostle
