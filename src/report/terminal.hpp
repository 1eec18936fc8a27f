#pragma once

#include "base/clock.hpp"
#include "campaign/campaign.hpp"
#include "campaign/front.hpp"

namespace jostle {

/// Shows how far some work is on standard error, with the time that is left: as one live line on a terminal,
/// and a plain line now and then otherwise.
class Countdown {
 public:
  Countdown();
  Countdown(const Countdown&) = delete;
  Countdown& operator=(const Countdown&) = delete;
  ~Countdown() { clear_line(); }

  /// The clock starts with the first call.
  void update(std::int64_t done, std::int64_t cases);
  void clear_line() const;

 private:
  bool live_;
  std::optional<Stopwatch> clock_;
  double next_line_ = 0;
};

/// Shows a campaign on standard error: one live line on a terminal, and a plain line now and then otherwise.
class TerminalProgress final : public Observer {
 public:
  explicit TerminalProgress(Budget budget);
  TerminalProgress(const TerminalProgress&) = delete;
  TerminalProgress& operator=(const TerminalProgress&) = delete;
  ~TerminalProgress() override { clear_line(); }

  void on_start(const Store& store, const std::string& pool) override;
  void on_finding(const Store& store, const Finding& finding) override;
  void on_progress(const Store& store) override;
  /// Shows each different note once, however many jobs send it.
  void on_note(const std::string& note);

 private:
  void clear_line() const;

  Budget budget_;
  bool live_;
  Stopwatch since_line_;
  std::set<std::string> notes_;
  /// Each accepted id, and the kind that its entry leaves out.
  std::set<std::pair<std::string, std::string>> known_;
  const Front* front_ = nullptr;
  std::int64_t announced_ = 0;
};

}  // namespace jostle
