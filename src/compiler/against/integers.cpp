#include "compiler/against/integers.hpp"

#include "base/random.hpp"
#include "compiler/against/ranges.hpp"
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
  std::set<std::string> reached{input};
  const auto is_reached = [&](const std::string& name) { return reached.contains(name); };
  for (const Node& node : model.graph.nodes) {
    if (node.op == "Shape" || node.op == "Size" || std::ranges::none_of(node.uses(), is_reached)) continue;
    if (node.has_body()) return false;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (is_reached(node.inputs[i]) && has_own_range(node, i, model.graph.opset)) return false;
    }
    reached.insert(node.outputs.begin(), node.outputs.end());
    reached.erase("");
  }
  return !calibrated_range(model, input);
}

std::vector<Values> mixed_integers(const Values& inputs) {
  std::vector<Values> sets(3);
  bool has_few_signs = false;
  Random random(0);
  for (const auto& [name, plain] : inputs) {
    if (!has_plain_integers(plain)) continue;
    const bool is_signed = min_integer(plain.type) < 0;
    const Tensor mixed =
        make_tensor(plain.type, generate_elements<std::int64_t>(plain.shape(), [&] {
                      return random.between(1, 9) * (is_signed && random.chance(0.5) ? -1 : 1);
                    }));
    const Tensor negated = is_signed ? make_tensor(plain.type, -mixed.data) : mixed;
    sets[0][name] = mixed;
    sets[1][name] = negated;
    sets[2][name] = sets[0].size() % 2 == 0 ? negated : mixed;
    has_few_signs |= is_signed && plain.size() < many_signs;
  }
  sets.resize(has_few_signs ? (sets[0].size() > 1 ? 3 : 2) : (sets[0].empty() ? 0 : 1));
  return sets;
}

}  // namespace jostle::against
