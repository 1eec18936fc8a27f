#include <gtest/gtest.h>

#include "base/errors.hpp"
#include "protocol/common_options.hpp"
#include "protocol/requests.hpp"

namespace jostle {
namespace {

OptionList tested_group;

const Option<int> depth_option(&tested_group, "--depth N", "How deep",
                               {.fallback = 3, .read = as_count(1, 9)});
const Option<bool> quiet_option(&tested_group, "--quiet", "Say less",
                                {.trust = harmless, .scope = Scope::command});
const Option<bool> hurry_option(&tested_group, "--hurry", "Run less",
                                {.scope = Scope::job, .excludes = "--depth"});

TEST(Options, AnEntryAloneTakesAValueToJobsAndRuns) {
  const Options given = read_options(tested_group, {{"depth", {"5"}}, {"quiet", {"true"}}});
  const Options in_job = unpack<message::Open>(from_frame(to_frame(pack(message::Open{given})))).options;
  EXPECT_EQ(in_job[depth_option], 5);
  EXPECT_TRUE(given[quiet_option]);
  EXPECT_FALSE(in_job[quiet_option]);
  EXPECT_EQ(Json(Options(given).set(hurry_option, true).frozen()), (Json{{"depth", 5}}));
}

TEST(Options, TheFallbackIsShownAndUsedButNotStored) {
  const Options none = read_options(tested_group, {{"quiet", {"false"}}});
  EXPECT_EQ(none, Options());
  EXPECT_EQ(none[depth_option], 3);
  EXPECT_EQ(depth_option.full_help(), "How deep (default: 3)");
}

TEST(Options, BadWordsAreRefused) {
  for (const OptionWords& words : std::vector<OptionWords>{{{"depth", {"0"}}},
                                                           {{"depth", {"2", "3"}}},
                                                           {{"quiet", {"maybe"}}},
                                                           {{"depth", {"2"}}, {"hurry", {"true"}}}})
    EXPECT_THROW(read_options(tested_group, words), InputError) << Json(words);
}

TEST(Options, ANewOneNeedsTrust) {
  EXPECT_NE(depth_option.power_of("5", {}), "");
  EXPECT_EQ(quiet_option.power_of("true", {}), "");
}

TEST(Messages, FilesAndPathsKeepTheirBytes) {
  const Files odd{{"caf\xe9", std::string("\0\xff", 2)}, {"empty", ""}};
  const auto sent = [](const auto& body) {
    return unpack<std::decay_t<decltype(body)>>(from_frame(to_frame(pack(body))));
  };
  const CaseReport report =
      sent(CaseReport{.finding = Finding{"id", "crash", "title", odd}, .corpus_case = {{"a", "b"}}});
  EXPECT_EQ(report.finding.value_or(Finding()).files, odd);
  EXPECT_EQ(report.corpus_case, (Files{{"a", "b"}}));
  const message::RunShards work = sent(message::RunShards{.corpus = {{1, odd}, {2, {}}, {3, {{"c", "d"}}}}});
  EXPECT_EQ(work.corpus.front().files, odd);
  EXPECT_EQ(work.corpus.back().files, (Files{{"c", "d"}}));
  EXPECT_EQ(sent(message::Replay{fs::path("/caf\xe9")}).path.string(), "/caf\xe9");
}

TEST(Tunables, EachIsReadWithItsOwnFallbackAndRange) {
  const Tunable steps{"steps", "5|3", "", 1, 9};
  EXPECT_EQ(Tunables().count(steps.for_size(/*is_large=*/true)), 3);
  const Tunables given({{"Steps", "7"}, {"Other", "1"}});
  EXPECT_EQ(given.count(steps), 7);
  EXPECT_THROW(given.count(steps.within(1, 6)), InputError);
  EXPECT_EQ(given.unread(), (SettingValues{{"Other", "1"}}));
  EXPECT_THROW(given.require_known(given.read()), InputError);
}

}  // namespace
}  // namespace jostle
