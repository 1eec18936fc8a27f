#include "campaign/bisection.hpp"
#include "campaign/finding_folders.hpp"
#include "cli/bisect_output.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "cli/release_jobs.hpp"
#include "setup/releases.hpp"

namespace jostle {
namespace {

/// A bad access to memory need not crash each time.
constexpr int passes_after_crash = 3;

Json as_release(const Given& given) {
  const std::string version = split_requirement("--since==" + lower_case(given.words.back())).second;
  if (version == "latest") throw InputError("--since: expected a version, such as 1.20");
  return version;
}

const Option<Names> bisected_paths = paths_option("PATH", "A run, a finding, or a case that `check` takes");
const Option<std::string> since_option(
    "--since VERSION", "Try no older release (default: as many of the latest as fit in 30 GB)",
    {.read = as_release, .scope = Scope::command});
const Option<bool> installed_only("--installed",
                                  "Download nothing, and try only the releases that are installed",
                                  plain_own_rules);

/// A finding or a case.
struct Suspect {
  std::string id;
  fs::path path;
  ReleaseTest test;
  std::optional<Record> record;
  ReleaseRange range;
  bool is_tried = false;
  /// Why the file cannot be used, whatever the release.
  std::string flaw;

  bool is_judged() const { return !range.fails_on.empty() || !range.passes_on.empty(); }

  /// The release that it was found on, and that of the baseline.
  Names hints() const {
    Names releases;
    for (const char* build : {"target", "baseline"}) {
      if (record && record->fields.value(build, Json()).is_object())
        releases.push_back(release_of(record->fields.at(build).get<Build>().version));
    }
    return releases;
  }

  std::string text(const char* field) const {
    return record && record->fields.value(field, Json()).is_string() ? record->fields.at(field) : "";
  }
};

/// Nothing if the path is neither a run nor holds findings.
std::optional<std::vector<fs::path>> findings_at(const fs::path& path) try {
  return finding_folders(path);
} catch (const InputError&) {
  if (Store::holds_run(path)) throw;
  return std::nullopt;
}

class Bisector {
 public:
  explicit Bisector(const Options& given) : given_(given) {}

  void add(const fs::path& path) {
    attempt([&] {
      if (const auto folders = findings_at(path)) return add_findings(path, *folders);
      for (const Front* front : fronts()) {
        for (const fs::path& each : front->cases_at(path)) {
          attempt([&] { suspects_.push_back({each, each, front->release_test(given_, each, nullptr)}); });
        }
      }
    });
  }

  ExitStatus run() {
    std::ranges::stable_sort(suspects_, {},
                             [](const Suspect& each) { return severity_named(each.text("severity")); });
    std::map<std::string, std::vector<Suspect*>> by_environment;
    for (Suspect& each : suspects_) by_environment[each.test.environment].push_back(&each);
    for (const auto& [environment, suspects] : by_environment) bisect(suspects);
    std::vector<Bisected> all;
    all.reserve(suspects_.size());
    for (const Suspect& each : suspects_) {
      if (each.flaw.empty())
        all.push_back({each.id, each.text("severity"), each.record.has_value(), each.range});
    }
    print_bisected(all, given_[option::json]);
    if (status_ != ExitStatus::done || std::ranges::any_of(suspects_, &Suspect::is_judged)) return status_;
    print_error("nothing was judged");
    return ExitStatus::nothing_judged;
  }

 private:
  /// One bad path does not stop the others.
  void attempt(const std::function<void()>& step) try { step(); } catch (const InputError& error) {
    refuse(error.what());
  }

  void refuse(const std::string& cause) {
    print_error(cause);
    status_ = std::max(status_, ExitStatus::bad_input);
  }

  void add_findings(const fs::path& path, const std::vector<fs::path>& folders) {
    if (folders.empty()) print_error(path.string() + ": the run has no findings");
    for (const fs::path& folder : folders) {
      attempt([&] {
        const Record record = read_unlinked_record(folder);
        suspects_.push_back(
            {record.id, folder, front_named(record.fuzzer).release_test(given_, folder, &record), record});
      });
    }
  }

