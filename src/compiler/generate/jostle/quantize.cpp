// Wraps a node as quantisation tools do. Every grid is calibrated on the value that it holds, and constants
// are stored on theirs, so each operand still weighs in the result as it did and an error in any of them
// shows.
#include "compiler/generate/jostle/mutation.hpp"

namespace jostle {
namespace {

/// The scale and the zero point, and the attributes that go with them.
struct Grid {
  Type type;
  Attributes attributes;
  Tensor scale;
  std::optional<Tensor> zero_point;
  Names operands;
};

/// The range of the finite elements, with zero in it.
std::pair<double, double> observed_range(const Tensor& value) {
  double low = 0;
  double high = 0;
  for (const double x : value.reals()) {
    if (!std::isfinite(x)) continue;
    low = std::min(low, x);
    high = std::max(high, x);
  }
  return {std::max(low, -1e4), std::clamp(high, 0.05, 1e4)};
}

Node quantization_on(const Grid& grid, const std::string& op, const std::string& x) {
  Node node{op, grid.operands, {"steps"}, grid.attributes};
  node.inputs.insert(node.inputs.begin(), x);
  if (op == "QuantizeLinear" && !grid.zero_point && grid.type != Type::uint8)
    node.attributes["output_dtype"] = onnx_code(grid.type);
  return node;
}

Tensor steps_of(const Tensor& value, const Grid& grid) {
  if (grid.type == Type::int32) {
    require(broadcasts_into(grid.scale.data.sizes(), value.data.sizes()), "the bias has no scale");
    return make_tensor(grid.type, (value.data / grid.scale.data).nan_to_num().round().clamp(-0x1p22, 0x1p22));
  }
  Interpreter run(max_opset());
  run.bind("value", value);
  run.bind(grid.operands.front(), grid.scale);
  if (grid.zero_point) run.bind(grid.operands.back(), *grid.zero_point);
  run.append(quantization_on(grid, "QuantizeLinear", "value"));
  return as_leaf(run.values().at("steps"));
}

class Quantizer {
 public:
  Quantizer(Edit& edit, std::size_t position, Type real)
      : edit_(edit), random_(edit.random), position_(position), real_(real) {}

  void wrap() {
    const Grid first = wrap_operands();
    if (random_.chance(weighs_ ? 0.2 : 0.05)) return;
    // A clamp that follows is left inside, where saturation can stand in for it.
    const std::vector<Node>& nodes = edit_.graph.nodes;
    if (position_ + 1 < nodes.size() && contains(std::array{"Relu", "Clip"}, nodes[position_ + 1].op) &&
        nodes[position_ + 1].inputs.front() == node().outputs.front() && random_.chance(0.7))
      ++position_;
    const std::string result = node().outputs.front();
    const Grid grid = first.attributes.empty() && random_.chance(weighs_ ? 0.05 : 0.5)
                          ? first
                          : new_grid(edit_.values.at(result), /*is_weight=*/false);
    const std::string inner = node().outputs.front() = edit_.new_name();
    ++position_;
    const std::string quantized = apply("QuantizeLinear", inner, grid);
    const bool restores = edit_.graph.is_consumed(result) || is_low_bit(grid.type) || random_.chance(0.3);
    replace_uses(edit_.graph, result, restores ? apply("DequantizeLinear", quantized, grid) : quantized);
  }

 private:
  Node& node() { return edit_.graph.nodes[position_]; }

  std::string apply(const std::string& op, const std::string& x, const Grid& grid) {
    return edit_.insert(position_, quantization_on(grid, op, x), real_);
  }

  /// Whether to write what ONNX allows but no tool writes. Optimisers often refuse that, and a pattern that
  /// mostly fails is soon avoided, so most patterns have none of it.
  bool strays(double chance) { return !is_faithful_ && random_.chance(chance); }

