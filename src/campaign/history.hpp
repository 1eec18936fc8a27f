#pragma once

#include "campaign/store.hpp"

namespace jostle {

/// When something was first seen in a run.
struct Moment {
  std::int64_t attempts;
  double seconds;
};

class Front;

/// What a run has stored so far.
struct History {
  struct Reach {
    std::int64_t key;
    Moment first;
  };

  struct Sample {
    Moment moment;
    double coverage;
    std::int64_t faults;
  };

  fs::path folder;
  Facts facts;
  Options options;
  /// These two are empty if the run ended during set-up.
  Build build;
  Json support;
  Totals totals;
  /// One for each of `totals.findings`.
  std::vector<Moment> discoveries;
  /// By signal.
  std::map<std::string, std::vector<Reach>> coverage;
  /// Of `totals.measures`.
  std::vector<Sample> timeline;
  FindingPatterns patterns;

  const Front& front() const;
  /// Such as its name and version.
  std::string target() const { return facts.has(fact::build) ? build.title() : "no target"; }
  fs::path folder_of(const Finding& finding) const { return folder / findings_folder / finding.id; }
};

/// Only reads, so the run may be going on. Throws InputError.
History read_history(const fs::path& folder);

/// The runs that `path` is or directly holds, sorted. Throws InputError if there is none.
std::vector<fs::path> find_runs(const fs::path& path);

}  // namespace jostle
