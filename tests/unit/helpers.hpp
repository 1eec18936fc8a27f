#pragma once

#include <gtest/gtest.h>

#include "compiler/generate/strategy.hpp"

namespace jostle {

inline Tensor floats(const std::vector<double>& values, Type type = Type::float32) {
  return make_tensor(type, real_list(values));
}
inline Tensor integers(const Shape& values, Type type = Type::int64) {
  return make_tensor(type, integer_list(values));
}
inline Tensor shaped(const Tensor& list, const Shape& shape) { return {list.type, list.data.reshape(shape)}; }

/// A graph of these nodes in which every leaf is an input, and the last node's results are the outputs.
inline Graph graph_of(std::vector<Node> nodes, Values leaves, int opset = 21) {
  Graph graph{.opset = opset, .nodes = std::move(nodes), .leaves = std::move(leaves)};
  for (const auto& [name, value] : graph.leaves) graph.inputs.push_back(name);
  graph.outputs = graph.nodes.back().outputs;
  return graph;
}

/// One node. An operand without data is left out.
inline Graph single(const std::string& op, const std::vector<Tensor>& operands,
                    decltype(Node::attributes) attributes = {}, int opset = 21) {
  Node node{op, {}, {"y"}, std::move(attributes)};
  Values leaves;
  for (const Tensor& operand : operands) {
    node.inputs.push_back(operand.data.defined() ? fmt::format("x{}", node.inputs.size()) : "");
    if (operand.data.defined()) leaves[node.inputs.back()] = operand;
  }
  return graph_of({node}, leaves, opset);
}

/// A strategy that draws from everything that the reference has, as if a target lacked nothing.
struct CaseSource {
  explicit CaseSource(Policy policy = {}, std::string_view name = "jostle",
                      Support support = {.max_opset = max_opset()})
      : repertoire(std::move(policy), std::move(support)),
        strategy(strategy_named(name)(repertoire, models)) {}

  Trial generate(std::uint64_t seed, std::uint64_t index) const { return strategy->generate(seed, index); }

  Repertoire repertoire;
  UserModels models;
  std::unique_ptr<Strategy> strategy;
};

}  // namespace jostle
