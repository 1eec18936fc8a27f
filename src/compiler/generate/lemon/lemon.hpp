#pragma once

#include "compiler/generate/recipe.hpp"

namespace jostle {

/// Small convolutional classifiers with fixed random weights: a LeNet, a VGG, a ResNet and a MobileNet. Those
/// that the repertoire does not allow are left out.
std::vector<Graph> default_networks(const Repertoire& repertoire, int opset);

struct ModelMutator {
  std::string_view name;
  /// `values` are those of the model as it was. Throws a NoAnswer if the model has no place for the change.
  void (*apply)(Graph& model, const Values& values, Random& random);
};

/// LEMON's twelve.
std::span<const ModelMutator> model_mutators();

}  // namespace jostle
