// Smaller tensors. Shapes must agree across a graph, so axes that may be tied are changed together, and the
// interpreter rejects the guesses that are wrong.
#include <set>

#include "compiler/reduce/reducer.hpp"
#include "graph/edit.hpp"

namespace jostle {
namespace {

/// Chooses axes of leaves. `from_back` is 1 for the last axis.
using Selector = std::function<bool(const std::string& leaf, std::int64_t from_back)>;

struct Resizing {
  std::int64_t from;
  std::int64_t to;
  /// Which end of an axis survives.
  bool keep_front;
  /// Whether lists of sizes, such as Reshape's, follow.
  bool lists_follow;
};

void resize(Graph& graph, const Selector& selects, const Resizing& resizing) {
  edit_leaves(graph, [&](const std::string& name, Tensor& value) {
    if (resizing.lists_follow && is_size_list(value) && !graph.is_input(name)) {
      value.data = at::where(value.data == resizing.from, resizing.to, value.data);
      return;
    }
    for (std::int64_t axis = 0; axis < value.rank(); ++axis) {
      if (value.data.size(axis) != resizing.from || !selects(name, value.rank() - axis)) continue;
      Shape shape = value.shape();
      shape[axis] = resizing.to;
      const std::int64_t start = resizing.keep_front ? 0 : resizing.from - resizing.to;
      value.data = resizing.from == 0 ? at::ones(shape, value.data.options())
                                      : value.data.narrow(axis, start, resizing.to).contiguous();
    }
  });
}

bool shrink(Reducer& reducer, const Selector& selects, std::int64_t from) {
  const std::set<std::int64_t> sizes =
      from == 0 ? std::set<std::int64_t>{1, 2} : std::set<std::int64_t>{1, 2, (from + 1) / 2, from - 1};
  for (const std::int64_t to : sizes) {
    if (from > 0 && (to < 1 || to >= from)) continue;
    for (const auto& [keep_front, lists_follow] : {std::pair{true, false}, {false, false}, {true, true}}) {
      if (reducer.attempt_edit(
              [&](Graph& graph) { resize(graph, selects, {from, to, keep_front, lists_follow}); }))
        return true;
    }
  }
  return false;
}

/// Shrinks one axis of `leaf`: with all axes of its size, with those that broadcast against it, or alone.
bool shrink_axis(Reducer& reducer, const std::string& leaf, std::int64_t from_back) {
  const auto found = reducer.graph().leaves.find(leaf);
  if (found == reducer.graph().leaves.end() || from_back > found->second.parts().front().rank()) return false;
  const std::int64_t size = found->second.parts().front().data.size(-from_back);
  const std::array<Selector, 4> selectors{
      [](const std::string&, std::int64_t) { return true; },
      [&](const std::string&, std::int64_t axis) { return axis == from_back; },
      [&](const std::string& name, std::int64_t axis) { return name != leaf || axis == from_back; },
      [&](const std::string& name, std::int64_t axis) { return name == leaf && axis == from_back; }};
  return size != 1 && std::ranges::any_of(
                          selectors, [&](const Selector& selects) { return shrink(reducer, selects, size); });
}

/// Removes an axis of size 1 from one leaf, or from all that have one there.
bool remove_axis(Reducer& reducer, const std::string& leaf, std::int64_t from_back) {
  return std::ranges::any_of(std::array{true, false}, [&](bool everywhere) {
    return reducer.attempt_edit([&](Graph& graph) {
      edit_leaves(graph, [&](const std::string& name, Tensor& value) {
        if ((everywhere || name == leaf) && from_back <= value.rank())
          value.data = value.data.squeeze(-from_back);
      });
    });
  });
}

bool drop_item(Reducer& reducer, const std::string& leaf) {
  const Tensor value = reducer.graph().leaves.at(leaf);
  return value.parts().size() > 1 && reducer.attempt_edit([&](Graph& graph) {
    graph.leaves.at(leaf) = make_sequence(value.type, {value.items->begin(), value.items->end() - 1});
  });
}

}  // namespace

bool reduce_shapes(Reducer& reducer) {
  bool changed = false;
  for (const std::string& leaf : reducer.leaf_names()) {
    if (!reducer.graph().leaves.contains(leaf)) continue;
    while (drop_item(reducer, leaf)) changed = true;
    for (std::int64_t from_back = reducer.graph().leaves.at(leaf).parts().front().rank(); from_back > 0;
         --from_back) {
      while (shrink_axis(reducer, leaf, from_back)) changed = true;
      changed |= remove_axis(reducer, leaf, from_back);
    }
  }
  return changed;
}

}  // namespace jostle
