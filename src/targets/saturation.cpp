#include "targets/saturation.hpp"

#include "base/text.hpp"
#include "graph/edit.hpp"
#include "interp/interpreter.hpp"

namespace jostle {
namespace {

/// A factor and its zero point, by their positions among a node's inputs.
struct Factor {
  Node* node;
  std::size_t data, zero_point;
};

/// Those of an 8-bit product, or of a float product that an optimiser may turn into one.
std::optional<std::pair<Factor, Factor>> factors_of(Node& node, Graph& graph) {
  if (node.op == "MatMulInteger" || node.op == "ConvInteger") return {{{&node, 0, 2}, {&node, 1, 3}}};
  if (node.op == "QLinearMatMul" || node.op == "QLinearConv") return {{{&node, 0, 2}, {&node, 3, 5}}};
  if (node.op != "MatMul" && node.op != "Gemm" && node.op != "Conv") return std::nullopt;
  const auto dequantization = [&](const std::string& name) {
    const auto found = std::ranges::find(graph.nodes, Names{name}, &Node::outputs);
    return found != graph.nodes.end() && found->op == "DequantizeLinear" ? &*found : nullptr;
  };
  Node* first = dequantization(node.inputs[0]);
  Node* second = dequantization(node.inputs[1]);
  if (first == nullptr || second == nullptr) return std::nullopt;
  if (graph.leaves.contains(second->inputs[0]) && !graph.is_input(second->inputs[0])) return std::nullopt;
  return {{{first, 0, 2}, {second, 0, 2}}};
}

/// The int8 one of the two, if the other is uint8 and two terms can pass 16 bits.
std::optional<Factor> saturating(const Factor& first, const Factor& second, const Values& values) {
  const auto type = [&](const Factor& factor) { return values.at(factor.node->inputs[factor.data]).type; };
  if (std::set{type(first), type(second)} != std::set{Type::int8, Type::uint8}) return std::nullopt;
  const auto largest = [&](const Factor& factor) {
    std::int64_t most = 0;
    const Names& inputs = factor.node->inputs;
    // A convolution pads with the zero point.
    for (const std::size_t input : {factor.data, factor.zero_point}) {
      if (input >= inputs.size() || inputs[input].empty()) continue;
      for (const std::int64_t x : values.at(inputs[input]).integers()) most = std::max(most, std::abs(x));
    }
    return most;
  };
  if (2 * largest(first) * largest(second) <= INT16_MAX) return std::nullopt;
  return type(first) == Type::int8 ? first : second;
}

/// Adds `node` to `nodes`, with 128 added to the factor and its zero point.
void add_unsigned(Node node, const Factor& factor, const Values& values, std::vector<Node>& nodes) {
  const auto add = [&](const std::string& op, Names inputs, Attributes attributes = {}) {
    std::string name = fmt::format("unsigned/{}", nodes.size());
    nodes.push_back({op, std::move(inputs), {name}, std::move(attributes)});
    return name;
  };
  const auto cast = [&](const std::string& name, Type type) {
    return add("Cast", {name}, {{"to", std::int64_t{onnx_code(type)}}});
  };
  const auto offset = [&](Type type, const Shape& shape) {
    return add("Constant", {}, {{"value", make_tensor(type, at::full(shape, 128))}});
  };
  node.inputs.resize(std::max(node.inputs.size(), factor.zero_point + 1));
  const Shape zero_points = node.op == "DequantizeLinear" ? values.at(node.inputs[1]).shape() : Shape();
  for (const std::size_t input : {factor.data, factor.zero_point}) {
    std::string& name = node.inputs[input];
    name = name.empty() ? offset(Type::uint8, zero_points)
                        : cast(add("Add", {cast(name, Type::int32), offset(Type::int32, {})}), Type::uint8);
  }
  nodes.push_back(std::move(node));
}

}  // namespace

bool cpu_saturates() { return !__builtin_cpu_supports("avx512vnni") && !__builtin_cpu_supports("avxvnni"); }

std::optional<Graph> without_saturation(const Graph& graph) {
  bool is_quantized = false;
  for_each_node(graph.nodes, [&](const Node& node) {
    is_quantized |=
        node.op.ends_with("Integer") || node.op.starts_with("QLinear") || node.op == "DequantizeLinear";
  });
  if (!is_quantized) return std::nullopt;
  const Interpreter run(graph);
  Graph plain = graph;
  plain.nodes = run.plain_nodes();
  std::map<const Node*, Factor> signed_factors;
  for (Node& node : plain.nodes) {
    node.outlined = false;
    const auto factors = factors_of(node, plain);
    if (!factors) continue;
    if (const std::optional<Factor> factor = saturating(factors->first, factors->second, run.values()))
      signed_factors.emplace(factor->node, *factor);
  }
  if (signed_factors.empty()) return std::nullopt;
  std::vector<Node> nodes;
  for (const Node& node : plain.nodes) {
    const auto factor = signed_factors.find(&node);
    factor != signed_factors.end() ? add_unsigned(node, factor->second, run.values(), nodes)
                                   : nodes.push_back(node);
  }
  plain.nodes = std::move(nodes);
  prune(plain);
  return plain;
}

}  // namespace jostle
