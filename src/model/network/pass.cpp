#include "model/network/pass.hpp"
#include <cfloat>

namespace jostle::model {
namespace {

constexpr std::array tensors_of_a_pass{&Pass::logits, &Pass::features, &Pass::neurons, &Pass::scaled,
                                       &Pass::gradient};

bool is_padded(const at::Tensor& tokens, const at::Tensor& mask) {
  return mask.defined() && mask.size(1) == tokens.size(1) && !mask.all().item<bool>();
}

/// Of [rows, tokens, neurons].
at::Tensor mean_of_tokens(const at::Tensor& tokens, const at::Tensor& mask) {
  if (!is_padded(tokens, mask)) return tokens.mean(1);
  return (mask / mask.sum(1, true)).unsqueeze(1).to(tokens.device()).bmm(tokens).squeeze(1);
}

/// Of [rows, steps, directions, units]. Past a text's end it is 0.
at::Tensor step_of(const at::Tensor& steps, std::int64_t step, const at::Tensor& mask) {
  if (step >= steps.size(1)) return at::zeros_like(steps.select(1, 0).flatten(1));
  if (!is_padded(steps, mask)) return steps.select(1, step).flatten(1);
  const at::Tensor chosen = mask * (mask.cumsum(1) == step + 1);
  return chosen.unsqueeze(1).to(steps.device()).bmm(steps.flatten(2)).squeeze(1);
}

}  // namespace

Pass Pass::join(std::span<const Pass> passes) {
  Pass whole;
  for (at::Tensor Pass::* part : tensors_of_a_pass) {
    if (!(passes.front().*part).defined()) continue;
    const std::vector<at::Tensor> pieces = map_to_vector(passes, part);
    whole.*part = (pieces.size() == 1 ? pieces.front() : at::cat(pieces)).contiguous();
  }
  return whole;
}

Pass Pass::select(const std::vector<std::int64_t>& rows) const {
  Pass chosen;
  for (at::Tensor Pass::* part : tensors_of_a_pass) {
    if ((this->*part).defined()) chosen.*part = (this->*part).index_select(0, integer_list(rows));
  }
  return chosen;
}

at::Tensor neurons_of(const at::Tensor& value, const Tap& tap, std::int64_t rows, const at::Tensor& mask) {
  const at::Tensor real = value.to(at::kFloat);
  if (tap.recurrence) {
    const at::Tensor steps = (tap.recurrence->has_batch_first ? real : real.permute({2, 0, 1, 3}));
    return tap.recurrence->step < 0 ? mean_of_tokens(steps.flatten(2), mask)
                                    : step_of(steps, tap.recurrence->step, mask);
  }
  if (real.dim() <= 2 && real.size(0) == rows) return real.reshape({rows, -1});
  if (tap.dense || real.dim() <= 2) return mean_of_tokens(real.reshape({rows, -1, real.size(-1)}), mask);
  return mask.defined() ? mean_of_tokens(real.flatten(2).transpose(1, 2), mask) : real.flatten(2).mean(2);
}

at::Tensor logits_of(const at::Tensor& scores, std::int64_t rows, bool are_probabilities, Head head) {
  constexpr double least_probability = 1e-37;
  at::Tensor flat = scores.to(at::kFloat).reshape({rows, -1});
  if (head == Head::values) return flat;
  if (head == Head::labels) return are_probabilities ? flat.logit(FLT_EPSILON) : flat;
  if (flat.size(1) == 1) flat = at::cat({are_probabilities ? 1 - flat : at::zeros_like(flat), flat}, 1);
  return are_probabilities ? flat.clamp_min(least_probability).log() : flat;
}

std::vector<std::int64_t> predictions_of(const at::Tensor& logits) { return integers_in(logits.argmax(1)); }

}  // namespace jostle::model
