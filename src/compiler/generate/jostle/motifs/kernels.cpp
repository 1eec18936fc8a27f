// ONNX Runtime's fused and quantised layers as its own tools write them: with constant weights, and at the
// sizes at which kernels tile, pack weights and block channels.
#include "compiler/generate/jostle/motifs.hpp"
#include "ops/packing.hpp"

namespace jostle {
namespace {

/// The elements that a value of any case may have. Weights may have more.
constexpr std::int64_t value_room = 4096;

std::string runtime_op(const std::string& name) { return qualified_name(microsoft_domain, name); }

at::Tensor normal_numbers(Sketch& s, const Shape& shape, double deviation) {
  return generate_elements<double>(shape, [&] { return deviation * s.random.normal(); });
}

/// Weights that keep the size of what they multiply, which has `terms` in each sum.
std::string trained_weights(Sketch& s, const Shape& shape, std::int64_t terms) {
  return s.constant(make_tensor(s.type, normal_numbers(s, shape, 1 / std::sqrt(terms))));
}

/// One token, or several.
Shape token_rows(Sketch& s) {
  const std::int64_t width = tiled_size(s.random, 600);
  const std::int64_t most = std::min<std::int64_t>(value_room / width, 40);
  const std::int64_t rows = s.random.chance(0.3) ? 1 : s.random.between(1, s.random.chance(0.6) ? 6 : most);
  if (s.random.chance(0.5)) return {rows, width};
  return rows % 2 == 0 && s.random.chance(0.5) ? Shape{2, rows / 2, width} : Shape{1, rows, width};
}

void low_bit_layers(Sketch& s) {
  if (s.type != Type::float16) s.type = Type::float32;
  std::string x = s.input(token_rows(s), s.random.chance(0.7) ? Domain::unit : Domain::any);
  const Names products{runtime_op("MatMulNBits"),
                       runtime_op(s.random.chance(0.2) ? "MatMulBnb4" : "MatMulNBits")};
  for (int layers = s.random.one_of({1, 1, 1, 2}); layers > 0; --layers) {
    x = s.draw(x, products);
    if (s.random.chance(0.3)) x = s.commute("Add", x, s.weight({s.shape(x).back()}));
  }
}

/// An embedding whose packed table also serves as the weights of the last layer.
void tied_embedding(Sketch& s) {
  if (s.type != Type::float16) s.type = Type::float32;
  const std::int64_t block = s.random.one_of({16, 32, 64});
  const Packing packing{block * s.random.between(1, 4), tiled_size(s.random, 70), s.random.one_of({4, 4, 8}),
                        block};
  const std::string table = s.constant({Type::uint8, random_codes(s.random, Type::uint8, packing.weights())});
  Names parameters{s.weight(packing.scales(), Domain::unit)};
  if (s.random.chance(0.5)) {
    parameters.push_back(
        s.constant({Type::uint8, random_codes(s.random, Type::uint8, packing.zero_points(Type::uint8))}));
  }
  const auto with_parameters = [&](Names inputs) {
    inputs.insert(inputs.end(), parameters.begin(), parameters.end());
    return inputs;
  };
  const std::string tokens = s.input({Type::int64, generate_elements<std::int64_t>({1, s.size(8)}, [&] {
                                        return s.random.between(0, packing.n - 1);
                                      })});
  Attributes attributes{{"bits", packing.bits}, {"block_size", block}};
  const std::string x =
      s.add(runtime_op("GatherBlockQuantized"),
            with_parameters({s.add("Reshape", {table, s.list({packing.n, -1})}), tokens}), attributes);
  attributes.insert(
      {{"K", packing.k}, {"N", packing.n}, {"accuracy_level", s.random.one_of<std::int64_t>({0, 4})}});
  s.add(runtime_op("MatMulNBits"), with_parameters({x, table}), attributes);
}

void integer_layer(Sketch& s) {
  const std::string op = s.random.one_of({"DynamicQuantizeMatMul", "MatMulIntegerToFloat", "QGemm"});
  Shape shape = token_rows(s);
  if (op == "QGemm" && shape.size() > 2) shape.erase(shape.begin());
  const Type type =
      op == "DynamicQuantizeMatMul" ? Type::float32 : s.random.one_of({Type::uint8, Type::uint8, Type::int8});
  const at::Tensor x = is_float(type) ? normal_numbers(s, shape, 1) : random_codes(s.random, type, shape);
  s.draw(s.input(make_tensor(type, x)), {runtime_op(op)});
}

void fused_dense_layer(Sketch& s) {
  s.type = Type::float32;
  const bool is_gemm = s.random.chance(0.5);
  Shape shape = token_rows(s);
  if (is_gemm && shape.size() > 2) shape.erase(shape.begin());
  const std::int64_t inner = shape.back();
  const std::int64_t columns =
      tiled_size(s.random, std::min(value_room * inner / checked_size(shape), 4 * value_room / inner));
  const std::int64_t flips_a = s.random.one_of({0, 0, 1});
  const std::int64_t flips_b = s.random.between(0, 1);
  if (flips_a == 1) std::swap(shape.back(), shape[shape.size() - 2]);
  Names inputs{s.input(shape),
               trained_weights(s, flips_b == 1 ? Shape{columns, inner} : Shape{inner, columns}, inner)};
  Attributes attributes{{"transA", flips_a}, {"transB", flips_b}, {"alpha", s.random.one_of({1.0, 0.125})}};
  if (is_gemm) {
    inputs.push_back(s.weight({columns}));
    attributes["activation"] = std::string(s.random.one_of({"Relu", "Sigmoid", "Tanh"}));
  }
  s.add(runtime_op(is_gemm ? "FusedGemm" : "FusedMatMul"), inputs, attributes);
}

/// Channels at and around the blocks of NCHWc.
std::int64_t blocked_channels(Sketch& s) {
  return s.random.chance(0.7) ? s.random.one_of({8, 16, 16, 32})
                              : s.random.one_of({1, 3, 4, 12, 15, 17, 20, 24, 48});
}

Shape feature_map(Sketch& s) {
  return {s.random.one_of({1, 1, 2}), blocked_channels(s), s.random.between(1, 5), s.random.between(1, 8)};
}

/// A convolution that keeps the size of the image: dense, pointwise or depthwise.
struct SameConvolution {
  SameConvolution(Sketch& s, std::int64_t channels, std::int64_t filters) {
    const std::int64_t kernel = s.random.one_of({1, 3});
    const std::int64_t groups = filters == channels && s.random.chance(0.3) ? channels : 1;
    weights = {filters, channels / groups, kernel, kernel};
    attributes = {{"group", groups}, {"pads", Shape(4, kernel / 2)}};
  }
  std::int64_t terms() const { return weights[1] * weights[2] * weights[3]; }

