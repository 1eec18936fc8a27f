// Scheduling, resuming and merging, with jobs that are only functions of a case's index.
#include "campaign/campaign.hpp"

#include "base/layout.hpp"
#include "base/random.hpp"
#include "campaign/front.hpp"
#include "campaign/merge.hpp"
#include "process/interrupt.hpp"
#include "process/scratch.hpp"
#include "properties.hpp"
#include "report/page.hpp"

namespace jostle {
namespace {

/// Two findings are one fault if they have the same pattern.
class PlainFront final : public Front {
 public:
  PlainFront() : Front({.name = "plain"}) { register_front(*this); }

  FaultMatcher make_matcher() const override {
    return [](const FindingPatterns& known, const FindingPatterns& others) {
      Aliases ids;
      for (const FindingPattern& other : others) {
        const auto same = std::ranges::find(known, other.pattern, &FindingPattern::pattern);
        if (same != known.end()) ids[other.id] = same->id;
      }
      return ids;
    };
  }

  Command part_of(std::string_view /*command*/) const override { return {}; }
  Options complete(Options given) const override { return given; }
  Replayer make_replayer(const Options& /*given*/, const Record& /*first*/) const override { return {}; }
  Json figures_of(const History& /*run*/) const override { return {}; }
  std::string summary_of(const History& /*run*/) const override { return {}; }
  std::string shortfall_of(const History& /*run*/) const override { return {}; }
  std::string approach_of(const Options& /*options*/) const override { return {}; }
  Page page_of(const std::vector<History>& /*runs*/, const fs::path& /*folder*/) const override { return {}; }
};

struct Weather {
  int jobs = 1;
  std::uint64_t seed = 0;
  double loss_chance = 0;
  /// Every job that reaches this case is lost.
  std::int64_t fatal_case = -1;
  /// The run is interrupted, or with `kills` cut off, after this many reports.
  std::int64_t most_reports = INT64_MAX;
  bool kills = false;
  std::string version = "1";
  std::string path;
  std::string fingerprint = "same";
  /// Of the ids that its jobs give.
  std::string prefix = "case";
};

struct Killed {};

/// Every seventh case shows one of five faults, and every tenth is skipped. A fault is named after the case
/// in which a job meets it first. In each `wait`, a job that is drawn at random runs one case.
class PlayedPool final : public JobPool, public Observer {
 public:
  explicit PlayedPool(Weather weather)
      : weather_(std::move(weather)), random_(weather_.seed), jobs_(weather_.jobs) {}

  Build build() override {
    return {.name = "target",
            .version = weather_.version,
            .path = weather_.path,
            .fingerprint = weather_.fingerprint};
  }
  message::Readiness prepare(const Json& /*support*/) override {
    return {{{"learnt", true}}, /*keeps_order=*/true, 8};
  }
  std::string describe() const override { return {}; }
  double cpu_seconds() const override { return 0; }

  void assign(JobId id, Assignment assignment) override {
    PlayedJob& job = jobs_.at(id);
    EXPECT_TRUE(job.work.shards.empty());
    restores += assignment.restore ? 1 : 0;
    if (assignment.restore) job.learn(assignment.restore->patterns);
    job.work = std::move(assignment.work);
    job.learn(job.work.patterns);
  }

  void wait(PoolListener& listener, double /*seconds_left*/) override {
    const JobId id = random_.between(0, weather_.jobs - 1);
    PlayedJob& job = jobs_[id];
    if (!std::exchange(job.has_joined, true)) return listener.on_joined(id);
    if (job.work.shards.empty()) return;
    if (weather_.most_reports-- == 0) weather_.kills ? throw Killed() : throw Interrupted();
    const std::int64_t index = job.work.shards.front().next;
    // Losses that come by chance must not add up to blaming the case.
    if (index == weather_.fatal_case ||
        (random_.chance(weather_.loss_chance) && lost_on_.insert(index).second)) {
      job = {};
      return listener.on_left(id);
    }
    take_cases(job.work.shards, 1);
    const CaseReport report = run(job, index);
    if (!report.deferred) judged.push_back(index);
    listener.on_report(id, report);
  }

