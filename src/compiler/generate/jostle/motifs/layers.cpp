// Convolutional and dense layers, with what comes before and after them.
#include "compiler/generate/jostle/motifs.hpp"

namespace jostle {
namespace {

const Names activations{"Relu",        "Relu", "Clip", "LeakyRelu", "Sigmoid",  "Tanh",
                        "HardSigmoid", "Elu",  "Selu", "Softplus",  "Softsign", "ThresholdedRelu"};

/// Channels that suit blocked layouts come up often.
std::int64_t channels(Sketch& s) { return s.random.one_of({1, 2, 3, 4, 8, 8, 16}); }

std::string image(Sketch& s) {
  Shape shape{s.random.one_of({1, 1, 2}), channels(s)};
  for (int axes = s.random.one_of({1, 2, 2, 2, 2, 2, 3}); axes > 0; --axes)
    shape.push_back(s.random.between(1, shape.size() > 3 ? 3 : 6));
  return s.input(shape);
}

std::string convolution(Sketch& s, const std::string& x, std::int64_t filters) {
  const Shape shape = s.shape(x);
  const std::size_t axes = shape.size() - 2;
  const std::int64_t kernel = s.random.one_of({1, 3});
  const std::int64_t groups = s.random.one_of<std::int64_t>({1, 1, 1, 1, 2, shape[1]});
  if (groups == shape[1] && groups > 1) filters = groups;
  Shape weights{filters, shape[1] / groups};
  weights.resize(shape.size(), kernel);
  Names inputs{x, s.weight(weights, Domain::unit)};
  if (s.random.chance(0.6)) inputs.push_back(s.weight({filters}));
  Attributes attributes{{"group", groups}, {"pads", Shape(2 * axes, kernel / 2)}};
  if (s.random.chance(0.15)) attributes["strides"] = Shape(axes, 2);
  if (s.random.chance(0.5)) attributes["kernel_shape"] = Shape(axes, kernel);
  return s.add("Conv", inputs, attributes);
}

std::string batch_norm(Sketch& s, const std::string& x) {
  const Shape each{s.shape(x).at(1)};
  return s.add("BatchNormalization",
               {x, s.weight(each), s.weight(each), s.weight(each), s.weight(each, Domain::positive)});
}

std::string follow_convolution(Sketch& s, const std::string& x, const std::string& source) {
  Shape per_channel(s.value(x).rank() - (s.random.chance(0.5) ? 1 : 0), 1);
  per_channel.end()[1 - s.value(x).rank()] = s.shape(x)[1];
  switch (s.random.between(0, 10)) {
    case 0:
    case 1:
      return batch_norm(s, x);
    case 2:
      return s.commute("Add", x, s.weight(per_channel));
    case 3:
      return s.commute("Mul", x, s.random.chance(0.7) ? s.weight(per_channel) : s.weight({}));
    case 4:
      return s.commute(s.random.one_of({"Add", "Add", "Sum", "Mul"}), x,
                       s.random.chance(0.4) ? s.input(s.shape(x)) : convolution(s, source, s.shape(x)[1]));
    case 5:
      return s.concat({x, convolution(s, source, channels(s))}, 1);
    case 6:
      return s.draw(x, {"MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool", "Resize", "Resize",
                        "Transpose"});
    case 7:
      return convolution(s, x, channels(s));
    default:
      return s.draw(x, activations);
  }
}

void convolution_block(Sketch& s) {
  const std::string source = image(s);
  std::string x = s.random.chance(0.25) ? s.draw(source, {"Conv"}) : convolution(s, source, channels(s));
  for (std::int64_t more = s.random.between(0, 4); more > 0; --more) x = follow_convolution(s, x, source);
}

void upsampled_convolution(Sketch& s) {
  const std::string x =
      convolution(s, s.input({1, channels(s), s.size(4), s.size(4)}), s.random.one_of({8, 16}));
  const std::vector<double> scales{1, 1, s.random.one_of({1.0, 2.0, 3.0}), s.random.one_of({1.0, 2.0})};
  const std::string roi = s.opset() < 13 ? s.constant({Type::float32, real_list({})}) : "";
  s.add("Resize", {x, roi, s.constant({Type::float32, real_list(scales)})},
        {{"mode", s.random.one_of({"nearest", "linear"})},
         {"nearest_mode", s.random.one_of({"floor", "floor", "round_prefer_floor"})},
         {"coordinate_transformation_mode",
          s.random.one_of({"asymmetric", "asymmetric", "half_pixel", "align_corners"})}});
}

void padded_window(Sketch& s) {
  std::string x = image(s);
  const std::int64_t rank = s.value(x).rank();
  Shape pads(2 * rank);
  for (std::int64_t i = 0; i < 2 * rank; ++i) pads[i] = i % rank < 2 ? 0 : s.random.between(0, 2);
  x = s.add("Pad", {x}, {{"pads", pads}});
  if (s.random.chance(0.15)) x = s.cast(x, s.random.one_of({Type::float32, Type::float16}));
  s.draw(x, {"Conv", "Conv", "MaxPool", "AveragePool"});
}

/// With a scale, a transpose or neither.
std::string dressed(Sketch& s, const std::string& x) {
  const std::int64_t rank = s.value(x).rank();
  if (s.random.chance(0.2))
    return s.random.chance(0.5) ? s.commute("Mul", x, s.weight({}))
                                : s.add("Div", {x, s.weight({}, Domain::nonzero)});
  if (rank < 2 || s.random.chance(0.65)) return x;
  Shape order = all_axes(rank);
  // The batch moved behind the rows, as attention has it.
  if (rank > 2 && s.random.chance(0.4)) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  if (s.random.chance(0.8)) std::swap(order[rank - 1], order[rank - 2]);
  const std::string transposed = s.transpose(x, order);
  return s.random.chance(0.1) ? s.cast(transposed, s.value(x).type) : transposed;
}

void dense_layer(Sketch& s) {
  const std::int64_t width = s.size(8);
  const bool is_gemm = s.random.chance(0.4);
  // Square operands fit with a transpose and without.
  const auto factor = [&](std::int64_t rank, bool is_input) {
    const Shape shape(rank, rank > 2 ? std::min<std::int64_t>(width, 4) : width);
    return is_input ? s.input(shape) : s.weight(shape);
  };
  std::string x;
  if (s.random.chance(0.5)) {
    const std::int64_t rank = is_gemm ? 2 : s.random.between(2, 4);
    x = s.add(is_gemm ? "Gemm" : "MatMul",
              {dressed(s, factor(rank, true)), dressed(s, factor(rank, s.random.chance(0.5)))});
  } else {
    x = dressed(s, s.input(is_gemm ? s.any_shape(2, 2) : s.any_shape(1, 4)));
    x = is_gemm ? s.draw(x, {"Gemm"}) : s.add("MatMul", {x, s.weight({s.shape(x).back(), width})});
  }
  if (s.random.chance(0.5))
    x = s.commute(s.random.one_of({"Add", "Add", "Sum"}), x,
                  s.random.chance(0.7) ? s.weight({s.shape(x).back()}) : s.input(s.shape(x)));
  if (s.value(x).rank() >= 2 && s.random.chance(0.2))
    x = batch_norm(s, s.random.chance(0.5) ? x : s.add("Reshape", {x, s.list({-1, s.shape(x).back()})}));
  if (s.random.chance(0.4)) x = s.draw(x, activations);
  dressed(s, x);
}

void dynamically_quantized_layer(Sketch& s) {
  s.type = Type::float32;
  const Shape shape = s.any_shape(2, 3);
  const std::int64_t width = s.size();
  const Shape each(s.random.between(0, 1), width);
  Names x{"", "", ""};
  if (s.random.chance(0.7)) {
    x = s.add_many("DynamicQuantizeLinear", {s.input(shape)}, {}, 3);
  } else {
    x[1] = s.input({}, Domain::small_positive);
    s.type = s.random.one_of({Type::uint8, Type::int8});
    x = {s.input(shape), x[1], s.weight({})};
  }
  s.type = s.random.one_of({Type::uint8, Type::int8});
  const std::string sums = s.add(
      "MatMulInteger", {x[0], s.weight({shape.back(), width}), x[2], s.weight(each, Domain::small_natural)});
  s.type = Type::float32;
  const std::string y = s.commute("Mul", s.cast(sums, Type::float32),
                                  s.commute("Mul", x[1], s.weight(each, Domain::small_positive)));
  if (s.random.chance(0.6)) s.commute("Add", y, s.weight({width}));
}

/// A linear layer as exporters write it, or with one coefficient that a rewrite must not overlook.
void linear_layer(Sketch& s) {
  const Shape shape = s.any_shape(2, 2);
  const std::int64_t width = s.size();
  const bool is_transposed = s.random.chance(0.5);
  Attributes attributes{{"transB", is_transposed ? 1 : 0}};
  if (s.random.chance(0.7))
    attributes[s.random.one_of({"alpha", "beta"})] = s.random.one_of({0.5, 2.0, -1.0});
  s.add("Gemm",
        {s.input(shape), s.weight(is_transposed ? Shape{width, shape[1]} : Shape{shape[1], width}),
         s.weight({width})},
        attributes);
}

void lone_product(Sketch& s) {
  if (s.random.chance(0.3)) {
    linear_layer(s);
  } else if (s.random.chance(0.4)) {
    s.draw(s.input(s.any_shape(2, s.random.between(2, 4))), {"MatMul", "Gemm"});
  } else if (s.random.chance(0.5)) {
    s.draw(image(s), {"Conv"});
  } else {
    convolution(s, image(s), channels(s));
  }
}

}  // namespace

std::vector<Motif> layer_motifs() {
  return {
      {"convolution block", convolution_block, 4, false, 0.1},
      {"upsampled convolution", upsampled_convolution, 0.3},
      {"pad before a window", padded_window, 1},
      {"dense layer", dense_layer, 3, true, 0.05},
      {"dynamically quantised layer", dynamically_quantized_layer, 0.7},
      {"quantised product", lone_product, 4, false, 1},
  };
}

}  // namespace jostle
