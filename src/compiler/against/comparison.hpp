// Judges whether B computes what A does, on one set of inputs after another. docs/algorithms.md has the
// outline.
#pragma once

#include "compiler/against/bodies.hpp"
#include "compiler/against/locating.hpp"
#include "compiler/against/ranges.hpp"
#include "compiler/front/pair_requests.hpp"

namespace jostle::against {

class Comparison {
 public:
  /// Both must outlive it, and have the same inputs and outputs. Throws Unsupported if their gaps differ.
  Comparison(const Model& original, const Model& copy);

  /// Runs A. False if its outputs hold no finite number. Throws a NoAnswer.
  bool run_original(const Values& inputs);
  /// Holds B against that run. Throws Unsupported, Unspecified or TooLarge.
  void judge_copy();
  /// Looks for the faults that only all the sets together can show.
  void conclude(bool is_made_up);

  const std::optional<Fault>& fault() const { return fault_; }
  /// `inputs` describes them for the detail, or is empty.
  message::PairVerdict verdict(const std::string& inputs) const;

  const Model& a;
  const Model& b;
  // Of the last set.
  const Values& inputs() const { return inputs_; }
  const OriginalRun& original() const { return *original_; }
  const Walk& walk() const { return walk_; }
  Likes likes() const;

 private:
  /// The fault that the walk has `seen`, with the place where it starts.
  Fault located(const Fault& seen);
  /// Returns its outputs.
  Values run_copy_plainly();
  void note_values(const PlainRun& run, const Likes& likes);
  /// Whether the walk would depart with A's numbers in that weight, which shows that B changed them rightly.
  bool is_needed(const SuspectWeight& suspect) const;
  void blame(Fault fault);
  std::string describe_errors() const;
  std::string describe_saturation() const;

  Values constants_;
  Weights weights_;
  Values inputs_;
  std::unique_ptr<OriginalRun> original_;
  Walk walk_;
  std::vector<Departure> departures_;
  std::optional<Fault> fault_;
  /// For each set.
  std::vector<std::vector<RangeUse>> ranges_;
  std::map<std::string, message::OutputError> errors_;
  std::vector<message::PairedValue> values_;
  /// The outputs that some set could judge.
  std::set<std::string> judged_;
  BodyCoverage bodies_;
};

}  // namespace jostle::against