  void on_start(const Store& /*store*/, const std::string& /*pool*/) override {}
  void on_progress(const Store& /*store*/) override {}
  void on_finding(const Store& /*store*/, const Finding& finding) override {
    announced.push_back(finding.id);
  }

  std::vector<std::int64_t> judged;
  Names announced;
  int restores = 0;

 private:
  struct PlayedJob {
    void learn(const FindingPatterns& patterns) {
      for (const auto& [id, pattern] : patterns) ids.emplace(pattern.at("fault"), id);
    }

    bool has_joined = false;
    message::RunShards work;
    /// By fault.
    std::map<std::int64_t, std::string> ids;
  };

  CaseReport run(PlayedJob& job, std::int64_t index) const {
    CaseReport report{.index = index, .counters = {{"sum", index}}};
    if (index % 10 == 9) report.skipped = "unsupported";
    if (index % 10 == 9 || index % 7 != 3) return report;
    const std::int64_t fault = index % 5;
    if (!job.ids.contains(fault)) {
      if (!job.work.leads) return {.index = index, .deferred = true};
      const std::string& id = job.ids[fault] = fmt::format("{}-{}", weather_.prefix, index);
      report.pattern = {{"fault", fault}};
      report.finding = {id, "crash", "A crash", {{"finding.json", R"({"format": 1})"}}};
    }
    report.matched = job.ids.at(fault);
    return report;
  }

  Weather weather_;
  Random random_;
  std::vector<PlayedJob> jobs_;
  std::set<std::int64_t> lost_on_;
};

/// What users see of a run.
Json gist_of(const fs::path& folder) {
  const Totals totals = read_history(folder).totals;
  Json gist{{"cases", totals.cases}, {"skipped", totals.skipped}, {"counters", totals.counters}};
  for (const Finding& finding : totals.findings) gist["findings"].push_back({finding.id, finding.count});
  return gist;
}

class Campaigns : public testing::Test {
 protected:
  fs::path new_folder() { return scratch_.path() / std::to_string(folders_++); }

  /// Begins the run in `folder`, or resumes it.
  static PlayedPool play(const fs::path& folder, std::int64_t cases, const Weather& weather = {}) {
    static const PlainFront front;
    Store store(folder, Store::holds_run(folder));
    store.set(fact::options, Options().set(option::fuzzer, front.traits.name));
    PlayedPool pool(weather);
    try {
      run_campaign(store, pool, {.cases = cases}, pool, [] { return 0.0; });
    } catch (const Killed&) {
      // The store goes without another commit.
    }
    return pool;
  }

  fs::path played(std::int64_t cases, const Weather& weather = {}) {
    fs::path folder = new_folder();
    play(folder, cases, weather);
    return folder;
  }

  fs::path merged(const std::vector<fs::path>& parts) {
    std::vector<History> runs;
    std::ranges::transform(parts, std::back_inserter(runs), read_history);
    fs::path folder = new_folder();
    merge_runs(runs, folder, [](const std::string& /*note*/) {});
    return folder;
  }

 private:
  Scratch scratch_;
  int folders_ = 0;
};

TEST_F(Campaigns, OneJobCountsEachCase) {
  const Json expected = R"({"cases": 90, "skipped": {"unsupported": 10}, "counters": {"sum": 4950.0},
    "findings": [["case-3", 3], ["case-10", 3], ["case-17", 3], ["case-24", 2], ["case-31", 2]]})"_json;
  EXPECT_EQ(gist_of(played(100)), expected);
}

TEST_F(Campaigns, JobsAndTheirLossesChangeNothing) {
  const Json alone = gist_of(played(150));
  expect_property(20, [&](std::uint64_t seed) {
    const fs::path folder = new_folder();
    PlayedPool pool = play(folder, 150, {.jobs = *rc::gen::inRange(2, 7), .seed = seed, .loss_chance = 0.05});
    RC_ASSERT(gist_of(folder).dump() == alone.dump());
    std::ranges::sort(pool.judged);
    RC_ASSERT(pool.judged.size() == 150U);
    RC_ASSERT(std::ranges::adjacent_find(pool.judged) == pool.judged.end());
  });
}