  Shape weights;
  Attributes attributes;
};

void fused_residual_block(Sketch& s) {
  s.type = Type::float32;
  const std::string source = s.input(feature_map(s));
  std::string x = source;
  for (std::int64_t layers = s.random.between(1, 3); layers > 0; --layers) {
    Shape shape = s.shape(x);
    const std::int64_t filters = s.random.chance(0.6) ? s.shape(source)[1] : blocked_channels(s);
    SameConvolution layer(s, std::exchange(shape[1], filters), filters);
    Names inputs{x, trained_weights(s, layer.weights, layer.terms()), s.weight({filters})};
    if (s.random.chance(0.4)) inputs.push_back(shape == s.shape(source) ? source : s.input(shape));
    if (s.random.chance(0.7))
      layer.attributes["activation"] = std::string(s.random.one_of({"Relu", "Relu", "Tanh"}));
    x = s.add(runtime_op("FusedConv"), inputs, layer.attributes);
    if (shape == s.shape(source) && s.random.chance(0.2)) x = s.add("Relu", {s.commute("Add", x, source)});
  }
  if (s.random.chance(0.3)) s.draw(x, {"MaxPool", "AveragePool", "GlobalAveragePool"});
}

/// Writes a network as the quantiser's QOperator format has it. Each result's scale is calibrated on what
/// the float operator gives.
class QOperatorWriter {
 public:
  explicit QOperatorWriter(Sketch& sketch) : s_(sketch) {}

  void write() {
    s_.type = Type::float32;
    const std::string image = s_.input(feature_map(s_), Domain::unit);
    Value x = calibrated(s_.value(image).data);
    x.name = s_.add("QuantizeLinear", {image, x.scale, x.zero_point});
    const Value source = x;
    if (s_.random.chance(0.7)) x = convolve(x);
    for (std::int64_t layers = s_.random.between(1, 3); layers > 0; --layers) x = follow(x, source);
    if (s_.random.chance(0.3)) x = classify(x);
    if (s_.random.chance(0.5)) s_.add("DequantizeLinear", x.names());
  }

 private:
  struct Value {
    std::string name, scale, zero_point;
    Names names() const { return {name, scale, zero_point}; }
  };

  at::Tensor real(const Value& x) const {
    return (s_.value(x.name).data - s_.value(x.zero_point).data) * s_.value(x.scale).data;
  }

