// What a job knows of the faults found so far, so that it neither reduces nor generates them again.
#pragma once

#include <deque>

#include "base/random.hpp"
#include "library/compiled/diagnosis.hpp"

namespace jostle::library {

/// The pattern of a finding.
struct FaultPattern {
  std::string stage;
  /// Its verdict, or "alias".
  std::string symptom;
  std::string error;
  std::string part;
  std::set<std::string> features;
  /// Its one signature, by which runs are merged.
  Words signatures;

  static FaultPattern of(const Diagnosis& diagnosis);
  /// Whether a reduced failure has the same cause: it fails alike, and has all that this needs.
  bool covers(const FaultPattern& other) const;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(FaultPattern, stage, symptom, error, part, features,
                                                signatures)

class KnownFaults {
 public:
  struct Entry {
    /// Empty for what only a fast tier shows. That matches no failure with more features.
    std::string id;
    FaultPattern pattern;
    /// How many programs have had its features, and how many of those showed it.
    double programs = 4;
    double repeats = 1;

    bool is_in(const std::set<std::string>& features) const {
      return !pattern.features.empty() && std::ranges::includes(features, pattern.features);
    }
  };

  void add(const std::string& id, const FaultPattern& pattern);
  /// Null if there is none. Otherwise it counts as a repeat.
  const Entry* match(const FaultPattern& reduced);
  const Entry* match_error(const Fault& fault);
  /// The id of a finding that is this fault with needless operations, or empty. A crash gives way only to a
  /// crash.
  std::string narrower_than(const FaultPattern& reduced) const;
  /// The fault that the program most likely has, if any is likely enough to be worth a test.
  Entry* suspect(const std::set<std::string>& features, const Fault& fault);

  void count_program(const std::set<std::string>& features);
  /// Whether to refuse a step that completes a known fault. That is as likely as the fault is to show.
  bool avoids(const std::set<std::string>& before, const std::set<std::string>& after, Random& random) const;

 private:
  std::deque<Entry> entries_;
};

}  // namespace jostle::library
