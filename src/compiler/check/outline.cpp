#include "compiler/check/outline.hpp"
#include "ops/operator.hpp"

namespace jostle {
namespace {

bool is_constant_false(const std::string& name, const onnx::GraphProto& graph) {
  const auto is_false = [](const onnx::TensorProto& flag) {
    return flag.raw_data() == std::string(1, '\0') ||
           (flag.int32_data_size() == 1 && flag.int32_data(0) == 0);
  };
  return std::ranges::any_of(
             graph.initializer(),
             [&](const onnx::TensorProto& each) { return each.name() == name && is_false(each); }) ||
         std::ranges::any_of(graph.node(), [&](const onnx::NodeProto& each) {
           return each.op_type() == "Constant" && contains(each.output(), name) &&
                  each.attribute_size() == 1 && is_false(each.attribute(0).t());
         });
}

/// Calls are followed to this `depth`, since a file's functions may call each other without end.
bool draws_numbers(const onnx::NodeProto& node, const onnx::ModelProto& model, int depth = 4) {
  const std::string& op = node.op_type();
  if (op.starts_with("Random") || contains(std::array{"Bernoulli", "Multinomial", "Sampling"}, op))
    return true;
  if (op == "Dropout")
    return node.input_size() > 2 && !node.input(2).empty() &&
           !is_constant_false(node.input(2), model.graph());
  const auto any_draws = [&](const auto& nodes, int left) {
    return std::ranges::any_of(nodes,
                               [&](const onnx::NodeProto& each) { return draws_numbers(each, model, left); });
  };
  const auto in_body = [&](const onnx::AttributeProto& attribute) {
    return any_draws(attribute.g().node(), depth);
  };
  const auto in_call = [&](const onnx::FunctionProto& function) {
    return function.name() == op && function.domain() == node.domain() && depth > 0 &&
           any_draws(function.node(), depth - 1);
  };
  return std::ranges::any_of(node.attribute(), in_body) || std::ranges::any_of(model.functions(), in_call);
}

}  // namespace

std::set<std::string> random_outputs_of(const onnx::ModelProto& model) {
  std::set<std::string> random;
  const auto is_random = [&](const std::string& name) { return random.contains(name); };
  for (const onnx::NodeProto& node : model.graph().node()) {
    if (draws_numbers(node, model) || (!random.empty() && std::ranges::any_of(uses_of(node), is_random)))
      random.insert(node.output().begin(), node.output().end());
  }
  std::erase_if(random, [&](const std::string& name) {
    return std::ranges::count(model.graph().output(), name, &onnx::ValueInfoProto::name) == 0;
  });
  return random;
}

bool has_quantized_nodes(const onnx::GraphProto& graph) {
  return std::ranges::any_of(
      graph.node(), [](const onnx::NodeProto& node) { return is_quantized_operator(node.op_type()); });
}

}  // namespace jostle
