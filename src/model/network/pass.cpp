#include "model/network/pass.hpp"

namespace jostle::model {

Pass Pass::join(std::span<const Pass> passes) {
  Pass whole;
  for (at::Tensor Pass::* part :
       {&Pass::logits, &Pass::features, &Pass::neurons, &Pass::scaled, &Pass::gradient}) {
    if (!(passes.front().*part).defined()) continue;
    std::vector<at::Tensor> pieces;
    std::ranges::transform(passes, std::back_inserter(pieces), part);
    whole.*part = (pieces.size() == 1 ? pieces.front() : at::cat(pieces)).contiguous();
  }
  return whole;
}

at::Tensor neurons_of(const at::Tensor& value, bool dense, std::int64_t rows) {
  const at::Tensor real = value.to(at::kFloat);
  if (real.dim() <= 2 && real.size(0) == rows) return real.reshape({rows, -1});
  if (dense || real.dim() <= 2) return real.reshape({rows, -1, real.size(-1)}).mean(1);
  return real.flatten(2).mean(2);
}

at::Tensor logits_of(const at::Tensor& scores, std::int64_t rows, bool are_probabilities) {
  constexpr double least_probability = 1e-37;
  at::Tensor flat = scores.to(at::kFloat).reshape({rows, -1});
  if (flat.size(1) == 1) flat = at::cat({are_probabilities ? 1 - flat : at::zeros_like(flat), flat}, 1);
  return are_probabilities ? flat.clamp_min(least_probability).log() : flat;
}

std::vector<std::int64_t> predictions_of(const at::Tensor& logits) {
  const at::Tensor top = logits.argmax(1);
  return {top.const_data_ptr<std::int64_t>(), top.const_data_ptr<std::int64_t>() + top.numel()};
}

}  // namespace jostle::model
