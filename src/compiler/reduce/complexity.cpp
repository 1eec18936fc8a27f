#include "compiler/reduce/complexity.hpp"

#include <cmath>

namespace jostle {
namespace {

std::int64_t oddness_of(double number) {
  if (!std::isfinite(number)) return std::isnan(number) ? 1001 : 1000;
  if (std::abs(number) > large_number) return number == std::trunc(number) ? 100 : 101;
  if (number != std::trunc(number)) return 2 * number == std::trunc(2 * number) ? 4 : 8;
  return (std::signbit(number) ? 2 : 0) + (std::abs(number) > 9 ? 1 : 0);
}

/// Axes, pads, strides and the like are simpler the closer they are to zero.
std::int64_t oddness_of_setting(std::int64_t setting) {
  return std::abs(std::clamp<std::int64_t>(setting, -64, 64)) + (setting < 0 ? 8 : 0);
}

std::size_t unusualness(Type type) { return type == Type::float32 ? 0 : (type == Type::int32 ? 1 : 2); }

void add_leaf(const Tensor& value, Complexity& sum) {
  sum.empty_axes += std::ranges::count(value.data.sizes(), 0);
  sum.unusual_types += unusualness(value.type);
  std::int64_t extent = 1;
  for (const std::int64_t size : value.data.sizes()) extent *= std::max<std::int64_t>(size, 1);
  sum.elements += extent;
  sum.axes += value.rank();
  const Tensor real{Type::float64, value.as_real()};
  // A zero that remains among the floats is then part of the fault.
  for (const double number : real.reals())
    sum.oddness += oddness_of(number) + (number == 0 && is_float(value.type) ? 1 : 0);
}

/// A list of a classical model counts like a leaf.
void add_learnt(const Attribute& attribute, Complexity& sum) {
  if (const auto* reals = std::get_if<std::vector<double>>(&attribute)) {
    sum.elements += std::ssize(*reals);
    for (const double number : *reals) sum.oddness += oddness_of(number);
  } else if (const auto* integers = std::get_if<Shape>(&attribute)) {
    sum.elements += std::ssize(*integers);
  } else if (const auto* strings = std::get_if<Names>(&attribute)) {
    sum.elements += std::ssize(*strings);
    sum.oddness += std::ssize(*strings) - std::ranges::count(*strings, "BRANCH_LEQ");
  } else if (const auto* tensor = std::get_if<Tensor>(&attribute)) {
    add_leaf(*tensor, sum);
    if (tensor->type == Type::uint8) sum.oddness += tensor->data.count_nonzero().item<std::int64_t>();
  }
}

}  // namespace

Complexity complexity_of(const Graph& graph) {
  Complexity sum{.scaffolding = graph.settings.size() + (graph.second_inputs.empty() ? 0U : 1U),
                 .outputs = graph.outputs.size(),
                 .symbolic_inputs = graph.symbols.size(),
                 .inputs = graph.inputs.size()};
  for_each_node(graph.nodes, [&](const Node& node) {
    ++(node.op == "Constant" ? sum.constant_nodes : sum.nodes);
    // So that a body's last node can give way to one that does nothing.
    sum.attributes_and_operands += node.op == "Identity" ? 0 : 1;
    sum.scaffolding += (node.has_body() ? 1 : 0) + (node.outlined ? 1 : 0);
    sum.attributes_and_operands += node.attributes.size() + node.inputs.size() + node.outputs.size() -
                                   std::ranges::count(node.inputs, "");
    for (const auto& [name, attribute] : node.attributes) {
      if (domain_of(node.op) == ml_domain) add_learnt(attribute, sum);
      if (const auto* setting = std::get_if<std::int64_t>(&attribute)) {
        if (name == "to") sum.unusual_types += unusualness(type_from_onnx(*setting));
        if (name != "to") sum.oddness += oddness_of_setting(*setting);
      } else if (const auto* settings = std::get_if<Shape>(&attribute)) {
        for (const std::int64_t each : *settings) sum.oddness += oddness_of_setting(each);
      } else if (const auto* body = std::get_if<Body>(&attribute)) {
        for (const auto* ports : {&(*body)->inputs, &(*body)->outputs})
          sum.attributes_and_operands +=
              ports->size() - std::ranges::count(*ports, Type::undefined, &Port::type);
      }
    }
  });
  for (const auto& [name, leaf] : graph.leaves) {
    for (const Tensor& value : leaf.parts()) add_leaf(value, sum);
  }
  return sum;
}

}  // namespace jostle
