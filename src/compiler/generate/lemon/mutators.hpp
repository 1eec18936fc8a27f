#pragma once

#include "base/random.hpp"
#include "graph/graph.hpp"

namespace jostle {

struct ModelMutator {
  std::string_view name;
  /// `values` are those of the model as it was. Throws a NoAnswer if the model has no place for the change.
  void (*apply)(Graph& model, const Values& values, Random& random);
};

/// LEMON's twelve.
std::span<const ModelMutator> model_mutators();

}  // namespace jostle