  static CaseVerdict judge(Suspect& suspect, Job& job) try {
    CaseVerdict verdict = suspect.test.run(job);
    suspect.is_tried = true;
    const int passes = suspect.text("kind") == format_as(Verdict::crash) ? passes_after_crash : 1;
    for (int passed = 1; passed < passes && verdict.verdict == Verdict::pass; ++passed)
      verdict = suspect.test.run(job);
    return verdict;
  } catch (const InputError& error) {
    if (!suspect.is_tried) suspect.flaw = error.what();
    return {Verdict::inconclusive, error.what()};
  }

  /// They share an environment. Each step serves the release that most of them ask for, since a job takes far
  /// longer to start than to judge a case.
  void bisect(const std::vector<Suspect*>& suspects) {
    Names wanted;
    for (const Suspect* each : suspects) std::ranges::copy(each->hints(), std::back_inserter(wanted));
    ReleaseJobs jobs(suspects.front()->test, given_[since_option], wanted, given_[installed_only]);
    std::map<Suspect*, Bisection> searches;
    for (Suspect* each : suspects) {
      const Names hints = each->record ? each->hints() : Names{jobs.bundled()};
      Names releases = jobs.releases();
      // A regression came after its baseline.
      if (hints.size() > 1 && contains(releases, hints[1]) && !is_older(hints[0], hints[1]))
        std::erase_if(releases, [&](const std::string& release) { return is_older(release, hints[1]); });
      searches.emplace(each, Bisection(releases, hints));
    }
    // By release and options, why no job starts.
    std::map<std::pair<std::string, Json>, std::string> obstacles;
    while (true) {
      std::map<std::string, std::vector<Suspect*>> askers;
      for (const auto& [suspect, search] : searches) {
        if (const std::optional<std::string> release = search.next()) askers[*release].push_back(suspect);
      }
      if (askers.empty()) break;
      const auto& [release, some] =
          *std::ranges::max_element(askers, {}, [](const auto& each) { return each.second.size(); });
      for (Suspect* suspect : some) {
        std::string& obstacle = obstacles[{release, suspect->test.options}];
        try {
          if (obstacle.empty())
            searches.at(suspect).record(release,
                                        judge(*suspect, jobs.job_for(release, suspect->test.options)));
        } catch (const std::runtime_error& error) {
          obstacle = one_line(error.what(), 300);
          print_note(fmt::format("Skipping {} {}: {}", suspect->test.environment, release, obstacle));
        }
        if (!obstacle.empty()) searches.at(suspect).skip(release, obstacle);
        if (suspect->flaw.empty()) continue;
        refuse(suspect->flaw);
        searches.erase(suspect);
      }
    }
    for (const auto& [suspect, search] : searches) {
      suspect->range = search.result(jobs.is_whole());
      suspect->range.package = requirement_of(suspect->test.environment).package;
      const std::optional<ReleaseRange> earlier =
          suspect->record ? releases_in(*suspect->record) : std::nullopt;
      // What was judged nowhere must not pass for an answer.
      if (!suspect->record || !suspect->is_judged()) continue;
      if (earlier) suspect->range.add(*earlier);
      store(*suspect);
    }
  }

  void store(const Suspect& suspect) try {
    record_releases(suspect.path, suspect.range);
  } catch (const std::runtime_error& error) {
    print_error(error.what());
    status_ = ExitStatus::broken;
  }

  const Options& given_;
  std::vector<Suspect> suspects_;
  ExitStatus status_ = ExitStatus::done;
};

ExitStatus bisect(const Options& given) {
  Bisector bisector(given);
  for (const std::string& path : given[bisected_paths]) bisector.add(path);
  return bisector.run();
}

}  // namespace

Command bisect_command() {
  return with_parts(
      {"bisect",
       "Find the first release on PyPI that has each finding, and the one that fixed it",
       {bisected_paths, since_option, installed_only,
        option::json.as("Print one JSON object for each finding")},
       "It installs the releases that it needs, and writes the answer into each finding.\n\nExamples:\n"
       "  jostle bisect night",
       bisect});
}

}  // namespace jostle
