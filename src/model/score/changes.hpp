// The changes that a score is taken under. They depend on the seed and the input, and on no model.
#pragma once

#include "model/setup/survey.hpp"

namespace jostle::model {

/// A row of a piece, under one kind of change at one strength.
struct Draw {
  std::int64_t row;
  /// Negative for the input as it is.
  int kind;
  /// From 1.
  int strength;
};

class Changes {
 public:
  virtual ~Changes() = default;

  /// Leaves out the draws that an input has no room for, such as another name in a text without one. Returns
  /// a batch of the rest, which is undefined if there are none.
  virtual at::Tensor apply(const Piece& piece, std::vector<Draw>& draws) const = 0;

  Names kinds;
  int strengths = 0;
};

/// The kinds that `--set mutations` names, or all that suit the inputs. Throws InputError.
std::unique_ptr<Changes> make_changes(Context& context, const Inputs& inputs);

}  // namespace jostle::model
