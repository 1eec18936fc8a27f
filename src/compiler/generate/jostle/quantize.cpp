// Wraps a node as quantisation tools do.
#include "compiler/generate/jostle/mutation.hpp"

namespace jostle {
namespace {

/// The scale and the zero point, and the attributes that go with them.
struct Grid {
  Names operands;
  Attributes attributes;
  Type type;
  at::Tensor scale;
};

class Quantizer {
 public:
  Quantizer(Edit& edit, std::size_t position, Type real)
      : edit_(edit), random_(edit.random), position_(position), real_(real) {}

  void wrap() {
    const Names inputs = node().inputs;
    const Schema& schema = *find_schema(node().op, edit_.graph.opset);
    const bool weighs = node().op.starts_with("Conv") || node().op == "Gemm" || node().op == "MatMul";
    std::vector<Grid> grids;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].empty() || edit_.values.at(inputs[i]).type != real_ ||
          schema.input(i).type_parameter != schema.output(0).type_parameter)
        continue;
      if (i > 0 && random_.chance(weighs ? 0.1 : 0.2)) continue;
      const Tensor& value = edit_.values.at(inputs[i]);
      if (weighs && i == 2 && grids.size() == 2) {
        grids.push_back(bias_grid(grids[0], grids[1]));
      } else if (!grids.empty() && !weighs && random_.chance(0.4)) {
        grids.push_back(grids.front());
      } else {
        grids.push_back(new_grid(value, weighs && i == 1));
      }
      const std::string result = dequantized(inputs[i], grids.back());
      node().inputs[i] = result;
    }
    if (grids.empty()) throw Misfit("no float operand");
    if (random_.chance(weighs ? 0.2 : 0.05)) return;

    const std::string result = node().outputs.front();
    const Tensor& value = edit_.values.at(result);
    const Grid grid = grids.front().attributes.empty() && random_.chance(weighs ? 0.1 : 0.6)
                          ? grids.front()
                          : new_grid(value, false);
    const std::string inner = node().outputs.front() = edit_.new_name();
    ++position_;
    const std::string quantized = apply("QuantizeLinear", inner, grid);
    const bool restores = edit_.graph.is_consumed(result) || random_.chance(0.3);
    replace_uses(edit_.graph, result, restores ? apply("DequantizeLinear", quantized, grid) : quantized);
  }

 private:
  Node& node() { return edit_.graph.nodes[position_]; }

  std::string apply(const std::string& op, const std::string& x, const Grid& grid) {
    Node added{op, grid.operands, {}, grid.attributes};
    added.inputs.insert(added.inputs.begin(), x);
    if (op == "QuantizeLinear" && grid.operands.size() == 1 && grid.type != Type::uint8)
      added.attributes["output_dtype"] = onnx_code(grid.type);
    return edit_.insert(position_, std::move(added), real_);
  }

  /// One that about spans the value.
  Grid new_grid(const Tensor& value, bool is_weight) {
    Grid grid{.type = is_weight && random_.chance(0.5) ? Type::int8 : type_};
    Shape shape;
    if (edit_.graph.opset >= 13 && value.rank() >= 2 && random_.chance(is_weight ? 0.4 : 0.04)) {
      const std::int64_t axis =
          random_.chance(0.8) ? (node().op == "Conv" ? 0 : 1) : random_.between(0, value.rank() - 1);
      grid.attributes["axis"] = axis;
      shape = {value.data.size(axis)};
      if (edit_.graph.opset >= 21 && value.rank() == 2 && random_.chance(0.3)) {
        const std::int64_t block = random_.one_of({2, 16, 16, 32});
        grid.attributes = {{"axis", 0}, {"block_size", block}};
        shape = {(value.data.size(0) + block - 1) / block, value.data.size(1)};
      }
    }
    const double largest =
        value.size() == 0 ? 1 : std::clamp(value.data.nan_to_num().abs().max().item<double>(), 0.1, 1000.0);
    const auto draw_scale = [&] { return largest / random_.uniform(20, 140); };
    grid.scale = make_tensor(real_, generate_elements<double>(shape, draw_scale)).data;
    grid.operands = {edit_.constant({real_, grid.scale})};
    const bool may_omit = grid.type == Type::uint8 || edit_.graph.opset >= 21 || is_weight;
    if (may_omit && random_.chance(0.15)) return grid;
    const std::int64_t middle = is_unsigned(grid.type) ? 128 : 0;
    const std::int64_t zero =
        random_.one_of({middle, middle, middle - 128, middle + random_.between(-20, 20)});
    grid.operands.push_back(edit_.constant(make_tensor(grid.type, at::full(shape, zero, at::kLong))));
    return grid;
  }

  Grid bias_grid(const Grid& input, const Grid& weights) {
    if (input.scale.dim() > 0 || weights.scale.dim() > 1) throw Misfit("no one scale for the bias");
    const Tensor scale = make_tensor(real_, input.scale * weights.scale);
    return {{edit_.constant(scale)},
            scale.rank() == 1 ? Attributes{{"axis", 0}} : Attributes(),
            Type::int32,
            scale.data};
  }

  /// A leaf is stored as integers, and anything else is quantised on the way.
  std::string dequantized(const std::string& name, const Grid& grid) {
    if (!edit_.graph.leaves.contains(name) ||
        (grid.type != Type::int32 && edit_.graph.is_input(name) && random_.chance(0.2)))
      return apply("DequantizeLinear", apply("QuantizeLinear", name, grid), grid);
    const std::int64_t middle = is_unsigned(grid.type) ? 128 : 0;
    const std::int64_t reach = random_.one_of({8, 40, 63, 127});
    const at::Tensor steps = generate_elements<std::int64_t>(
        edit_.values.at(name).shape(), [&] { return middle + random_.between(-reach, reach); });
    const std::string stored = edit_.constant(make_tensor(grid.type, steps));
    if (edit_.graph.is_input(name)) edit_.graph.inputs.push_back(stored);
    return apply("DequantizeLinear", stored, grid);
  }

  Edit& edit_;
  Random& random_;
  std::size_t position_;
  Type real_;
  Type type_ = edit_.graph.opset >= 21 && random_.chance(0.1) ? random_.one_of({Type::uint16, Type::int16})
                                                              : random_.one_of({Type::uint8, Type::int8});
};

}  // namespace

void quantize_node(Edit& edit, std::size_t position) {
  const Node& node = edit.graph.nodes[position];
  if (node.outputs.front().empty() || node.has_body()) throw Misfit("no plain result");
  const Tensor& result = edit.values.at(node.outputs.front());
  if (!is_float(result.type) || result.is_sequence()) throw Misfit("no float result");
  Quantizer(edit, position, result.type).wrap();
}

}  // namespace jostle
