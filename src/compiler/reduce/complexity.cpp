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
  return std::min<std::int64_t>(std::abs(setting / 2) * 2 + std::abs(setting % 2), 64) +
         (setting < 0 ? 8 : 0);
}

std::size_t unusualness(Type type) { return type == Type::float32 ? 0 : (type == Type::int32 ? 1 : 2); }

}  // namespace

Complexity complexity_of(const Graph& graph) {
  Complexity sum{.nodes = static_cast<std::size_t>(graph.size()),
                 .outputs = graph.outputs.size(),
                 .symbolic_inputs = graph.symbols.size(),
                 .inputs = graph.inputs.size()};
  sum.constant_nodes = graph.nodes.size() - sum.nodes;
  for (const Node& node : graph.nodes) {
    sum.attributes_and_operands += node.attributes.size() + node.inputs.size() + node.outputs.size() -
                                   std::ranges::count(node.inputs, "");
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* setting = std::get_if<std::int64_t>(&attribute)) {
        if (name == "to") sum.unusual_types += unusualness(type_from_onnx(*setting));
        if (name != "to") sum.oddness += oddness_of_setting(*setting);
      } else if (const auto* settings = std::get_if<Shape>(&attribute)) {
        for (const std::int64_t each : *settings) sum.oddness += oddness_of_setting(each);
      }
    }
  }
  for (const auto& [name, value] : graph.leaves) {
    sum.empty_axes += std::ranges::count(value.data.sizes(), 0);
    sum.unusual_types += unusualness(value.type);
    std::int64_t extent = 1;
    for (const std::int64_t size : value.data.sizes()) extent *= std::max<std::int64_t>(size, 1);
    sum.elements += extent;
    sum.axes += value.rank();
    const Tensor real{Type::float64, value.as_real()};
    for (const double number : real.reals()) sum.oddness += oddness_of(number);
  }
  return sum;
}

}  // namespace jostle
