#include "campaign/bisection.hpp"

#include "base/random.hpp"
#include "properties.hpp"
#include "protocol/baseline.hpp"
#include "setup/releases.hpp"

namespace jostle {
namespace {

std::string release_number(std::size_t index) { return fmt::format("1.{}.0", index); }

/// Each letter is a release: one that is Bad, good (.), gives an Error, lacks the case (u) or does not start
/// (!).
ReleaseRange bisected(std::string_view history, std::optional<std::size_t> seen_on, int* tries = nullptr) {
  Names releases;
  for (std::size_t index = 0; index < history.size(); ++index) releases.push_back(release_number(index));
  Bisection bisection(releases, seen_on ? Names{release_number(*seen_on)} : Names());
  const std::map<char, Verdict> verdicts{
      {'B', Verdict::wrong_result}, {'.', Verdict::pass}, {'E', Verdict::error}, {'u', Verdict::unsupported}};
  std::set<std::string> tried;
  while (const std::optional<std::string> release = bisection.next()) {
    if (!tried.insert(*release).second) throw std::logic_error("it tries a release twice");
    const char letter = history[std::ranges::find(releases, *release) - releases.begin()];
    letter == '!' ? bisection.skip(*release, "no wheel") : bisection.record(*release, {verdicts.at(letter)});
  }
  if (tries != nullptr) *tries = static_cast<int>(tried.size());
  return bisection.result(/*is_whole=*/true);
}

TEST(Bisection, FindsBothEndsOfEveryStretchInFewTries) {
  constexpr std::size_t count = 36;
  for (std::size_t first = 0; first < count; ++first) {
    for (std::size_t end = first + 1; end <= count; ++end) {
      const std::string history =
          std::string(first, '.') + std::string(end - first, 'B') + std::string(count - end, '.');
      for (const std::optional<std::size_t> seen_on :
           {std::optional((first + end) / 2), std::optional<std::size_t>()}) {
        int tries = 0;
        const ReleaseRange range = bisected(history, seen_on, &tries);
        EXPECT_EQ(range.first_bad, first > 0 ? std::optional(release_number(first)) : std::nullopt)
            << history;
        EXPECT_EQ(range.fixed_in, end < count ? std::optional(release_number(end)) : std::nullopt) << history;
        EXPECT_EQ(range.fails_on_newest, end == count) << history;
        EXPECT_LE(tries, seen_on ? 16 : count) << history;
      }
    }
  }
}

TEST(Bisection, ASkippedReleaseIsNeitherGoodNorBad) {
  for (const std::string_view history : {"..!BB!..", "..uBBu..", "..EBBu.."}) {
    const ReleaseRange range = bisected(history, 3);
    EXPECT_FALSE(range.first_bad || range.fixed_in) << history;
    EXPECT_TRUE(range.skipped.contains("1.2.0") && range.skipped.contains("1.5.0")) << history;
    EXPECT_EQ(range.in_words(), "in 1.3.0 already, fixed by 1.6.0");
  }
  EXPECT_EQ(bisected(".B!B!B.", 5).in_words(), "first bad in 1.1.0, fixed in 1.6.0");
  EXPECT_EQ(bisected("BB!", 0).fails_on_newest, std::nullopt);
  EXPECT_EQ(bisected("u!u", 0).in_words(), "judged on no release");
  EXPECT_EQ(bisected("...", 0).in_words(), "in no release that was tried");
}

TEST(Bisection, AWrongResultThatBecomesAnErrorIsNotFixed) {
  EXPECT_EQ(bisected(".BEE", 1).in_words(), "first bad in 1.1.0, still in 1.3.0");
}

TEST(Bisection, FollowsAFaultThatCameBack) { EXPECT_EQ(bisected("BBBB...BBB", 9).first_bad, "1.7.0"); }

TEST(Releases, AreOrderedByTheirNumbers) {
  EXPECT_TRUE(is_older("1.9.0", "1.10"));
  EXPECT_TRUE(is_older("0.27.0", "0.27.0.post1"));
  EXPECT_FALSE(is_older("2.16.0+cpu", "2.16") || is_older("2.16", "2.16.0+cpu"));
  EXPECT_EQ(release_of("2026.5.1-2231-releases/2026/5"), "2026.5.1");
}

TEST(Baseline, ARaceThatBothHaveIsHardlyEverNew) {
  Random random(1);
  for (const double chance : {0.05, 0.3, 0.5, 0.9}) {
    const auto races = [&] { return random.chance(chance); };
    for (int round = 0; round < 500; ++round)
      EXPECT_NE(repeat_on_both(16, races, races), Novelty::regression);
  }
  const auto never = [] { return false; };
  EXPECT_EQ(repeat_on_both(16, [&] { return random.chance(0.5); }, never), Novelty::regression);
  EXPECT_EQ(repeat_on_both(16, never, never), Novelty::flaky);
}

}  // namespace
}  // namespace jostle
