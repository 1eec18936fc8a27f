// Classification losses, which ONNX defines by function bodies.
#include "ops/families/families.hpp"

namespace jostle {
namespace {

void check_loss(const Call& call) {
  require(call[0].dim() >= 2, "the input needs an axis of classes");
  if (call[0].numel() == 0) throw Unspecified("the input is empty");
  Shape samples = call.operand(0).shape();
  samples.erase(samples.begin() + 1);
  require(call[1].sizes().equals(samples), "the target must have one entry for each sample");
  require(!call.has(2) || call[2].sizes().equals({call[0].size(1)}),
          "the weights must have one entry for each class");
  require(!any_set((call[1] < 0) & (call[1] != call.integer_or("ignore_index", 0))), "a target is negative");
}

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
      with_check("NegativeLogLikelihoodLoss", check_loss, draw_loss, "Loss", 0.15),
      with_check("SoftmaxCrossEntropyLoss", check_loss, draw_loss, "Loss", 0.15),
  };
}

}  // namespace jostle
