#pragma once

#include <span>

#include "campaign/bisection.hpp"
#include "campaign/history.hpp"

namespace jostle {

/// What some runs say to someone who only wants to hear what is new, and what matters most.
struct Digest {
  struct Item {
    /// With its count over all the runs.
    Finding finding;
    /// The first run that has it in its most severe form.
    const History* run;
    std::optional<Acceptance> known;
    /// The pass that is to blame, or empty.
    std::string pass;
    std::optional<ReleaseRange> releases;
    /// Nothing if no file of the user's was searched for it.
    std::optional<std::vector<Occurrence>> occurrences;

    fs::path folder() const { return run->folder_of(finding); }
    /// The target's message or the size of the error, if the finding's files can still be read. It never
    /// quotes the user's texts.
    std::string detail() const;
    bool occurs() const { return occurrences && !occurrences->empty(); }
    /// These are empty if nothing is known. The second has a line for each file.
    std::string releases_in_words() const { return releases ? releases->in_words() : ""; }
    Names occurrences_in_words() const;
    /// Its severity, and both of those, as sentences.
    std::string standing() const;
  };

  explicit Digest(std::span<const History> all);

  std::int64_t new_count() const;
  /// Such as "3 new findings: 1 high and 2 low", and what a baseline, `bisect` and the user's files add.
  std::string headline() const;
  Names remarks() const;
  Json to_json() const;

  std::span<const History> runs;
  /// The new ones first. Then those that occur in the user's files, then the more severe, those that no
  /// release has fixed, and the more frequent.
  std::vector<Item> items;
  /// Of the entries that no run met, those whose cases pass now, and those that could not be replayed.
  std::vector<Acceptance> fixed, unseen;
  /// A line for each run that judged too little, which starts with its target.
  std::vector<std::string> shortfalls;
};

}  // namespace jostle
