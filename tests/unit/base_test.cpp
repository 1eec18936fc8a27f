#include <gtest/gtest.h>
#include <sys/socket.h>

#include <latch>

#include "base/errors.hpp"
#include "base/random.hpp"
#include "base/thread_pool.hpp"
#include "process/child.hpp"
#include "properties.hpp"

namespace jostle {
namespace {

TEST(Duration, ReadsWhatPeopleWrite) {
  EXPECT_EQ(parse_duration("90"), 90);
  EXPECT_EQ(parse_duration("10m"), 600);
  EXPECT_EQ(parse_duration("1H 30min"), 5400);
  EXPECT_EQ(parse_duration("0.5d"), 43200);
  for (const char* bad : {"", "m", "10x", "-5s", "0", "1h-30m", "inf", "nan"})
    EXPECT_THROW(parse_duration(bad), InputError) << bad;
}

TEST(Text, DecodesEachEncodingToTheSameText) {
  using namespace std::string_literals;
  for (const std::string& bytes :
       {"a\xc3\xa9"s, "\xef\xbb\xbf\x61\xc3\xa9"s, "a\xe9"s, "\xff\xfe\x61\0\xe9\0"s, "\0a\0\xe9"s}) {
    EXPECT_EQ(decode_text(bytes), "a\xc3\xa9");
  }
}

TEST(Text, BytesThatAreNoUtf8AreReplacedOrSpeltOut) {
  EXPECT_EQ(one_line("a\xff\xc2\x9b!"), "a\ufffd !");
  EXPECT_EQ(printable("\xed\xa0\x80\xc2\x9b\xe2\x82\n"), "\\xed\\xa0\\x80\\xc2\\x9b\\xe2\\x82\n");
}

TEST(Text, OneLineDropsControlCharactersAndCutsBetweenCharacters) {
  EXPECT_EQ(one_line(" a\n\t b\x1b[0m "), "a b [0m");
  EXPECT_EQ(one_line("\xc3\xa9\xc3\xa9", 1), "\xc3\xa9...");
}

TEST(Random, WeightedNeverChoosesAZeroWeight) {
  Random random(1);
  std::array<int, 4> counts{};
  for (int i = 0; i < 4000; ++i) ++counts[random.weighted(std::array{0.0, 1.0, 0.0, 3.0})];
  EXPECT_EQ(counts[0] + counts[2], 0);
  EXPECT_NEAR(counts[3], 3000, 120);
}

TEST(Channel, MessagesSurviveTheRoundTrip) {
  expect_property(100, [](const std::vector<std::string>& blobs, int number) {
    std::array<int, 2> ends{};
    RC_ASSERT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
    const Channel sender(ends[0]);
    Channel receiver(ends[1]);
    for (int copy = 0; copy < 2; ++copy) RC_ASSERT(sender.send({{{"number", number}}, blobs}));
    for (int copy = 0; copy < 2; ++copy) {
      const Message received = receiver.receive().value_or(Message());
      RC_ASSERT(received.header.at("number").get<int>() == number);
      RC_ASSERT(received.blobs == blobs);
    }
  });
}

Death death_of(const std::string& script, Limits limits) {
  return std::get<Death>(Child({"sh", "-c", script}).receive(limits));
}

TEST(Child, SaysHowItEnded) {
  const Death exited = death_of("echo last words >&2; exit 7", {60, 1000});
  EXPECT_EQ(exited.summary, "exited with status 7");
  EXPECT_EQ(exited.output, "last words\n");
  EXPECT_EQ(std::pair(exited.cause, exited.code), std::pair(Death::Cause::exit, 7));
  const Death killed = death_of("kill -TERM $$", {60, 1000});
  EXPECT_EQ(killed.summary, "killed by SIGTERM");
  EXPECT_TRUE(killed.is_by(SIGTERM));
  // Jostle's own kill is not one from outside.
  EXPECT_FALSE(death_of("sleep 60", {0.05, 1000}).is_by(SIGKILL));
  EXPECT_EQ(death_of("sleep 60", {0.05, 1000}).cause, Death::Cause::time_limit);
  EXPECT_EQ(death_of("sleep 60", {60, 0.001}).cause, Death::Cause::memory_limit);
  EXPECT_THROW(Child({"/no/such/program"}), SystemError);
}

/// A job's idle workers are such statics. The sanitizers see it if ending one uses a later static.
TEST(Child, MayLastUntilTheProcessExits) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto exit_with_child = [] {
    static const auto lasting = std::make_unique<Child>(std::vector<std::string>{"sleep", "60"});
    death_of("kill -TERM $$", {60, 1000});
    std::exit(0);
  };
  EXPECT_EXIT(exit_with_child(), testing::ExitedWithCode(0), "");
}

TEST(ThreadPool, MayHaveMoreThreadsThanCores) {
  const int threads = available_cores() + 3;
  std::latch all_running(threads);
  ThreadPool(threads).for_each(threads, [&](std::int64_t) { all_running.arrive_and_wait(); });
}

TEST(ThreadPool, RunsEachIndexOnceAndThrowsTheFirstError) {
  ThreadPool pool(3);
  std::vector<int> runs(200);
  for (int round = 0; round < 50; ++round)
    pool.for_each(100, [&](std::int64_t i) { pool.for_each(2, [&](std::int64_t j) { ++runs[2 * i + j]; }); });
  EXPECT_EQ(runs, std::vector(200, 50));
  try {
    pool.for_each(100, [](std::int64_t i) {
      if (i % 10 == 7) throw InputError("{}", i);
    });
    FAIL();
  } catch (const InputError& error) {
    EXPECT_STREQ(error.what(), "7");
  }
}

}  // namespace
}  // namespace jostle
