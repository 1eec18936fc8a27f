// Classification losses, which ONNX defines by function bodies.
#include "ops/families/families.hpp"

namespace jostle {
namespace {

void draw_loss(Draft& draft) {
  Shape samples = draft.filled_subject(2);
  const std::int64_t classes = samples[1];
  samples.erase(samples.begin() + 1);
  draft.positions(samples, classes);
  if (draft.random.chance(0.5)) draft.operand({classes}, Domain::positive);
  draft.maybe("ignore_index", draft.random.between(-1, classes));
  draft.choice("reduction", {"none", "none", "sum", "mean"});
  draft.outputs(draft.random.between(1, std::ssize(draft.schema.outputs)));
}

}  // namespace

Operators loss_operators() {
  return {
      {"NegativeLogLikelihoodLoss", Rounding::own, nullptr, draw_loss, "Loss", 0.15},
      {"SoftmaxCrossEntropyLoss", Rounding::own, nullptr, draw_loss, "Loss", 0.15},
  };
}

}  // namespace jostle
