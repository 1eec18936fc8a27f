#include "runtime/saturation.hpp"

#include "base/text.hpp"

namespace jostle {
namespace {

/// The positions of a factor and its zero point among a node's inputs.
struct Factor {
  std::size_t data, zero_point;
};

/// The int8 factor of a product in which two terms can pass 16 bits.
std::optional<Factor> saturating_factor(const Node& node, const Values& values) {
  const bool is_linear = node.op == "QLinearMatMul" || node.op == "QLinearConv";
  if (!is_linear && node.op != "MatMulInteger" && node.op != "ConvInteger") return std::nullopt;
  const Factor first{0, 2};
  const Factor second = is_linear ? Factor{3, 5} : Factor{1, 3};
  const Tensor& a = values.at(node.inputs[first.data]);
  const Tensor& b = values.at(node.inputs[second.data]);
  if (a.type == b.type || a.size() == 0 || b.size() == 0) return std::nullopt;
  const auto largest = [&](const Factor& factor) {
    std::int64_t most = 0;
    // A convolution pads with the zero point.
    for (const std::size_t input : {factor.data, factor.zero_point}) {
      if (input >= node.inputs.size() || node.inputs[input].empty()) continue;
      for (const std::int64_t x : values.at(node.inputs[input]).integers())
        most = std::max(most, std::abs(x));
    }
    return most;
  };
  if (2 * largest(first) * largest(second) <= INT16_MAX) return std::nullopt;
  return a.type == Type::int8 ? first : second;
}

}  // namespace

bool cpu_saturates() { return !__builtin_cpu_supports("avx512vnni") && !__builtin_cpu_supports("avxvnni"); }

std::optional<Graph> without_saturation(Graph graph, const Interpreter& run) {
  graph.nodes.clear();
  int added = 0;
  const auto add = [&](const std::string& op, Names inputs, Attributes attributes = {}) {
    std::string name = fmt::format("unsigned/{}", added++);
    graph.nodes.push_back({op, std::move(inputs), {name}, std::move(attributes)});
    return name;
  };
  const auto cast = [&](const std::string& name, Type type) {
    return add("Cast", {name}, {{"to", std::int64_t{onnx_code(type)}}});
  };
  for (Node node : run.plain_nodes()) {
    node.outlined = false;
    if (const std::optional<Factor> factor = saturating_factor(node, run.values())) {
      const std::string offset =
          add("Constant", {}, {{"value", make_tensor(Type::int32, at::full({}, 128))}});
      node.inputs.resize(std::max(node.inputs.size(), factor->zero_point + 1));
      for (const std::size_t input : {factor->data, factor->zero_point}) {
        std::string& name = node.inputs[input];
        name = cast(name.empty() ? offset : add("Add", {cast(name, Type::int32), offset}), Type::uint8);
      }
    }
    graph.nodes.push_back(std::move(node));
  }
  return added > 0 ? std::optional(std::move(graph)) : std::nullopt;
}

}  // namespace jostle
