#pragma once

#include <span>

#include "campaign/history.hpp"

namespace jostle {

/// What some runs say to someone who only wants to hear what is new.
struct Digest {
  struct Item {
    /// With its count over all the runs.
    Finding finding;
    /// The first run that has it.
    const History* run;
    std::optional<Acceptance> known;

    fs::path folder() const { return run->folder_of(finding); }
    /// The target's message or the size of the error, if the finding's files can still be read. It never
    /// quotes the user's texts.
    std::string detail() const;
  };

  explicit Digest(std::span<const History> all);

  std::int64_t new_count() const;
  Json to_json() const;

  std::span<const History> runs;
  /// The new ones first, and otherwise in the order of discovery.
  std::vector<Item> items;
  /// Of the entries that no run met, those whose cases pass now, and those that could not be replayed.
  std::vector<Acceptance> fixed, unseen;
  /// A line for each run that judged too little, which starts with its target.
  std::vector<std::string> shortfalls;
};

}  // namespace jostle
