#include "campaign/bisection.hpp"

#include <fmt/ranges.h>

#include "base/home.hpp"
#include "base/markdown.hpp"
#include "base/toml_file.hpp"
#include "process/interrupt.hpp"
#include "setup/releases.hpp"

namespace jostle {
namespace {

constexpr const char* releases_field = "releases";

/// Such as 1.24 for 1.24.3.
std::string minor_series(const std::string& release) {
  return release.substr(0, release.find('.', release.find('.') + 1));
}

std::string report_section(const ReleaseRange& range) {
  std::string text = fmt::format("\n## Releases\n\nOf {} on PyPI: {}.\n\n", escape_markdown(range.package),
                                 escape_markdown(range.in_words()));
  const auto add = [&](std::string_view verb, const Names& releases) {
    if (!releases.empty()) text += fmt::format("- {} {}\n", verb, escape_markdown(join_with_and(releases)));
  };
  add("It fails on", range.fails_on);
  add("It passes on", range.passes_on);
  for (const auto& [release, reason] : range.skipped)
    text += fmt::format("- Skipped {}: {}\n", escape_markdown(release), escape_markdown(reason));
  return text;
}

}  // namespace

void ReleaseRange::add(const ReleaseRange& earlier) {
  if (earlier.package != package) return;
  for (Names ReleaseRange::* const list : {&ReleaseRange::fails_on, &ReleaseRange::passes_on}) {
    for (const std::string& release : earlier.*list) {
      if (contains(fails_on, release) || contains(passes_on, release)) continue;
      (this->*list).push_back(release);
      skipped.erase(release);
    }
    std::ranges::sort(this->*list, is_older);
  }
  if (!newest && earlier.newest &&
      (contains(fails_on, *earlier.newest) || contains(passes_on, *earlier.newest))) {
    newest = earlier.newest;
    fails_on_newest = contains(fails_on, *earlier.newest);
  }
  if (!first_bad && earlier.first_bad && contains(fails_on, *earlier.first_bad))
    first_bad = earlier.first_bad;
  if (!fixed_in) fixed_in = earlier.fixed_in;
  if (fixed_in && (fails_on.empty() || !is_older(fails_on.back(), *fixed_in))) fixed_in.reset();
}

bool ReleaseRange::is_fixed() const {
  return !fails_on.empty() && !passes_on.empty() && is_older(fails_on.back(), passes_on.back());
}

std::string ReleaseRange::start_in_words() const {
  if (first_bad) return "first bad in " + *first_bad;
  return fails_on.empty() ? "" : fmt::format("in {} already", fails_on.front());
}

std::string ReleaseRange::end_in_words() const {
  if (fails_on.empty()) return passes_on.empty() ? "judged on no release" : "in no release that was tried";
  if (fixed_in) return "fixed in " + *fixed_in;
  if (fails_on_newest == true) return fmt::format("still in {}", newest.value_or(""));
  const auto fix = std::ranges::find_if(passes_on, std::bind_front(is_older, fails_on.back()));
  return fix != passes_on.end() ? "fixed by " + *fix
                                : fmt::format("still in {}, the latest that was judged", fails_on.back());
}

std::string ReleaseRange::in_words() const {
  return fmt::format("{}{}{}", start_in_words(), fails_on.empty() ? "" : ", ", end_in_words());
}

std::optional<ReleaseRange> releases_in(const Record& record) try {
  return record.fields.value(releases_field, Json()).get<std::optional<ReleaseRange>>();
} catch (const Json::exception&) {
  return std::nullopt;
}

void record_releases(const fs::path& folder, const ReleaseRange& range) {
  Record record = read_unlinked_record(folder);
  const fs::path file = folder / "report.md";
  const Uninterrupted whole;
  if (std::error_code error; fs::exists(file, error)) {
    std::string report = with_plain_line_ends(decode_text(read_file(file)));
    if (const std::optional<ReleaseRange> earlier = releases_in(record))
      report = replaced(report, without_home(report_section(*earlier)), "");
    write_file(file, report.insert(std::min(report.find("\n## "), report.size()),
                                   without_home(report_section(range))));
  }
  record.fields[releases_field] = range;
  write_file(folder / "finding.json", to_text(record.fields, 2) + "\n");
}

Bisection::Bisection(Names releases, Names hints) : releases_(std::move(releases)), hints_(std::move(hints)) {
  std::erase_if(hints_, [&](const std::string& hint) { return !contains(releases_, hint); });
  if (!releases_.empty()) hints_.push_back(releases_.back());
}

Bisection::Index Bisection::index_of(const std::string& release) const {
  return std::ranges::find(releases_, release) - releases_.begin();
}

void Bisection::record(const std::string& release, const CaseVerdict& verdict) {
  verdicts_[index_of(release)] = verdict;
  if (anchor_ < 0 && is_failure(verdict.verdict)) anchor_ = index_of(release);
}

void Bisection::skip(const std::string& release, const std::string& reason) {
  broken_[index_of(release)] = reason;
}

Bisection::State Bisection::state_of(Index index) const {
  if (!verdicts_.contains(index)) return broken_.contains(index) ? State::broken : State::untried;
  const Verdict verdict = verdicts_.at(index).verdict;
  if (!is_failure(verdict)) return verdict == Verdict::pass ? State::good : State::foreign;
  // An older release that refuses the case does not show whether it would get it wrong.
  if (index >= anchor_ || verdict != Verdict::error) return State::bad;
  const CaseVerdict& own = verdicts_.at(anchor_);
  const bool is_alike =
      own.verdict == verdict && (!own.needs_optimizer || verdicts_.at(index).needs_optimizer);
  return is_alike ? State::bad : State::foreign;
}

Bisection::Index Bisection::last(State state, Index end) const {
  Index index = end - 1;
  while (index >= 0 && state_of(index) != state) --index;
  return std::max<Index>(index, -1);
}

Bisection::Index Bisection::first(State state, Index begin) const {
  Index index = begin + 1;
  while (index < std::ssize(releases_) && state_of(index) != state) ++index;
  return index;
}

Bisection::Index Bisection::middle(Index begin, Index end) const {
  std::vector<Index> open;
  while ((begin = first(State::untried, begin)) < end) open.push_back(begin);
  return open.empty() ? -1 : open[open.size() / 2];
}

Bisection::Index Bisection::search() const {
  Index best = -1;
  Index widest = 0;
  std::set<std::string> later_series;
  for (Index index = std::ssize(releases_) - 1; index >= 0; --index) {
    const State state = state_of(index);
    if (state == State::broken || !later_series.insert(minor_series(releases_[index])).second ||
        state != State::untried)
      continue;
    Index gap = std::ssize(releases_);
    for (const auto& [tried, verdict] : verdicts_) gap = std::min(gap, std::abs(tried - index));
    if (gap > widest) std::tie(best, widest) = std::pair(index, gap);
  }
  return best;
}

Bisection::Index Bisection::look_back() const {
  const Index good = last(State::good, anchor_);
  const Index oldest_bad = first(State::bad, good);
  const Index floor = std::max(good, last(State::foreign, oldest_bad));
  if (floor >= 0) return middle(floor, oldest_bad);
  // The furthest untried release that is at most twice as far from the anchor, or else the next beyond.
  const Index reach = oldest_bad - std::max<Index>(anchor_ - oldest_bad, 1);
  const Index within = first(State::untried, std::max<Index>(reach, 0) - 1);
  return within < oldest_bad ? within : last(State::untried, oldest_bad);
}

std::optional<std::string> Bisection::next() const {
  for (const std::string& hint : hints_) {
    if (state_of(index_of(hint)) == State::untried) return hint;
  }
  const Index newest_bad = last(State::bad, std::ssize(releases_));
  Index index = anchor_ < 0 ? search() : middle(newest_bad, first(State::good, newest_bad));
  if (index < 0 && anchor_ >= 0) index = look_back();
  return index < 0 ? std::nullopt : std::optional(releases_[index]);
}

ReleaseRange Bisection::result(bool is_whole) const {
  ReleaseRange range;
  const Index count = std::ssize(releases_);
  for (Index index = 0; index < count; ++index) {
    const std::string& release = releases_[index];
    const State state = state_of(index);
    if (state == State::bad) range.fails_on.push_back(release);
    if (state == State::good) range.passes_on.push_back(release);
    if (state == State::broken) range.skipped[release] = one_line(broken_.at(index), 300);
    if (state != State::foreign) continue;
    const CaseVerdict& seen = verdicts_.at(index);
    range.skipped[release] = one_line(fmt::format("{}: {}", seen.verdict, seen.detail), 200);
  }
  if (is_whole && count > 0) {
    range.newest = releases_.back();
    if (const State state = state_of(count - 1); state == State::bad || state == State::good)
      range.fails_on_newest = state == State::bad;
  }
  if (anchor_ < 0) return range;
  if (const Index good = last(State::good, anchor_); good >= 0 && state_of(good + 1) == State::bad)
    range.first_bad = releases_[good + 1];
  if (const Index after = last(State::bad, count) + 1; after < count && state_of(after) == State::good)
    range.fixed_in = releases_[after];
  return range;
}

}  // namespace jostle
