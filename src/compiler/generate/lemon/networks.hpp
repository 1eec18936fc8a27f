#pragma once

#include "compiler/generate/recipe.hpp"

namespace jostle {

/// Small convolutional classifiers with fixed random weights: a LeNet, a VGG, a ResNet and a MobileNet. Those
/// that the repertoire does not allow are left out.
std::vector<Graph> default_networks(const Repertoire& repertoire, int opset);

}  // namespace jostle
