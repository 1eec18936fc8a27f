#pragma once

#include "campaign/store.hpp"

namespace jostle {

/// When something was first seen in a run.
struct Moment {
  std::int64_t attempts;
  double seconds;
};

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
  Json options;
  /// Null if the run ended during set-up.
  Json build;
  Totals totals;
  /// One for each of `totals.findings`.
  std::vector<Moment> discoveries;
  /// By signal.
  std::map<std::string, std::vector<Reach>> coverage;
  /// What the set-up learnt.
  Json support;
  /// Of `totals.measures`.
  std::vector<Sample> timeline;
  /// What was worked out from the findings when the run last stopped.
  Json afterword;
  /// As `Store::patterns`.
  std::vector<Json> patterns;
  /// All that `Store::get` gives, by key.
  Json facts = Json::object();

  Json fact(const std::string& key, const Json& fallback = {}) const;
  fs::path folder_of(const Finding& finding) const { return folder / findings_folder / finding.id; }
};

/// Only reads, so the run may be going on. Throws InputError.
History read_history(const fs::path& folder);

/// The runs that `path` is or directly holds, sorted. Throws InputError if there is none.
std::vector<fs::path> find_runs(const fs::path& path);

}  // namespace jostle
