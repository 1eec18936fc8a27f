// A fuzzer has two halves. Its `Backend` does the work in a job. Its `Front` tells the main process all that
// is particular to it, so that no other code there needs to know which fuzzers exist.
#pragma once

#include "campaign/accuracy.hpp"
#include "campaign/history.hpp"
#include "protocol/command.hpp"
#include "protocol/job.hpp"

namespace jostle {

struct Page;
class Comparison;
class VerdictPrinter;

/// For each of the `others` that is one of the `known` faults, the id of that.
using Aliases = std::map<std::string, std::string>;
using FaultMatcher = std::function<Aliases(const FindingPatterns& known, const FindingPatterns& others)>;

/// What serves a run's jobs from outside, such as a server. It lasts as long as this object.
struct Helpers {
  /// For the jobs, beside those that the run stores.
  Options options;
  std::function<double()> cpu_seconds = [] { return 0.0; };
};

/// Runs a finding again, and gives the printer its verdicts. Throws InputError.
using Replayer = std::function<void(const fs::path& folder, const Record& record, VerdictPrinter& printer)>;

/// How a finding or a case is tried on one release after another.
struct ReleaseTest {
  /// The environment that has the releases.
  std::string environment;
  /// For a job on the bundled release. Another takes its `python`.
  Options options;
  /// Throws as `Job::ask` does.
  std::function<CaseVerdict(Job&)> run;
};

class Front {
 public:
  struct Traits {
    /// As in `jostle fuzz NAME`, and in what is stored.
    std::string name;
    /// Over its keys in `doctor --settings`.
    std::string settings_heading;
    /// The option that names what it tests, by which `replay` and `compare` know that it is meant.
    const OptionEntry* subject = nullptr;
    /// Whether one job runs all the cases of a machine, on threads.
    bool is_threaded = false;
    /// How many findings a run announces as it goes.
    std::int64_t most_announced = INT64_MAX;
    /// Whether the cases of --keep-corpus are run again, as the first of a run.
    bool runs_kept_cases = false;
    /// Set if an id may be that of findings of several kinds. Accepting another kind does not cover this.
    std::string worst_kind;
  };

  explicit Front(Traits own) : traits(std::move(own)) {}
  virtual ~Front() = default;

  const Traits traits;

  /// The front of a run with these options, or of a finding with these fields, if it has several kinds.
  virtual const Front& variant_for(const Json& /*fields*/) const { return *this; }

  // The command line.

  /// Its part of `fuzz NAME`, and of `replay`, `bisect`, `compare` and `report`: options, and examples.
  virtual Command part_of(std::string_view command) const = 0;
  /// Those that are its alone.
  virtual std::vector<Command> commands() const { return {}; }
  /// Makes what the user has given ready for a job. Throws InputError.
  virtual Options complete(Options given) const = 0;
  /// The same for `fuzz`.
  virtual Options complete_for_run(const Options& given, bool /*resumes*/) const { return complete(given); }
  /// Throws InputError for a mistake in the options, which is one error and not one for each finding.
  virtual Replayer make_replayer(const Options& given, const Record& first) const = 0;
  /// Null if `compare` does not serve it.
  virtual const Comparison* comparison() const { return nullptr; }
  /// Does what its own options of `report` ask for.
  virtual void on_report(const Options& /*given*/, const std::vector<fs::path>& /*runs*/) const {}
  /// Adds to a run what those options bring to its report.
  virtual void annotate(History& /*run*/, const Options& /*given*/) const {}

  // Releases.

  /// The environment that has other releases of the build of this name, or "".
  virtual std::string releases_of(const std::string& /*build_name*/) const { return {}; }
  /// The cases that `bisect` takes at a path that holds no finding. Throws InputError.
  virtual std::vector<fs::path> cases_at(const fs::path& /*path*/) const { return {}; }
  /// For one of those, or with its `record` for a finding. Throws InputError.
  virtual ReleaseTest release_test(const Options& /*given*/, const fs::path& path,
                                   const Record* /*record*/) const {
    throw InputError("{}: a finding of `fuzz {}` belongs to no release", path.string(), traits.name);
  }

