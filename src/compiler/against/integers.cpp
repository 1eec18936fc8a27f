#include "compiler/against/integers.hpp"

#include "base/random.hpp"
#include "graph/schema.hpp"

namespace jostle::against {
namespace {

/// So many random signs are all but sure to differ.
constexpr std::int64_t many_signs = 16;

bool has_own_range(const Node& node, std::size_t operand, int opset) {
  const Schema* schema = find_schema(node.op, opset);
  if (schema == nullptr || schema->inputs.empty() || node.op == "OneHot" || node.op == "Range") return true;
  if (node.op == "Pow") return operand == 1;
  const std::vector<Type>& types = schema->input(operand).types;
  return contains(types, Type::int64) && !contains(types, Type::float32);
}

/// Masks, positions and their like have other numbers than the ones and twos, or the bytes, of no known use.
bool has_plain_integers(const Tensor& value) {
  if (!is_integer(value.type) || value.size() == 0) return false;
  if (value.type == Type::int8 && any_set(value.data > 2)) return true;
  return !any_set((value.data < 1) | (value.data > 2)) && (value.size() == 1 || any_set(value.data == 2));
}

}  // namespace

bool takes_any_integer(const Model& model, const std::string& input) {
  const bool holds_codes =
      std::ranges::any_of(model.consumers(input), [](const Node* node) { return dequantizes(*node); });
  std::set<std::string> reached{input};
  const auto is_reached = [&](const std::string& name) { return reached.contains(name); };
  for (const Node& node : model.graph.nodes) {
    if (node.op == "Shape" || node.op == "Size" || std::ranges::none_of(node.uses(), is_reached)) continue;
    if (node.has_body() || (quantizes(node) && !holds_codes)) return false;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (is_reached(node.inputs[i]) && has_own_range(node, i, model.graph.opset)) return false;
    }
    reached.insert(node.outputs.begin(), node.outputs.end());
    reached.erase("");
  }
  return true;
}

std::vector<Values> mixed_integers(const Values& inputs) {
  Values mixed;
  Names signed_inputs;
  bool has_few_signs = false;
  Random random(0);
  for (const auto& [name, plain] : inputs) {
    if (!has_plain_integers(plain)) continue;
    const bool is_signed = min_integer(plain.type) < 0;
    mixed[name] = make_tensor(plain.type, generate_elements<std::int64_t>(plain.shape(), [&] {
                                return random.between(1, 9) * (is_signed && random.chance(0.5) ? -1 : 1);
                              }));
    if (is_signed) signed_inputs.push_back(name);
    has_few_signs |= is_signed && plain.size() < many_signs;
  }
  if (mixed.empty()) return {};
  if (!has_few_signs) return {mixed};
  const auto negated = [&](const auto& is_chosen) {
    Values set = mixed;
    for (std::size_t i = 0; i < signed_inputs.size(); ++i) {
      if (is_chosen(i)) set.at(signed_inputs[i]).data = -mixed.at(signed_inputs[i]).data;
    }
    return set;
  };
  std::vector<Values> sets{mixed, negated([](std::size_t) { return true; })};
  // The places of any two inputs differ in some bit.
  for (std::size_t bit = 1; bit < signed_inputs.size(); bit *= 2)
    sets.push_back(negated([&](std::size_t place) { return (place & bit) != 0; }));
  return sets;
}

}  // namespace jostle::against
