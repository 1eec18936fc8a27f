// What a relaxed run cannot show: whether the copy's types and scales can hold its values.
#pragma once

#include "compiler/against/walk.hpp"

namespace jostle::against {

/// The run of B as it is, beside the walk.
struct PlainRun {
  Values outputs;
  /// How far each value that has a like in A is from that, with all the rounding before it.
  std::map<std::string, double, std::less<>> errors;
  /// Set if a float overflows or vanishes, and the outputs suffer.
  std::optional<Fault> fault;
};

///  `expected` holds the outputs of A as it is.
PlainRun run_plainly(const Model& b, const Values& inputs, const Walk& walk, const OriginalRun& original,
                     const Likes& likes, const Values& expected);

/// A quantiser that loses much on every set of inputs, while those around it suit theirs. Inputs that are
/// unlike the calibration's strain them all. `sets` has each one's `Walk::ranges`.
std::optional<Fault> find_unfit_range(const std::vector<std::vector<RangeUse>>& sets, bool is_made_up);

/// An activation whose scale is not the one that the next layer's bias was quantised for, although the
/// model's other layers keep that rule.
std::optional<Fault> find_stray_scale(const Model& model);

/// The range of the quantiser that B applies to this input, if it has one.
std::optional<Limits> calibrated_range(const Model& b, const std::string& input);

}  // namespace jostle::against
