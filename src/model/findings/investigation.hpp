// From faulty mutants to small ones that the models' engines confirm.
#pragma once

#include "model/search/method.hpp"

namespace jostle::model {

struct Failure {
  Mutant mutant;
  /// The engines'.
  Answer answer;
  /// The first model's, as one row.
  at::Tensor logits;
};

struct Confirmed : Failure {
  /// The first value that is not finite, if the output is.
  std::string hidden_value;
  at::Tensor seed_logits;
  /// The first model's, with a row for the seed and one for the mutant.
  at::Tensor features;
  /// The method's, or null.
  Json explanation;
  /// The least mutant lies at the edge of a fault, where any other model may be right by luck. This one lies
  /// further in, if any was found that does.
  std::optional<Failure> clear;
};

struct Investigation {
  /// One for each of the faulty mutants. Nothing where an engine disagrees.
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
