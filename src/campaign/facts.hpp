// What a run stores beside its cases and findings. The keys and their JSON are part of the stored format.
#pragma once

#include <set>

#include "campaign/accuracy.hpp"
#include "protocol/build.hpp"
#include "protocol/common_options.hpp"

namespace jostle {

/// When a run is over: at whichever limit comes first. Both span resumes.
struct Budget {
  std::optional<double> seconds;
  /// Attempts, whether they were judged or skipped.
  std::optional<std::int64_t> cases;
  JOSTLE_MESSAGE(Budget, seconds, cases)

  bool has_limit() const { return seconds || cases; }
};

/// What replaying a known finding showed. It is `other` for one that is about something else.
enum class KnownState : std::uint8_t { other, fails, fixed, unchecked };
NLOHMANN_JSON_SERIALIZE_ENUM(KnownState, {{KnownState::other, "other"},
                                          {KnownState::fails, "fails"},
                                          {KnownState::fixed, "fixed"},
                                          {KnownState::unchecked, "unchecked"}})

/// An entry of the list of known findings that a run was given.
struct Acceptance {
  std::string id;
  std::string reason;
  std::string link;
  KnownState state = KnownState::other;
  /// A kind of finding that it does not cover, although that has its id.
  std::string except;
  JOSTLE_MESSAGE(Acceptance, id, reason, link, state, except)

  auto operator<=>(const Acceptance&) const = default;
  /// The reason and the link, on one line that is never empty.
  std::string justification() const {
    const std::string text = one_line(reason + " " + link, 4000);
    return text.empty() ? "accepted" : text;
  }
};

/// What the coordinator of a cluster saw and spent.
struct ClusterFigures {
  /// The most at once.
  std::int64_t jobs = 0;
  std::int64_t shards = 0;
  std::int64_t rounds = 0;
  /// Workers that have stopped answering count as none.
  double seconds_without_workers = 0;
  double coordinator_cpu_seconds = 0;
  JOSTLE_MESSAGE(ClusterFigures, jobs, shards, rounds, seconds_without_workers, coordinator_cpu_seconds)
};

/// Where one of the user's files has what a finding needs.
struct Occurrence {
  std::string path;
  /// The nodes of each of its first places, and the number of all places.
  std::vector<Names> nodes;
  std::int64_t count = 0;
  JOSTLE_MESSAGE(Occurrence, path, nodes, count)
};
/// By id, for each finding that was looked for.
using Occurrences = std::map<std::string, std::vector<Occurrence>>;

struct RunProgress {
  std::int64_t cases = 0;
  double seconds = 0;
  double cpu_seconds = 0;
  std::int64_t losing_streak = 0;
  /// The first that no shard has had.
  std::int64_t next_case = 0;
  JOSTLE_MESSAGE(RunProgress, cases, seconds, cpu_seconds, losing_streak, next_case)
};

template <class Value>
struct Fact {
  std::string key;
};

namespace fact {

inline const Fact<Options> options{"options"};
/// Random. By it, `merge` knows a run that it is given twice.
inline const Fact<std::string> id{"id"};
inline const Fact<Budget> budget{"budget"};
inline const Fact<Build> build{"build"};
/// As `Readiness::support`.
inline const Fact<Json> support{"support"};
inline const Fact<KeptCases> kept{"kept"};

inline const Fact<RunProgress> progress{"progress"};
inline const Fact<Json> measures{"measures"};
inline const Fact<std::map<std::string, double>> counters{"counters"};
inline const Fact<ClusterFigures> cluster{"cluster"};
/// Why the run has not reached its end.
inline const Fact<std::string> abort{"abort"};
/// As --fail-on-findings.
inline const Fact<bool> is_gate{"fail_on_findings"};
/// Whether it ran out of cases, and not of time.
inline const Fact<bool> is_complete{"is_complete"};

/// The `KnownEntry` list of --known, until it has been replayed.
inline const Fact<Json> known_to_check{"known_to_check"};
/// Its ids, its entries, and what the jobs are told of it.
inline const Fact<std::set<std::string>> known{"known"};
inline const Fact<std::vector<Acceptance>> accepted{"accepted"};
inline const Fact<FindingPatterns> accepted_patterns{"accepted_patterns"};
inline const Fact<std::vector<Accuracy>> accepted_accuracies{"accepted_accuracies"};

inline const Fact<Occurrences> occurrences{"occurrences"};

/// Of a merged run: the ids of its parts, and why any of them judged too little.
inline const Fact<std::set<std::string>> parts{"parts"};
inline const Fact<std::set<std::string>> shortfalls{"shortfalls"};

/// The value of an option whose scope is `remembered`.
template <class Value = Json>
Fact<Value> of(const OptionEntry& entry) {
  return {replaced(entry.key, "-", "_")};
}

}  // namespace fact

struct Facts {
  template <class Value>
  bool has(const Fact<Value>& fact) const {
    return all.contains(fact.key) && !all.at(fact.key).is_null();
  }

  /// Empty if it was never set.
  template <class Value>
  Value operator[](const Fact<Value>& fact) const {
    return has(fact) ? all.at(fact.key).template get<Value>() : Value();
  }

  template <class Value>
  void set(const Fact<Value>& fact, const std::type_identity_t<Value>& value) {
    all[fact.key] = value;
  }

  Json all = Json::object();
};

}  // namespace jostle
