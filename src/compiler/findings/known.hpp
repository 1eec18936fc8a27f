#pragma once

#include "compiler/findings/pattern.hpp"

namespace jostle {

/// The findings of a run so far, for telling cheaply that a failure is one of them. A symptom or a pattern
/// only nominates a finding. It matches when switching off its pass, or cutting out its nodes, cures the
/// case.
class KnownFindings {
 public:
  /// Of a `CaseReport::pattern`.
  void add(const std::string& id, const Json& learnt);
  /// Makes `explain` depend only on what was added: a near miss gets a second look until a pattern says that
  /// it has been `looked` at.
  void count_no_sightings() { counts_sightings_ = false; }
  /// The near misses that have asked for a second look since the last call.
  std::set<std::string> take_looks() { return std::exchange(looks_, {}); }
  /// A form in which the user has accepted a finding. Its id then goes only to failures that have all that
  /// some such form needed, since a wider fault is a regression. A fixed finding's form is empty, and covers
  /// nothing.
  void accept(const std::string& id, const Json& form);
  /// The id of an entry that has no copy, and so covers only what has that id.
  void list(const std::string& id) { listed_.insert(id); }
  /// Whether the run has the finding only in a form of less `merit`. One that was stored without any keeps
  /// its files.
  bool is_outranked(const std::string& id, const Json& merit) const {
    return !merits_.at(id).is_null() && merits_.at(id) < merit;
  }
  bool is_accepted(const std::string& id) const { return accepted_.contains(id); }
  /// Those of an accepted finding's forms, as `find_controls` lists them.
  Json controls_of(const std::string& id) const;

  struct Identity {
    std::string id;
    /// Whether the run has that finding already.
    bool is_earlier;
  };
  /// The finding that a freshly reduced pattern belongs to. That is never one that it is `wider_than`.
  Identity identify(const Pattern& pattern, const std::string& culprit, const Trial& reduced,
                    const std::set<std::string>& wider_than = {}) const;

  /// The finding that explains the failure of case `index`, or else what still fails once the known patterns
  /// are cut out.
  std::variant<std::string, Failure> explain(Failure failure, std::int64_t index, Target& target);

  /// A reduced case that seemed to hang, and proved only slow.
  void add_slow(const Graph& graph);
  /// Whether a suspected hang has the operators of such a case. Finding that out costs more than the time
  /// limit, so it is done again ever less often.
  bool explains_as_slow(const Graph& graph);

 private:
  /// Whether to reduce the case although the pattern's pass is at fault, since its `nodes` have a near miss
  /// that the pattern lacks. That may be another fault of the pass, and is looked into ever less often.
  bool wants_second_look(std::size_t pattern, const std::set<std::size_t>& nodes, const Trial& trial,
                         std::int64_t index);

  /// False if the finding is accepted, and the failure lacks something that each accepted form needed.
  bool may_cover(const std::string& id, const Pattern& pattern, const Trial& reduced) const;

  struct Sightings {
    std::uint64_t count = 0;
    std::int64_t last_case = -1;
  };

  std::vector<std::pair<std::string, Pattern>> patterns_;
  std::map<std::string, std::vector<Pattern>> accepted_;
  std::set<std::string> listed_;
  std::map<std::string, Json> merits_;
  std::map<std::string, std::vector<Json>> controls_;
  std::map<std::pair<std::size_t, std::string>, Sightings> near_misses_;
  /// How often the operators of each slow case have been seen.
  std::map<Names, std::uint64_t> slow_;
  bool counts_sightings_ = true;
  std::set<std::string> looks_;
  std::set<std::string> looked_;
};

}  // namespace jostle
