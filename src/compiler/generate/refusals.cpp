#include "compiler/generate/refusals.hpp"

#include <numeric>

#include "compiler/generate/probe.hpp"
#include "graph/edit.hpp"

namespace jostle {

const Support& Refusals::basics_of(Target& target) {
  std::optional<Support>& basics = records_[&target].basics;
  if (!basics) basics = learn_basics(target);
  return *basics;
}

bool Refusals::refuses_alone(Target& target, const Graph& graph, std::size_t index, const Values& values) {
  const Node& node = graph.nodes[index];
  std::set<std::string>& taken = records_[&target].taken_kernels;
  const std::string kernel = kernel_key(node, *find_schema(node.op, graph.opset), values);
  if (taken.contains(kernel)) return false;
  std::set<std::size_t> others;
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    if (i != index && graph.nodes[i].op != "Constant") others.insert(i);
  }
  if (is_lacking(target, cut_nodes(graph, others, values, Binding::input), values)) return true;
  if (target.traits().probe == Traits::Probe::operators && !node.has_body()) taken.insert(kernel);
  return false;
}

Support Refusals::lacks_of(Target& target, const std::string& op) {
  Support support = learn_operator(target, *find_operator(op), basics_of(target));
  // Support that was lost is a regression.
  if (target.baseline) support.widen_to(lacks_of(*target.baseline, op));
  return support;
}

std::optional<Support> Refusals::learn_from(Target& target, const Graph& graph, const Values& values,
                                            const std::string& message) {
  if (!is_slow_to_ask(target)) return std::nullopt;
  std::vector<std::size_t> suspects(graph.nodes.size());
  std::iota(suspects.begin(), suspects.end(), 0);
  std::ranges::stable_partition(suspects,
                                [&](std::size_t i) { return mentions(message, graph.nodes[i].op); });
  std::set<std::string>& learnt = records_[&target].learnt_operators;
  for (const std::size_t index : suspects) {
    std::set<std::string> unasked;
    for_each_node({graph.nodes[index]}, [&](const Node& node) {
      if (find_operator(node.op)->draw && !learnt.contains(node.op)) unasked.insert(node.op);
    });
    if (unasked.empty() || !refuses_alone(target, graph, index, values)) continue;
    // A target that has stopped answering must show as that, and not as one that lacks each operator.
    if (!takes_anything(target, basics_of(target).max_opset)) return std::nullopt;
    Support lesson{.max_opset = max_opset()};
    for (const std::string& op : unasked) lesson.narrow_to(lacks_of(target, op));
    learnt.merge(unasked);
    return lesson;
  }
  return std::nullopt;
}

}  // namespace jostle
