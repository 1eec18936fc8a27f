// How much a run's mutants look like its seeds to a feature extractor.
#pragma once

#include "model/setup/loading.hpp"

namespace jostle::model {

/// Throws InputError unless the extractor's scaling is stated, or can be found by the labels of the model.
void check_extractor(const fs::path& extractor, const fs::path& model);

/// exp(mean KL(p(y|x) ‖ p(y))) for rows of logits.
double inception_score(const at::Tensor& logits);

/// Between Gaussians that are fitted to two sets of rows, with sample covariances.
double frechet_distance(const at::Tensor& first, const at::Tensor& second);

/// Over the findings of a run, by `--extractor` or else by the features that they hold, which `extractor`
/// names. Null for fewer than two.
Json measure_naturalness(Context& context, const fs::path& run, std::string extractor);

}  // namespace jostle::model