  /// Returns the grid of the first.
  Grid wrap_operands() {
    const Names inputs = node().inputs;
    const Schema& schema = *find_schema(node().op, edit_.graph.opset);
    std::vector<Grid> grids;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].empty() || edit_.values.at(inputs[i]).type != real_ ||
          edit_.values.at(inputs[i]).is_sequence() ||
          schema.input(i).type_parameter != schema.output(0).type_parameter)
        continue;
      if (i > 0 && strays(weighs_ ? 0.2 : 0.4)) continue;
      if (weighs_ && i == 2 && grids.size() == 2) {
        grids.push_back(bias_grid(grids[0], grids[1]));
      } else if (!grids.empty() && !weighs_ && random_.chance(0.4)) {
        grids.push_back(grids.front());
      } else {
        grids.push_back(new_grid(edit_.values.at(inputs[i]), weighs_ && i == 1));
      }
      const std::string result = dequantized(inputs[i], grids.back());
      node().inputs[i] = result;
    }
    if (grids.empty()) throw Misfit("no float operand");
    return grids.front();
  }

  /// Mostly 8 bits, and otherwise whatever else the opset and the target have.
  Type draw_type(double other_chance) {
    const Schema* schema = find_schema("QuantizeLinear", edit_.graph.opset);
    if (schema == nullptr || !random_.chance(other_chance)) return random_.one_of({Type::uint8, Type::int8});
    return random_.pick(drawable_types(edit_.recipe.repertoire.support.range, schema->output(0).types));
  }

  /// The axis of the weights along which the result's channels lie.
  std::int64_t channel_axis(std::int64_t rank) {
    const auto transposed = node().attributes.find("transB");
    if (node().op == "Conv" ||
        (transposed != node().attributes.end() && std::get<std::int64_t>(transposed->second) != 0))
      return 0;
    return node().op == "MatMul" ? rank - 1 : 1;
  }

  /// Sets the grid's attributes, and returns the shape of its scale.
  Shape draw_granularity(Grid& grid, const Tensor& value, bool is_weight) {
    if (edit_.graph.opset < 13 || value.rank() < 2 || !(is_weight ? random_.chance(0.4) : strays(0.12)))
      return {};
    if (edit_.graph.opset >= 21 && value.rank() == 2 && node().inputs.size() < 3 && strays(0.6)) {
      const std::int64_t block = random_.one_of({2, 16, 16, 32});
      grid.attributes = {{"axis", 0}, {"block_size", block}};
      return {(value.data.size(0) + block - 1) / block, value.data.size(1)};
    }
    const std::int64_t axis = strays(0.5) ? random_.between(0, value.rank() - 1) : channel_axis(value.rank());
    grid.attributes["axis"] = axis;
    return {value.data.size(axis)};
  }

  Grid new_grid(const Tensor& value, bool is_weight) {
    Grid grid{.type = !is_weight || random_.chance(0.4)
                          ? type_
                          : (random_.chance(0.6) ? Type::int8 : draw_type(0.5))};
    const Shape shape = draw_granularity(grid, value, is_weight);
    const bool is_real = is_float(grid.type);
    const double top = is_real ? format_of(grid.type).max : static_cast<double>(max_integer(grid.type));
    const double bottom = is_real ? -top : static_cast<double>(min_integer(grid.type));
    auto [low, high] = observed_range(value);
    const bool is_symmetric = is_real || random_.chance(is_weight || bottom < 0 ? 0.6 : 0.2);
    if (is_symmetric) low = -(high = std::max(high, -low));
    // Calibration may clip outliers, or leave a bit unused.
    const double step = (high - low) / (top - bottom) * random_.one_of({1.0, 1.0, 1.0, 0.6, 2.0});
    const double zero =
        is_symmetric ? std::ceil((top + bottom) / 2) : top - (top - bottom) * high / (high - low);
    grid.scale =
        make_tensor(real_, generate_elements<double>(shape, [&] { return step * random_.uniform(1, 1.3); }));
    grid.operands = {edit_.constant(grid.scale)};
    const bool may_omit = grid.type == Type::uint8 || edit_.graph.opset >= 21 || is_weight;
    if (may_omit && strays(zero == 0 ? 0.5 : 0.15)) return grid;
    const auto draw_zero = [&] {
      return is_symmetric ? zero : std::clamp(std::round(zero + random_.uniform(-1, 1)), bottom, top);
    };
    grid.zero_point = make_tensor(grid.type, generate_elements<double>(shape, draw_zero));
    grid.operands.push_back(edit_.constant(*grid.zero_point));
    return grid;
  }

  Grid bias_grid(const Grid& input, const Grid& weights) {
    if (input.scale.rank() > 0 || weights.scale.rank() > 1) throw Misfit("no one scale for the bias");
    Grid grid{.type = Type::int32, .scale = make_tensor(real_, input.scale.data * weights.scale.data)};
    if (grid.scale.rank() == 1) grid.attributes["axis"] = -1;
    grid.operands = {edit_.constant(grid.scale)};
    if (random_.chance(0.5))
      grid.operands.push_back(edit_.constant(make_tensor(grid.type, at::zeros_like(grid.scale.data))));
    return grid;
  }

  /// A leaf is stored as its steps, and anything else is quantised on the way.
  std::string dequantized(const std::string& name, const Grid& grid) {
    const Node* source = edit_.graph.producer(name);
    const bool is_input = edit_.graph.is_input(name);
    if ((source != nullptr && source->op != "Constant") ||
        (is_input && grid.type != Type::int32 && (is_low_bit(grid.type) || random_.chance(0.2))))
      return apply("DequantizeLinear", apply("QuantizeLinear", name, grid), grid);
    const std::string stored = edit_.constant(steps_of(edit_.values.at(name), grid));
    if (is_input) edit_.graph.inputs.push_back(stored);
    return apply("DequantizeLinear", stored, grid);
  }

  Edit& edit_;
  Random& random_;
  std::size_t position_;
  Type real_;
  /// Whether the node's operands are activations, weights and a bias.
  bool weighs_ = node().op.starts_with("Conv") || node().op == "Gemm" || node().op == "MatMul";
  bool is_faithful_ = random_.chance(0.7);
  /// Of the activations.
  Type type_ = draw_type(0.15);
};

}  // namespace

void quantize_node(Edit& edit, std::size_t position) {
  const Node& node = edit.graph.nodes[position];
  if (node.outputs.front().empty() || node.has_body()) throw Misfit("no plain result");
  const Tensor& result = edit.values.at(node.outputs.front());
  if (!is_float(result.type) || is_low_bit(result.type) || result.is_sequence())
    throw Misfit("no float result");
  Quantizer(edit, position, result.type).wrap();
}

}  // namespace jostle
