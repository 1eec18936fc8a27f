#include "compiler/feedback/features.hpp"

#include "base/random.hpp"
#include "graph/schema.hpp"

namespace jostle {
namespace {

std::uint64_t hash_of(std::uint64_t subject, std::string_view aspect, std::uint64_t detail) {
  return Random(subject ^ stable_hash(aspect), detail).bits();
}

/// Negative, zero, one, and larger ones by parity.
std::uint64_t class_of(std::int64_t number) {
  return number < 2 ? std::max<std::int64_t>(number, -1) + 1 : 3 + number % 2;
}

std::uint64_t class_of(const Attribute& attribute) {
  if (const auto* number = std::get_if<std::int64_t>(&attribute)) return class_of(*number);
  if (const auto* real = std::get_if<double>(&attribute)) return *real < 0 ? 0 : 1;
  if (const auto* text = std::get_if<std::string>(&attribute))
    return std::ranges::count(*text, ',') > 0 || text->find("->") != std::string::npos ? 0
                                                                                       : stable_hash(*text);
  const auto* list = std::get_if<Shape>(&attribute);
  if (list == nullptr || list->empty()) return 0;
  return std::ranges::min(*list) < 0 ? 1 : (std::ranges::max(*list) > 1 ? 2 : 3);
}

/// Ordinary, empty, huge, or not finite.
std::uint64_t class_of(const Tensor& value) {
  if (value.size() == 0) return 1;
  if (is_float(value.type))
    return std::ranges::all_of(value.reals(), [](double x) { return std::isfinite(x); }) ? 0 : 3;
  if (value.type == Type::boolean) return 0;
  return std::ranges::any_of(value.integers(), [](std::int64_t x) { return x > 1 << 24 || x < -(1 << 24); })
             ? 2
             : 0;
}

}  // namespace

void add_features(const Node& node, const Graph& graph, const Values& values, Features& features) {
  const std::uint64_t op = stable_hash(node.op);
  const auto add = [&](std::string_view aspect, std::uint64_t detail) {
    features.push_back(hash_of(op, aspect, detail));
  };
  std::uint64_t given = node.outputs.size();
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    given = 2 * given + (node.inputs[i].empty() ? 0 : 1);
    if (node.inputs[i].empty()) continue;
    const Tensor& operand = values.at(node.inputs[i]);
    const std::uint64_t type = onnx_code(operand.type);
    if (i == 0) add("type", 64 * find_schema(node.op, graph.opset)->version + type);
    if (i < 2) add("rank", 64 * i + operand.rank());
    if (const std::uint64_t odd = class_of(operand); odd != 0)
      add("operand", 4 * (odd == 2 ? type : i) + odd);
    const Node* source = graph.producer(node.inputs[i]);
    if (source != nullptr && source->op != "Constant") add("after", stable_hash(source->op));
  }
  add("given", given);
  for (const auto& [name, attribute] : node.attributes) add(name, class_of(attribute));
}

Features features_of(const Graph& graph, const Values& values) {
  Features features;
  for (const Node& node : graph.nodes) {
    if (node.op != "Constant") add_features(node, graph, values, features);
  }
  std::ranges::sort(features);
  features.erase(std::ranges::unique(features).begin(), features.end());
  return features;
}

}  // namespace jostle
