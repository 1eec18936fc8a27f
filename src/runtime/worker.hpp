#pragma once

#include "process/child.hpp"

namespace jostle {

/// A persistent worker process, started again whenever it has gone.
class Worker {
 public:
  Worker(std::vector<std::string> command, Limits limits) : command_(std::move(command)), limits_(limits) {}

  /// The first message of the worker. Throws InputError, with what it printed, if it does not start.
  const Json& greeting();
  /// `patience` scales the time limit.
  Reply ask(const Message& request, double patience = 1);
  /// What the worker printed during the last request.
  std::string output() const { return child_ ? child_->output() : last_output_; }
  void stop() { child_.reset(); }

 private:
  std::vector<std::string> command_;
  Limits limits_;
  std::unique_ptr<Child> child_;
  Json greeting_;
  std::string last_output_;
  int requests_ = 0;
};

}  // namespace jostle
