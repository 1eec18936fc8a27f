#include "report/terminal.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

namespace jostle {
namespace {

constexpr double plain_interval_seconds = 10;

std::string clock_time(double seconds) {
  const auto whole = static_cast<std::int64_t>(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

/// A closed terminal must not end the run.
void show(const std::string& text) { std::fputs(text.c_str(), stderr); }

bool is_live() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) == 1 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

}  // namespace

Countdown::Countdown() : live_(is_live()) {}

void Countdown::clear_line() const {
  if (live_) show("\r\033[K");
}

void Countdown::update(std::int64_t done, std::int64_t cases) {
  if (!clock_) clock_.emplace();
  const double seconds = clock_->seconds();
  if (done == 0 || seconds < next_line_) return;
  next_line_ = seconds + (live_ ? 0.25 : plain_interval_seconds);
  const double share = static_cast<double>(done) / static_cast<double>(cases);
  const std::string line = fmt::format(
      "{:>7}  {:.0f}%  {} of {} ({:.0f}/s), {} left", clock_time(seconds), 100 * share, done,
      counted(cases, "case"), static_cast<double>(done) / seconds, clock_time(seconds / share - seconds));
  show(live_ ? "\r" + line.substr(0, terminal_width() - 1) + "\033[K" : line + "\n");
}

TerminalProgress::TerminalProgress(Budget budget) : budget_(budget), live_(is_live()) {}

void TerminalProgress::clear_line() const {
  if (live_) show("\r\033[K");
}

void TerminalProgress::on_start(const Store& store, const std::string& pool) {
  const Options options = store[fact::options];
  const Build build = store[fact::build];
  show(fmt::format("Fuzzing {}{} with {}, seed {}, into {}\n", build.title(),
                   build.baselines.empty() ? "" : " against " + build.baselines.front().title(), pool,
                   options[option::seed], printable(store.folder().string())));
  for (const Acceptance& entry : store[fact::accepted]) known_.emplace(entry.id, entry.except);
  front_ = &front_of(options);
  since_line_ = {};
}

void TerminalProgress::on_note(const std::string& note) {
  if (!notes_.insert(note).second) return;
  clear_line();
  show(one_line(note) + "\n");
}

void TerminalProgress::on_finding(const Store& store, const Finding& finding) {
  if (announced_++ >= front_->traits.most_announced) return;
  clear_line();
  const auto covers = [&](const auto& entry) {
    return entry.first == finding.id && entry.second != finding.kind;
  };
  show(fmt::format("{:>7}  {} {}: {}\n", clock_time(store.totals().seconds),
                   std::ranges::any_of(known_, covers) ? "known" : "found", finding.id,
                   one_line(finding.title)));
}

void TerminalProgress::on_progress(const Store& store) {
  if (!live_ && since_line_.seconds() < plain_interval_seconds) return;
  since_line_ = {};
  const Totals& totals = store.totals();
  double done = budget_.seconds ? totals.seconds / *budget_.seconds : 0;
  if (budget_.cases)
    done = std::max(done, static_cast<double>(totals.attempts()) / static_cast<double>(*budget_.cases));
  const std::string reach = front_->reach_of(totals);
  const std::string line =
      fmt::format("{:>7}  {:.0f}%  {} ({:.0f}/s), {} skipped, {}{}", clock_time(totals.seconds),
                  100 * std::min(done, 1.0), counted(totals.cases, "case"),
                  static_cast<double>(totals.cases) / totals.seconds, totals.attempts() - totals.cases,
                  reach.empty() ? "" : reach + ", ", counted(std::ssize(totals.findings), "finding"));
  show(live_ ? "\r" + line.substr(0, terminal_width() - 1) + "\033[K" : line + "\n");
}

}  // namespace jostle
