#include "compiler/generate/lemon/lemon.hpp"
#include "compiler/generate/sketch.hpp"

namespace jostle {
namespace {

/// Scaled so that activations keep their size from layer to layer, as they do in a trained network.
std::string weights(Sketch& s, const Shape& shape) {
  const double bound =
      std::sqrt(6.0 * static_cast<double>(shape[0]) / static_cast<double>(checked_size(shape)));
  return s.constant(uniform_values(s.random, Type::float32, shape, -bound, bound));
}

std::string per_neuron(Sketch& s, std::int64_t count, double low) {
  return s.constant(uniform_values(s.random, Type::float32, {count}, low, low + 0.4));
}

std::string conv(Sketch& s, const std::string& x, std::int64_t filters, std::int64_t kernel,
                 std::int64_t groups = 1) {
  return s.add(
      "Conv",
      {x, weights(s, {filters, s.shape(x)[1] / groups, kernel, kernel}), per_neuron(s, filters, -0.2)},
      {{"pads", Shape(4, kernel / 2)}, {"group", groups}});
}

std::string normalized(Sketch& s, const std::string& x) {
  const std::int64_t channels = s.shape(x)[1];
  return s.add("BatchNormalization", {x, per_neuron(s, channels, 0.8), per_neuron(s, channels, -0.2),
                                      per_neuron(s, channels, -0.2), per_neuron(s, channels, 0.8)});
}

std::string halved(Sketch& s, const std::string& op, const std::string& x) {
  return s.add(op, {x}, {{"kernel_shape", Shape{2, 2}}, {"strides", Shape{2, 2}}});
}

std::string dense(Sketch& s, const std::string& x, std::int64_t width) {
  return s.add("Gemm", {x, weights(s, {width, s.shape(x)[1]}), per_neuron(s, width, -0.2)}, {{"transB", 1}});
}

std::string lenet(Sketch& s, std::string x) {
  for (const std::int64_t filters : {4, 6})
    x = halved(s, "AveragePool", s.add("Tanh", {conv(s, x, filters, 5)}));
  return s.add("Tanh", {dense(s, s.add("Flatten", {x}), 16)});
}

std::string vgg(Sketch& s, std::string x) {
  for (const std::int64_t filters : {4, 8})
    x = halved(s, "MaxPool", s.add("Relu", {conv(s, s.add("Relu", {conv(s, x, filters, 3)}), filters, 3)}));
  return s.add("Relu", {dense(s, s.add("Flatten", {x}), 16)});
}

std::string resnet(Sketch& s, std::string x) {
  x = halved(s, "MaxPool", s.add("Relu", {normalized(s, conv(s, x, 8, 3))}));
  const std::string inner = s.add("Relu", {normalized(s, conv(s, x, 8, 3))});
  x = s.add("Relu", {s.add("Add", {normalized(s, conv(s, inner, 8, 3)), x})});
  return s.add("Flatten", {s.add("GlobalAveragePool", {x})});
}

std::string mobilenet(Sketch& s, std::string x) {
  for (const auto [kernel, groups] : {std::array{3, 1}, {3, 8}, {1, 1}})
    x = s.add("Clip", {normalized(s, conv(s, x, 8, kernel, groups))}, {{"min", 0.0}, {"max", 6.0}});
  return s.add("Flatten", {s.add("GlobalAveragePool", {x})});
}

}  // namespace

std::vector<Graph> default_networks(const Repertoire& repertoire, int opset) {
  std::vector<Graph> networks;
  Random random(0);
  for (const auto features : {lenet, vgg, resnet, mobilenet}) {
    Recipe recipe(repertoire, random, opset, Type::float32);
    GrowingGraph growing(recipe);
    Sketch s(growing);
    try {
      s.add("Softmax",
            {dense(s, features(s, s.input(uniform_values(random, Type::float32, {1, 3, 8, 8}, 0, 1))), 10)});
      networks.push_back(std::move(growing).finish().graph);
    } catch (const NoAnswer&) {
      // --ops or the target rules it out.
    }
  }
  return networks;
}

}  // namespace jostle
