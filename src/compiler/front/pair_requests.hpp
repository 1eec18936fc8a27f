// What a compiler's job answers about two models.
#pragma once

#include "protocol/requests.hpp"

namespace jostle::message {

/// A value of A that B has too, or was meant to have. Errors are relative, and negative if they are unknown.
struct PairedValue {
  std::string name;
  std::string op;
  /// The place of its node in A, from 1. 0 for an input.
  int node = 0;
  /// Of B as it is, with all the rounding so far.
  double error = -1;
  /// Of B without its rounding, since the last values that were right.
  double own_error = -1;
  double allowance = -1;
  /// The share of its elements that B's quantiser saturates.
  double saturated = 0;
  bool departs = false;
  JOSTLE_MESSAGE(PairedValue, name, op, node, error, own_error, allowance, saturated, departs)
};

/// How far an output of B as it is lies from A's, on the worst set of inputs.
struct OutputError {
  std::string name;
  /// The norm of the difference over that of the output. For integers, the share that differs. 1 with a
  /// `flaw`.
  double relative = 0;
  double largest = 0;
  /// What no number can say, such as "has another shape". Mostly empty.
  std::string flaw;
  JOSTLE_MESSAGE(OutputError, name, relative, largest, flaw)
};

struct PairVerdict {
  CaseVerdict verdict;
  /// The first value of A that B gets wrong, or empty.
  std::string first;
  /// Its node's place, as in `PairedValue`.
  int first_node = 0;
  std::vector<OutputError> outputs;
  /// In A's order, on the set of inputs that failed, or else the worst of all sets.
  std::vector<PairedValue> values;
  JOSTLE_MESSAGE(PairVerdict, verdict, first, first_node, outputs, values)
};

/// Asks whether the model `against` computes what the case at `path` does.
struct CheckPair {
  using Reply = PairVerdict;
  RawPath path;
  RawPath against;
  JOSTLE_MESSAGE(CheckPair, path, against)
};

struct ReducedPair {
  /// On the whole pair, and on the reduced one.
  PairVerdict whole;
  CaseVerdict verdict;
  std::string first;
  /// Of both models together.
  int nodes_before = 0;
  int nodes = 0;
  std::string listing;
  std::string against_listing;
  /// A case folder, with B as `against_file` in it.
  Files files;
  JOSTLE_MESSAGE(ReducedPair, whole, verdict, first, nodes_before, nodes, listing, against_listing)
};

inline constexpr const char* against_file = "against.onnx";

struct ReducePair {
  using Reply = ReducedPair;
  RawPath path;
  RawPath against;
  JOSTLE_MESSAGE(ReducePair, path, against)
};

}  // namespace jostle::message