  /// A scale and a zero point that span `numbers` and 0.
  Value calibrated(const at::Tensor& numbers) {
    const double lowest = std::min(numbers.min().item<double>(), 0.0);
    const double scale = (std::max(numbers.max().item<double>(), 0.01) - lowest) / UINT8_MAX;
    const std::int64_t zero = static_cast<std::int64_t>(min_integer(type_)) + std::lround(-lowest / scale);
    return {"", s_.scalar(scale), s_.constant(make_scalar(type_, zero))};
  }

  /// The same for the result of the float operator `op`.
  Value calibrated(const std::string& op, const std::vector<Value>& operands, const Attributes& attributes) {
    Interpreter run(max_opset());
    Node node{op, {}, {"result"}, attributes};
    for (const Value& operand : operands)
      run.bind(node.inputs.emplace_back(operand.name), {Type::float32, real(operand)});
    run.append(node);
    return calibrated(run.values().at("result").data);
  }

  /// The quantised form of `op`, whose inputs are those of the `operands` and then the result's.
  Value layer(const std::string& op, const std::vector<Value>& operands, const Attributes& attributes = {}) {
    Value y = calibrated(op, operands, attributes);
    Names inputs;
    for (const Value& operand : operands) std::ranges::copy(operand.names(), std::back_inserter(inputs));
    inputs.insert(op == "Concat" ? inputs.begin() : inputs.end(), {y.scale, y.zero_point});
    if (op == "Conv" && s_.random.chance(0.7)) inputs.push_back(bias(s_.shape(operands[1].name).front()));
    if (op == "Gemm") inputs.insert(inputs.end() - 2, bias(s_.shape(operands[1].name).front()));
    y.name = s_.add(op == "Conv" ? "QLinearConv" : runtime_op((op == "Gemm" ? "Q" : "QLinear") + op), inputs,
                    attributes);
    return y;
  }

  Value weights(const Shape& shape) {
    return {s_.constant({Type::int8, random_codes(s_.random, Type::int8, shape)}),
            s_.scalar(s_.random.uniform(0.001, 0.01)), s_.constant(make_scalar(Type::int8, 0))};
  }

  std::string bias(std::int64_t count) {
    return s_.constant(make_tensor(Type::int32, normal_numbers(s_, {count}, 1000)));
  }

  Value convolve(const Value& x) {
    const std::int64_t channels = s_.shape(x.name)[1];
    const SameConvolution form(s_, channels, s_.random.chance(0.6) ? channels : blocked_channels(s_));
    return layer("Conv", {x, weights(form.weights)}, form.attributes);
  }

  Value follow(const Value& x, const Value& source) {
    const Value& other = s_.shape(source.name) == s_.shape(x.name) ? source : x;
    switch (s_.random.between(0, 7)) {
      case 0:
        return layer("Add", {x, other});
      case 1:
        // Squeeze and excitation.
        return layer("Mul", {x, layer("Sigmoid", {layer("GlobalAveragePool", {x})})});
      case 2:
        return layer("LeakyRelu", {x}, {{"alpha", 0.125}});
      case 3:
        return layer("Concat", {x, other}, {{"axis", 1}});
      case 4:
        return layer("AveragePool", {x},
                     {{"kernel_shape", Shape{3, 3}},
                      {"pads", Shape(4, 1)},
                      {"strides", Shape(2, s_.random.between(1, 2))}});
      case 5:
        return {s_.add("MaxPool", {x.name}, {{"kernel_shape", Shape{3, 3}}, {"pads", Shape(4, 1)}}), x.scale,
                x.zero_point};
      default:
        return convolve(x);
    }
  }

  Value classify(const Value& x) {
    Value y = layer("GlobalAveragePool", {x});
    y.name = s_.add("Flatten", {y.name});
    y = layer("Gemm", {y, weights({tiled_size(s_.random, 40), s_.shape(y.name)[1]})}, {{"transB", 1}});
    Value odds{"", s_.scalar(1.0 / 256),
               s_.constant(make_scalar(type_, static_cast<int>(min_integer(type_))))};
    odds.name = s_.add(runtime_op("QLinearSoftmax"),
                       {y.name, y.scale, y.zero_point, odds.scale, odds.zero_point}, {{"opset", s_.opset()}});
    return odds;
  }

  Sketch& s_;
  Type type_ = s_.random.one_of({Type::uint8, Type::uint8, Type::int8});
};

}  // namespace

std::vector<Motif> kernel_motifs() {
  return {
      {"low-bit layers", low_bit_layers, 1.2},
      {"tied embedding", tied_embedding, 0.15},
      {"integer layer", integer_layer, 0.5},
      {"fused dense layer", fused_dense_layer, 0.25},
      {"fused residual block", fused_residual_block, 0.5},
      {"QOperator network", [](Sketch& s) { QOperatorWriter(s).write(); }, 0.8},
  };
}

}  // namespace jostle
