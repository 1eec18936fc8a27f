// Spells quantised operators in plain ones, so that only three operators round to a grid.
#include "compiler/against/model.hpp"

#include "graph/domains.hpp"
#include "graph/schema.hpp"
#include "ops/packing.hpp"

namespace jostle::against {
namespace {

class Speller {
 public:
  explicit Speller(Graph& graph) : graph_(graph), written_(std::exchange(graph.nodes, {})) {
    for (const Node& node : written_) {
      for (const std::string& name : node.uses()) readers_[name].push_back(&node);
      for (const std::string& name : node.outputs) writers_[name] = &node;
    }
  }

  void run() {
    for (const Node& node : written_) {
      node_ = &node;
      if (node.outputs.empty() || !spell(std::string(bare_name(node.op)))) keep();
    }
  }

 private:
  /// Empty if it is left out.
  std::string input(std::size_t index) const {
    return index < node_->inputs.size() ? node_->inputs[index] : "";
  }
  std::string new_name() { return fmt::format("{}{}{}", node_->outputs.front(), spelled_suffix, names_++); }

  std::string constant(Tensor value) {
    return graph_.leaves.emplace(new_name(), std::move(value)).first->first;
  }
  std::string add(std::string op, Names inputs, Attributes attributes = {}) {
    return graph_.nodes
        .emplace_back(std::move(op), std::move(inputs), Names{new_name()}, std::move(attributes))
        .outputs.front();
  }

  void keep() {
    Node& kept = graph_.nodes.emplace_back(*node_);
    if (kept.op == "Cast" && sums_.contains(input(0))) kept.inputs[0] = sums_.at(input(0));
  }

  /// Rows of a table are picked after it is dequantised, so that it can be held against the original's.
  std::string real(const std::string& codes, const std::string& scale, const std::string& zero,
                   Attributes attributes = {}) {
    if (!picks_rows(codes, scale))
      return add("DequantizeLinear", {codes, scale, zero}, std::move(attributes));
    const Node& gather = *writers_.at(codes);
    return add("Gather", {add("DequantizeLinear", {gather.inputs[0], scale, zero}), gather.inputs[1]},
               gather.attributes);
  }
  bool picks_rows(const std::string& codes, const std::string& scale) const {
    return writers_.contains(codes) && writers_.at(codes)->op == "Gather" &&
           is_weight(writers_.at(codes)->inputs[0]) && is_weight(scale) &&
           graph_.leaves.at(scale).size() == 1;
  }
  bool is_weight(const std::string& name) const {
    return graph_.leaves.contains(name) && !graph_.is_input(name);
  }

  /// The operand at `index`, which its scale and its zero point follow.
  std::string real_at(std::size_t index, std::int64_t axis = 0) {
    return real(input(index), input(index + 1), input(index + 2), {{"axis", axis}});
  }

  /// Those of the node's attributes that `op` has.
  std::string plain(const std::string& op, Names operands) {
    Attributes attributes = node_->attributes;
    const Schema* schema = find_schema(op, graph_.opset);
    std::erase_if(attributes, [&](const auto& each) { return !schema->attributes.contains(each.first); });
    return add(op, std::move(operands), std::move(attributes));
  }

  /// Makes the last value the node's result, on the grid whose scale is at `index` if there is one.
  bool finish(const std::string& value, std::size_t index = -1) {
    if (!input(index).empty()) add("QuantizeLinear", {value, input(index), input(index + 1)});
    graph_.nodes.back().outputs = {node_->outputs.front()};
    return true;
  }

  /// For QLinearConv and QGemm, whose integer bias has the product of the operands' scales.
  Names operands_with_bias(std::int64_t weight_axis, std::size_t bias) {
    Names operands{real_at(0), real_at(3, weight_axis)};
    if (!input(bias).empty())
      operands.push_back(real(input(bias), add("Mul", {input(1), input(4)}), "", {{"axis", -1}}));
    return operands;
  }

  bool spell(const std::string& op) {
    if (node_->integer_or("channels_last", 0) != 0) return false;
    if (op == "DequantizeLinear") return picks_rows(input(0), input(1)) && finish(real_at(0));
    if (op == "QLinearConv") return finish(plain("Conv", operands_with_bias(0, 8)), 6);
    if (op == "QLinearMatMul") return finish(add("MatMul", {real_at(0, -2), real_at(3, -1)}), 6);
    if (op == "QGemm" && (graph_.opset >= 11 || !input(6).empty()))
      return finish(plain("Gemm", operands_with_bias(1 - node_->integer_or("transB", 0), 6)), 7);
    if (op == "QLinearAdd" || op == "QLinearMul")
      return finish(add(op.substr(7), {real_at(0), real_at(3)}), 6);
    if (op == "QLinearWhere") return finish(add("Where", {input(0), real_at(1), real_at(4)}), 7);
    if (op == "QLinearSigmoid" || op == "QLinearLeakyRelu" || op == "QLinearAveragePool" ||
        op == "QLinearGlobalAveragePool" ||
        (op == "QLinearSoftmax" && (node_->integer_or("opset", 0) >= 13) == (graph_.opset >= 13)))
      return finish(plain(op.substr(7), {real_at(0)}), 3);
    if (op == "QLinearConcat") {
      Names parts;
      for (std::size_t i = 2; i < node_->inputs.size(); i += 3) parts.push_back(real_at(i));
      return finish(plain("Concat", parts), 0);
    }
    if (op == "DynamicQuantizeMatMul") {
      const Names grid{new_name(), new_name(), new_name()};
      graph_.nodes.push_back({"DynamicQuantizeLinear", {input(0)}, grid});
      return finish_product(real(grid[0], grid[1], grid[2]), real_at(1, -1), input(4));
    }
    if (op == "MatMulIntegerToFloat") {
      const std::string left = real(input(0), input(2), input(4), {{"axis", -1}});
      return finish_product(left, real(input(1), input(3), input(5), {{"axis", -1}}), input(6));
    }
    if (op == "MatMulInteger" || op == "ConvInteger") return spell_sums(op == "ConvInteger");
    return op == "MatMulNBits" && spell_packed_product();
  }