  // A run.

  virtual Helpers start_helpers(const Options& /*options*/, const fs::path& /*run*/,
                                bool /*is_remote*/) const {
    return {};
  }
  /// Under which --keep-corpus has the cases. It is the same in every version of the target.
  virtual std::string corpus_name(const Options& /*options*/) const { return {}; }
  /// Adds a `CaseReport::measures` to the `sum`, which starts as null.
  virtual void add_measures(Json& /*sum*/, const Json& /*more*/) const {}
  /// For jobs and runs that could not hear of each other's findings.
  virtual FaultMatcher make_matcher() const {
    return [](const FindingPatterns& /*known*/, const FindingPatterns& /*others*/) { return Aliases(); };
  }
  /// Once the run has spent its budget.
  virtual void finish(Store& /*store*/, const Options& /*options*/, int /*jobs*/) const {}
  /// Writes what its own options of `fuzz` ask for.
  virtual void after_summary(Store& /*store*/) const {}

  // Merging.

  /// Runs are merged only if this is the same.
  virtual std::string subject_of(const History& run) const { return run.build.identity(); }
  /// Makes the run fit to be added to one that has this `support`.
  virtual void prepare_merge(History& /*run*/, Json& /*support*/) const {}

  // Known findings. Users commit their copies, so those hold none of the users' data.

  virtual Files copy_of(const fs::path& folder, const Record& /*record*/) const {
    return read_folder(folder);
  }
  virtual std::string public_title(const Record& record) const { return record.title; }
  /// Whether the titles and details of the run's findings quote the user's data.
  virtual bool quotes_data(const History& /*run*/) const { return false; }
  /// What a regression test needs beside the copy.
  virtual Files test_files(const History& /*run*/, const fs::path& /*folder*/,
                           const Record& /*record*/) const {
    return {};
  }
  virtual std::vector<Accuracy> accuracies_of(const History& /*run*/) const { return {}; }

  // Reports.

  /// A drawing of the finding for its card, as trusted markup.
  virtual std::string drawing_of(const Record& /*record*/) const { return {}; }
  /// Such as "12 blocks", for the line of progress. It may be empty.
  virtual std::string reach_of(const Totals& /*totals*/) const { return {}; }
  /// What `fuzz --json` adds to the figures of every run, and the same for people.
  virtual Json figures_of(const History& run) const = 0;
  virtual std::string summary_of(const History& run) const = 0;
  /// Why the run's cases tested too little, as one line. Empty if they tested enough.
  virtual std::string shortfall_of(const History& run) const = 0;
  /// What tells runs with these options from others before anything else, such as their strategy.
  virtual std::string approach_of(const Options& options) const = 0;
  /// Whether one of its own `commands` wrote the folder, which `report` then takes as it does a run.
  virtual bool has_result_in(const fs::path& /*folder*/) const { return false; }

  /// For such folders: puts them at the top of a page, or gives their report in another `format`. Both throw
  /// InputError.
  virtual void add_results(Page& /*page*/, const std::vector<fs::path>& /*folders*/) const {}
  virtual std::string text_of_results(const std::vector<fs::path>& /*folders*/,
                                      const std::string& /*format*/) const {
    return {};
  }

  /// It is to be written into `folder`.
  virtual Page page_of(const std::vector<History>& runs, const fs::path& folder) const = 0;
};

/// A program calls this for each fuzzer as it starts. The first is meant where nothing names one.
void register_front(const Front& front);
const std::vector<const Front*>& fronts();
/// Null if there is none.
const Front* find_front(const std::string& name);
/// Throws InputError if there is none.
const Front& front_named(const std::string& name);
const Front& front_of(const Options& options);

}  // namespace jostle