TEST_F(Campaigns, ACaseThatEndsEveryJobIsGivenUp) {
  const fs::path folder = played(50, {.jobs = 2, .fatal_case = 20});
  EXPECT_EQ(gist_of(folder).at("skipped"), (Json{{"internal", 1}, {"unsupported", 5}}));
  EXPECT_TRUE(fs::exists(folder / "internal" / "20" / "failure.txt"));
}

TEST_F(Campaigns, AResumeEndsAsAnUnbrokenRunDoes) {
  const Json unbroken = gist_of(played(150));
  expect_property(20, [&](std::uint64_t seed, bool kills) {
    const fs::path folder = new_folder();
    const std::int64_t reports = *rc::gen::resize(100, rc::gen::inRange(0, 150));
    const PlayedPool first =
        play(folder, 150, {.jobs = 3, .seed = seed, .most_reports = reports, .kills = kills});
    const History between = read_history(folder);
    RC_ASSERT(between.facts.has(fact::abort) == kills);
    RC_ASSERT(between.totals.findings.size() >= first.announced.size());
    play(folder, 150, {.jobs = 2, .seed = seed});
    RC_ASSERT(gist_of(folder).dump() == unbroken.dump());
    RC_ASSERT(!read_history(folder).facts.has(fact::abort));
  });
}

TEST_F(Campaigns, ALargerBudgetRunsOnlyTheNewCases) {
  const fs::path folder = played(40);
  const PlayedPool again = play(folder, 100);
  EXPECT_EQ(again.judged.size(), 60);
  EXPECT_EQ(again.restores, 1);
  EXPECT_TRUE(again.announced.empty());
  EXPECT_EQ(gist_of(folder), gist_of(played(100)));
}

TEST_F(Campaigns, AnotherBuildCannotResume) {
  const fs::path folder = played(40);
  const Json before = gist_of(folder);
  EXPECT_THROW(play(folder, 100, {.fingerprint = "other"}), InputError);
  EXPECT_EQ(gist_of(folder), before);
}

TEST_F(Campaigns, ARunOfTheFirstFormatResumesInANewBundledPython) {
  const fs::path folder = played(40, {.path = "/old/python"});
  {
    Store store(folder, /*resume=*/true);
    store.clear(fact::is_complete);
    store.commit();
  }
  EXPECT_THROW(play(folder, 50, {.path = "/users/python", .fingerprint = "other"}), InputError);
  EXPECT_THROW(play(folder, 50, {.version = "2", .path = bundled_python(), .fingerprint = "other"}),
               InputError);
  EXPECT_EQ(play(folder, 50, {.path = bundled_python(), .fingerprint = "other"}).judged.size(), 10);
}

TEST_F(Campaigns, AMergeAddsUpAndHasEachFaultOnce) {
  const Json expected = R"({"cases": 108, "skipped": {"unsupported": 12}, "counters": {"sum": 5140.0},
    "findings": [["case-3", 4], ["case-10", 4], ["case-17", 4], ["other-24", 2], ["other-31", 2]]})"_json;
  EXPECT_EQ(gist_of(merged({played(20), played(100, {.prefix = "other"})})), expected);
}

TEST_F(Campaigns, AMergeCountsNoRunTwice) {
  const fs::path first = played(20);
  const fs::path second = played(30);
  const fs::path both = merged({first, second});
  EXPECT_EQ(gist_of(merged({first, both, second})), gist_of(both));
  EXPECT_THROW(merged({both, merged({second, played(10)})}), InputError);
}

TEST_F(Campaigns, RunsOfDifferentBuildsAreNotMerged) {
  EXPECT_THROW(merged({played(20), played(20, {.version = "2"})}), InputError);
}

}  // namespace
}  // namespace jostle