  bool finish_product(const std::string& left, const std::string& right, const std::string& bias) {
    const std::string product = add("MatMul", {left, right});
    return finish(bias.empty() ? product : add("Add", {product, bias}));
  }

  /// The constant by which a quantiser's next nodes scale the sums, or else nothing.
  std::string scale_after(const std::string& name, int depth) const {
    if (depth == 0 || !readers_.contains(name) || readers_.at(name).size() != 1) return {};
    const Node& next = *readers_.at(name).front();
    if (next.op != "Mul") return scale_after(next.outputs.front(), depth - 1);
    const std::string& factor = next.inputs[next.inputs[0] == name ? 1 : 0];
    const bool is_product = writers_.contains(factor) && writers_.at(factor)->op == "Mul";
    for (const std::string& each : is_product ? writers_.at(factor)->inputs : Names{factor}) {
      if (is_weight(each) && (graph_.leaves.at(each).data > 0).all().item<bool>()) return each;
    }
    return {};
  }

  /// Integer sums that are only cast become floats. The operands take their scales for the while, so that
  /// they can be held against the original's.
  bool spell_sums(bool convolves) {
    const std::string& sums = node_->outputs.front();
    const auto casts = [](const Node* reader) { return reader->op == "Cast"; };
    if (contains(graph_.outputs, sums) || !std::ranges::all_of(readers_[sums], casts)) return false;
    const std::string one = constant(make_scalar(Type::float32, 1));
    std::string scale = one;
    if (const std::string found = scale_after(sums, 3); !found.empty() && is_weight(input(1))) {
      const Tensor& each = graph_.leaves.at(found);
      const Shape weights = graph_.leaves.at(input(1)).shape();
      if (each.size() == 1 || (!convolves && !weights.empty() && each.shape() == Shape{weights.back()}))
        scale = constant({Type::float32, each.data.flatten()});
    }
    const auto writer = writers_.find(input(0));
    const bool is_dynamic = writer != writers_.end() && writer->second->op == "DynamicQuantizeLinear";
    const std::string own_scale =
        is_dynamic && !writer->second->outputs.at(1).empty() ? writer->second->outputs[1] : one;
    const Names operands{real(input(0), own_scale, input(2), {{"axis", -2}}),
                         real(input(1), scale, input(3), {{"axis", convolves ? 0 : -1}})};
    const std::string product = plain(convolves ? "Conv" : "MatMul", operands);
    sums_[sums] = add("Div", {product, add("Mul", {own_scale, scale})});
    return true;
  }

  bool spell_packed_product() {
    const Packing packing{node_->integer_or("K", 0), node_->integer_or("N", 0), node_->integer_or("bits", 4),
                          node_->integer_or("block_size", 0)};
    if (packing.block < least_block || packing.n < 1 || !contains(std::array{2, 4, 8}, packing.bits) ||
        !input(4).empty())
      return false;
    const auto rows_of = [&](std::size_t index, std::int64_t length) -> std::optional<Tensor> {
      if (!is_weight(input(index)) || graph_.leaves.at(input(index)).size() % packing.n != 0) return {};
      const Tensor& stored = graph_.leaves.at(input(index));
      at::Tensor rows = stored.data.reshape({packing.n, -1});
      if (!is_float(stored.type)) rows = unpacked(rows, packing.bits);
      if (rows.size(1) < length) return {};
      return Tensor{stored.type, rows.narrow(1, 0, length).t().contiguous()};
    };
    const std::optional<Tensor> codes = rows_of(1, packing.k);
    const std::optional<Tensor> scales = rows_of(2, packing.blocks());
    const std::optional<Tensor> zeros =
        input(3).empty() ? make_scalar(Type::uint8, 1 << (packing.bits - 1)) : rows_of(3, packing.blocks());
    if (!codes || !scales || !zeros) return false;
    const Tensor typed{packing.bits == 8 ? Type::uint8 : (packing.bits == 4 ? Type::uint4 : Type::uint2),
                       codes->data};
    const std::string weights = real(constant(typed), constant(*scales), constant(*zeros),
                                     {{"axis", 0}, {"block_size", packing.block}});
    return finish_product(input(0), weights, input(5));
  }

  Graph& graph_;
  const std::vector<Node> written_;
  std::map<std::string, std::vector<const Node*>> readers_;
  std::map<std::string, const Node*> writers_;
  /// The floats that stand for the results of MatMulInteger and ConvInteger.
  std::map<std::string, std::string> sums_;
  const Node* node_ = nullptr;
  int names_ = 0;
};

}  // namespace

Graph spelled_out(Graph graph) {
  Speller(graph).run();
  return graph;
}

}  // namespace jostle::against
