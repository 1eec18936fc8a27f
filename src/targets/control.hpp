// Tells a target that fails on a case from one that fails on everything, because its machine has let it down.
#pragma once

#include "targets/target.hpp"

namespace jostle {

/// An error, crash or hang is its outcome only while it still runs a trivial model of one of the `operators`,
/// or says that it lacks that. Otherwise `run` throws a SystemError. What the trivial model gives is not
/// judged.
class ControlledTarget : public Target {
 public:
  Outcome run(const std::string& model, const Graph& graph, const Mode& mode) final;
  /// Every finding is confirmed after a restart, and so gets a control of its own.
  void restart() final {
    controlled_.clear();
    stop_worker();
  }

 protected:
  explicit ControlledTarget(Names operators) : operators_(std::move(operators)) {}

  /// A run without a control.
  virtual Outcome attempt(const std::string& model, const Graph& graph, const Mode& mode) = 0;
  virtual void stop_worker() = 0;
  /// Has fresh workers start from nothing from now on. False if they do already, or have asked to be forks.
  virtual bool stops_forking() { return false; }

 private:
  Outcome control();

  Names operators_;
  /// A reduction repeats one failure hundreds of times, and pays for one control.
  std::set<std::string> controlled_;
  std::int64_t size_ = 100;
};

}  // namespace jostle
