// From faulty mutants to small ones that ONNX Runtime confirms.
#pragma once

#include "model/search/method.hpp"

namespace jostle::model {

struct Confirmed {
  Mutant mutant;
  /// ONNX Runtime's.
  Answer answer;
  /// The first value that is not finite, if the output is.
  std::string hidden_value;
  /// The first model's, with a row for the seed and one for the mutant.
  at::Tensor logits;
  at::Tensor features;
  /// The method's, or null.
  Json explanation;
};

struct Investigation {
  /// One for each of the faulty mutants. Nothing where ONNX Runtime disagrees.
  std::vector<std::optional<Confirmed>> results;
  /// How many candidates were run.
  std::int64_t candidates = 0;
};

/// Shrinks the mutants side by side, each of another seed.
Investigation investigate(const Search& search, const std::vector<const Attempt*>& faulty, bool shrinks);

/// What naturalness is measured on: the input of the last layer, or else the class probabilities.
at::Tensor features_of(const Network& model, const Pass& pass);
std::string features_name(const Network& model);

}  // namespace jostle::model
