#pragma once

#include "base/clock.hpp"
#include "protocol/service.hpp"

namespace jostle {

/// Tells the user now and then how far a long check has come. One that takes a moment says nothing.
class CheckProgress {
 public:
  CheckProgress(OnNote say, const fs::path& path) : say_(std::move(say)), name_(path.string()) {}

  void next_set() { ++set_; }
  /// `what` is, say, "judging".
  void at_node(std::string_view what, std::int64_t node, std::int64_t nodes) {
    if (nodes < many_nodes || clock_.seconds() < due_) return;
    due_ = clock_.seconds() + interval_seconds;
    say_(fmt::format("{}: {} node {} of {}{}", name_, what, node + 1, nodes,
                     set_ > 1 ? fmt::format(", on set {} of inputs", set_) : ""));
  }

 private:
  static constexpr std::int64_t many_nodes = 32;
  static constexpr double interval_seconds = 4;

  OnNote say_;
  std::string name_;
  Stopwatch clock_;
  double due_ = 1;
  int set_ = 1;
};

}  // namespace jostle
