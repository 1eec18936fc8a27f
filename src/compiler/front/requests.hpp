// What a compiler's job answers beside protocol/requests.hpp.
#pragma once

#include <set>

#include "protocol/requests.hpp"

namespace jostle::message {

/// Judges a user's case or model, and after a failure finds its first wrong node.
struct Check {
  using Reply = Verdicts;
  RawPath path;
  JOSTLE_MESSAGE(Check, path)
};

struct Reduced {
  CaseVerdict verdict;
  int nodes_before = 0;
  int nodes = 0;
  /// The optimisation whose absence cures it, or empty.
  std::string pass;
  std::string listing;
  Files files;
  JOSTLE_MESSAGE(Reduced, verdict, nodes_before, nodes, pass, listing)
};

struct Reduce {
  using Reply = Reduced;
  RawPath path;
  JOSTLE_MESSAGE(Reduce, path)
};

struct Matches {
  std::map<std::string, std::string> aliases;
  JOSTLE_MESSAGE(Matches, aliases)
};

/// As `FaultMatcher`.
struct Match {
  using Reply = Matches;
  FindingPatterns known;
  FindingPatterns others;
  JOSTLE_MESSAGE(Match, known, others)
};

struct Places {
  /// By finding, the nodes of each place.
  std::map<std::string, std::vector<Names>> places;
  JOSTLE_MESSAGE(Places, places)
};

/// Looks in a user's model for the nodes that findings need.
struct Search {
  using Reply = Places;
  RawPath path;
  /// Their folders, by id.
  std::map<std::string, RawPath> findings;
  JOSTLE_MESSAGE(Search, path, findings)
};

/// Is refused if the target's coverage cannot be measured.
struct StartMeter {
  using Reply = Done;
  JOSTLE_MESSAGE(StartMeter)
};

struct Covered {
  enum class Outcome : std::uint8_t { ran, loaded_only, failed };
  Outcome outcome = Outcome::failed;
  std::vector<std::uint32_t> blocks;
  JOSTLE_MESSAGE(Covered, outcome, blocks)
};

struct Cover {
  using Reply = Covered;
  RawPath path;
  JOSTLE_MESSAGE(Cover, path)
};

struct CoverageSummary {
  /// As `coverage code --json` prints them.
  Json figures;
  JOSTLE_MESSAGE(CoverageSummary, figures)
};

struct SummarizeCoverage {
  using Reply = CoverageSummary;
  std::vector<std::uint32_t> blocks;
  JOSTLE_MESSAGE(SummarizeCoverage, blocks)
};

struct Reference {
  int operators = 0;
  /// Those that the generator draws.
  Names generated;
  int max_opset = 0;
  JOSTLE_MESSAGE(Reference, operators, generated, max_opset)
};

struct DescribeReference {
  using Reply = Reference;
  JOSTLE_MESSAGE(DescribeReference)
};

/// Shows that the reference, the worker and the oracle work together.
struct SelfTest {
  using Reply = CaseVerdict;
  JOSTLE_MESSAGE(SelfTest)
};

}  // namespace jostle::message
