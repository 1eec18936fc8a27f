// Smaller weights that are quantised in blocks. Their shapes follow from attributes and from each other, so
// no axis can shrink alone.
#include "compiler/reduce/reducer.hpp"
#include "ops/packing.hpp"

namespace jostle {
namespace {

/// Keeps the front of each axis of the operand, if it is a leaf. A flat one is taken to have `from`.
void cut_operand(Graph& graph, const Node& node, std::size_t index, const Shape& from, const Shape& to) {
  if (index >= node.inputs.size()) return;
  edit_leaves(graph, [&](const std::string& name, Tensor& value) {
    if (name != node.inputs[index] || value.size() != checked_size(from)) return;
    value.data = value.data.reshape(from);
    for (std::int64_t axis = 0; axis < value.rank(); ++axis)
      value.data =
          value.data.index_select(axis, at::arange(to[axis]) % std::max<std::int64_t>(from[axis], 1));
  });
}

Packing stated_packing(const Node& node) {
  const auto read = [&](const char* name, std::int64_t fallback) {
    return node.attributes.contains(name) ? std::get<std::int64_t>(node.attributes.at(name)) : fallback;
  };
  return {read("K", 0), read("N", 0), read("bits", 4), read("block_size", 0)};
}

void repack(Graph& graph, std::size_t position, const Packing& to, const Values& values) {
  Node& node = graph.nodes[position];
  const Packing from = stated_packing(node);
  node.attributes["K"] = to.k;
  node.attributes["N"] = to.n;
  node.attributes["block_size"] = to.block;
  if (to.bits != from.bits) node.attributes.erase("bits");
  const Shape a = values.at(node.inputs[0]).shape();
  Shape narrower = a;
  narrower.back() = a.back() == from.k ? to.k : to.n;
  cut_operand(graph, node, 0, a, narrower);
  if (node.op.ends_with("Bnb4")) {
    cut_operand(graph, node, 1, from.flat_weights(), to.flat_weights());
    cut_operand(graph, node, 2, from.flat_scales(), to.flat_scales());
    return;
  }
  cut_operand(graph, node, 1, from.weights(), to.weights());
  cut_operand(graph, node, 2, from.scales(), to.scales());
  if (node.inputs.size() > 3 && !node.inputs[3].empty()) {
    const Type type = values.at(node.inputs[3]).type;
    cut_operand(graph, node, 3, from.zero_points(type), to.zero_points(type));
  }
  if (node.inputs.size() > 4 && graph.leaves.contains(node.inputs[4])) {
    at::Tensor& groups = graph.leaves.at(node.inputs[4]).data;
    groups = groups.slice(0, 0, to.k) % to.blocks();
  }
  cut_operand(graph, node, 5, {from.n}, {to.n});
}

bool shrink_packing(Reducer& reducer, std::size_t position) {
  const Packing now = stated_packing(reducer.graph().nodes[position]);
  const auto [k, n, bits, block] = now;
  if (k == 0 || block == 0) return false;
  std::vector<Packing> smaller{
      {k, n, bits, least_block}, {k, n, bits, std::max(block / 2, least_block)}, {k, n, 4, block}};
  for (const std::int64_t less : Shape{1, 2, (n + 1) / 2, n - 1}) smaller.push_back({k, less, bits, block});
  for (const std::int64_t less : Shape{1, 2, block + 1, (k + 1) / 2, k - block, k - 1})
    smaller.push_back({less, n, bits, block});
  return std::ranges::any_of(smaller, [&](const Packing& to) {
    return to.k > 0 && to.k <= now.k && to.n > 0 && to.n <= now.n &&
           reducer.attempt_edit([&](Graph& graph) { repack(graph, position, to, reducer.values()); });
  });
}

/// Halving a table, its scales and its zero points along one axis keeps them in step.
bool halve_table(Reducer& reducer, std::size_t position) {
  const Node node = reducer.graph().nodes[position];
  if (!node.op.ends_with("BlockQuantized")) return false;
  return std::ranges::any_of(all_axes(reducer.values().at(node.inputs[0]).rank()), [&](std::int64_t axis) {
    return reducer.attempt_edit([&](Graph& graph) {
      edit_leaves(graph, [&](const std::string& name, Tensor& value) {
        if (contains(node.inputs, name) && name != node.inputs[1])
          value.data = value.data.narrow(axis, 0, (value.data.size(axis) + 1) / 2).contiguous();
      });
    });
  });
}

}  // namespace

bool reduce_packed(Reducer& reducer) {
  bool changed = false;
  for (std::size_t position = 0; position < reducer.graph().nodes.size(); ++position) {
    while (position < reducer.graph().nodes.size() &&
           (shrink_packing(reducer, position) || halve_table(reducer, position)))
      changed = true;
  }
  return changed;
}

}  // namespace jostle
