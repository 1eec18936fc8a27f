// Runs the copy beside the original's values. Each value of B that is one of A, within what B's types may
// have lost since the last such, is replaced by it. So rounding never adds up, while a fault stays until the
// outputs.
#pragma once

#include "compiler/against/members.hpp"
#include "protocol/verdict.hpp"

namespace jostle::against {

/// The relaxed run of A.
class OriginalRun {
 public:
  OriginalRun(const Model& a, Values all);

  const Model& model;
  const Values values;

  struct Neighbor {
    const std::string* name;
    double distance;
  };
  /// The computed float values of this size, the nearest first.
  std::vector<Neighbor> neighbors_of(const Tensor& value) const;

 private:
  std::map<std::int64_t, std::vector<std::pair<const std::string*, std::vector<double>>>> samples_;
};

/// What a value of B was found to be in A.
struct Pairing {
  std::string original;
  double error = 0;
  double allowance = 0;
};

/// For values of B, the one of A that each is or was meant to be.
using Likes = std::map<std::string, std::string>;

/// How well a calibrated quantiser suits the numbers that it got.
struct RangeUse {
  const Node* node;
  /// The share of the elements that saturate.
  double saturated;
  /// The error of the result, relative to the operand.
  double loss;
  /// The same with the zero point that suits the operand.
  double shifted_loss;
  /// The span of the operand, relative to that of the range.
  double filled;
  double low, high;
};

/// Why B does not compute what A does.
struct Fault {
  enum class Cause : std::uint8_t { value, weight, overflow, scale, form };

  Cause cause;
  Verdict verdict;
  std::string detail;
  /// The value of B where it was seen or, once it is located, where it starts.
  std::string culprit;
  /// The first value of A that B gets wrong, if that is known.
  std::string first;
};

struct Walk {
  SteeredRun run;
  /// By the value of B.
  std::map<std::string, Pairing, std::less<>> pairs;
  std::vector<RangeUse> ranges;
  std::optional<Fault> fault;
  /// The outputs that could not be judged, and why.
  Names open;
  /// For an output that departs, and so is not among the `pairs`.
  std::map<std::string, Pairing, std::less<>> wrong_outputs;
};

/// Unless it `steers`, only the outputs are paired. Throws Unsupported, Unspecified or TooLarge.
Walk walk_beside(const OriginalRun& original, const Model& b, const Weights& weights, bool steers = true);

}  // namespace jostle::against
