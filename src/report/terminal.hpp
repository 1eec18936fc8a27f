#pragma once

#include "base/clock.hpp"
#include "campaign/campaign.hpp"

namespace jostle {

/// Shows a campaign on standard error: one live line on a terminal, and a plain line now and then otherwise.
class TerminalProgress final : public Observer {
 public:
  explicit TerminalProgress(Budget budget);
  TerminalProgress(const TerminalProgress&) = delete;
  TerminalProgress& operator=(const TerminalProgress&) = delete;
  ~TerminalProgress() override { clear_line(); }

  void on_start(const Store& store, const Json& build, int jobs) override;
  void on_note(const std::string& note) override;
  void on_finding(const Store& store, const Finding& finding) override;
  void on_progress(const Store& store) override;

 private:
  void clear_line() const;

  Budget budget_;
  bool live_;
  Stopwatch since_line_;
  /// How many more are announced.
  std::int64_t findings_left_ = INT64_MAX;
};

}  // namespace jostle
