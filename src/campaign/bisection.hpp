// Finds the releases that have a fault, by trying few of them.
#pragma once

#include "protocol/finding.hpp"

namespace jostle {

/// What is known of a fault's releases. It is the field `releases` of finding.json.
struct ReleaseRange {
  std::string package;
  std::optional<std::string> newest;
  std::optional<bool> fails_on_newest;
  /// Each is known only if the release just before it was judged.
  std::optional<std::string> first_bad, fixed_in;
  /// Those that were tried, the oldest first.
  Names fails_on, passes_on;
  /// With the reason.
  std::map<std::string, std::string> skipped;
  JOSTLE_MESSAGE(ReleaseRange, package, newest, fails_on_newest, first_bad, fixed_in, fails_on, passes_on,
                 skipped)

  /// Keeps what an `earlier` search learnt of releases that this one did not judge.
  void add(const ReleaseRange& earlier);
  /// Whether a release after the last bad one passes.
  bool is_fixed() const;
  /// Such as "first bad in 1.20.0" and "fixed in 1.27.0". The start is empty if no release fails.
  std::string start_in_words() const;
  std::string end_in_words() const;
  std::string in_words() const;
};

/// Nothing if the finding has not been bisected.
std::optional<ReleaseRange> releases_in(const Record& record);
/// Writes them into the finding.json and the report.md in `folder`. Throws InputError or SystemError.
void record_releases(const fs::path& folder, const ReleaseRange& range);

/// It follows the stretch of bad releases around the one that the fault was seen on. Looking back, it doubles
/// its steps, since recent releases are the likeliest to be good, and a fault may have come and gone before.
class Bisection {
 public:
  /// `releases` has the oldest first. The `hints` among them are tried first: the one that the fault was seen
  /// on, and then any that may be good. Without a bad one, it searches the last release of each series.
  Bisection(Names releases, Names hints);

  /// Nothing once it is over.
  std::optional<std::string> next() const;
  void record(const std::string& release, const CaseVerdict& verdict);
  /// For a release that cannot be installed or started.
  void skip(const std::string& release, const std::string& reason);

  /// Without its `package`. The last release is the newest only if the list `is_whole`.
  ReleaseRange result(bool is_whole) const;

 private:
  using Index = std::ptrdiff_t;
  /// A release is `foreign` if it lacks what the case needs. Those before it will mostly lack that too.
  enum class State : std::uint8_t { untried, bad, good, foreign, broken };

  Index index_of(const std::string& release) const;
  State state_of(Index index) const;
  /// The last before `end`, or -1.
  Index last(State state, Index end) const;
  /// The first after `begin`, or the number of releases.
  Index first(State state, Index begin) const;
  /// The untried release in the middle of those between the two, or -1.
  Index middle(Index begin, Index end) const;
  Index search() const;
  Index look_back() const;

  Names releases_;
  Names hints_;
  std::map<Index, CaseVerdict> verdicts_;
  std::map<Index, std::string> broken_;
  /// The first release that was seen to fail, or -1.
  Index anchor_ = -1;
};

}  // namespace jostle
