#include "targets/saturation.hpp"

#include "base/text.hpp"
#include "graph/domains.hpp"
#include "graph/edit.hpp"
#include "interp/interpreter.hpp"
#include "ops/operator.hpp"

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
  if (contains(std::array{"QLinearMatMul", "QLinearConv", "QGemm"}, bare_name(node.op)))
    return {{{&node, 0, 2}, {&node, 3, 5}}};
  if (node.op == "com.microsoft.MatMulIntegerToFloat") return {{{&node, 0, 4}, {&node, 1, 5}}};
  if (node.op == "com.microsoft.QAttention") return {{{&node, 0, 6}, {&node, 1, 7}}};
  if (node.op != "MatMul" && node.op != "Gemm" && node.op != "Conv") return std::nullopt;
  const auto dequantization = [&](const std::string& name) {
    const auto found = std::ranges::find(graph.nodes, Names{name}, &Node::outputs);
    return found != graph.nodes.end() && bare_name(found->op) == "DequantizeLinear" ? &*found : nullptr;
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

/// The int8 factors of `node` that may saturate. A kernel that quantises floats itself takes all of uint8.
std::vector<Factor> signed_factors_of(Node& node, Graph& graph, const Values& values) {
  if (node.op.starts_with("com.microsoft.DynamicQuantize") && values.at(node.inputs[1]).type == Type::int8) {
    if (node.op.ends_with("LSTM")) return {{&node, 1, 9}, {&node, 2, 11}};
    return {{&node, 1, 3}};
  }
  const auto factors = factors_of(node, graph);
  const std::optional<Factor> factor =
      factors ? saturating(factors->first, factors->second, values) : std::nullopt;
  return factor ? std::vector{*factor} : std::vector<Factor>();
}

/// Adds 128 to a factor of `node` and to its zero point, with new nodes at the end of `nodes`.
void make_unsigned(Node& node, const Factor& factor, const Values& values, std::vector<Node>& nodes) {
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
  const Shape zero_points =
      bare_name(node.op) == "DequantizeLinear" ? values.at(node.inputs[1]).shape() : Shape();
  for (const std::size_t input : {factor.data, factor.zero_point}) {
    std::string& name = node.inputs[input];
    name = name.empty() ? offset(Type::uint8, zero_points)
                        : cast(add("Add", {cast(name, Type::int32), offset(Type::int32, {})}), Type::uint8);
  }
}

}  // namespace

bool cpu_saturates() { return !__builtin_cpu_supports("avx512vnni") && !__builtin_cpu_supports("avxvnni"); }

std::optional<Graph> without_saturation(const Graph& graph) {
  bool is_quantized = false;
  for_each_node(graph.nodes, [&](const Node& node) { is_quantized |= is_quantized_operator(node.op); });
  if (!is_quantized) return std::nullopt;
  const Interpreter run(graph);
  Graph plain = graph;
  plain.nodes = run.plain_nodes();
  // By the position of their data, since one dequantisation may serve several products.
  std::map<const Node*, std::map<std::size_t, Factor>> signed_factors;
  for (Node& node : plain.nodes) {
    node.outlined = false;
    for (const Factor& factor : signed_factors_of(node, plain, run.values()))
      signed_factors[factor.node].emplace(factor.data, factor);
  }
  if (signed_factors.empty()) return std::nullopt;
  std::vector<Node> nodes;
  for (Node& node : plain.nodes) {
    for (const auto& [data, factor] : signed_factors[&node]) make_unsigned(node, factor, run.values(), nodes);
    nodes.push_back(node);
  }
  plain.nodes = std::move(nodes);
  prune(plain);
  return plain;
}

}  // namespace jostle
