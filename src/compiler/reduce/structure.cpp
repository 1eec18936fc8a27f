// Fewer nodes and fewer outputs.
#include "compiler/reduce/reducer.hpp"
#include "graph/edit.hpp"

namespace jostle {
namespace {

bool drop_outputs(Reducer& reducer) {
  const std::vector<std::string> outputs = reducer.graph().outputs;
  for (const std::string& kept : outputs) {
    if (reducer.attempt_edit([&](Graph& graph) { graph.outputs = {kept}; })) return true;
  }
  bool changed = false;
  for (const std::string& dropped : outputs) {
    changed |= reducer.attempt_edit([&](Graph& graph) { std::erase(graph.outputs, dropped); });
  }
  return changed;
}

/// Cuts out runs of nodes, halving the length of the runs down to one.
bool cut_runs(Reducer& reducer) {
  bool changed = false;
  for (std::size_t length = std::bit_floor(reducer.graph().nodes.size()); length > 0; length /= 2) {
    for (std::size_t end = reducer.graph().nodes.size(); end > 0 && !reducer.exhausted();) {
      const std::size_t begin = end - std::min(length, end);
      std::set<std::size_t> run;
      for (std::size_t i = begin; i < end; ++i) run.insert(i);
      const auto cut = [&](Binding binding) {
        return reducer.attempt(cut_nodes(reducer.graph(), run, reducer.values(), binding));
      };
      const bool constant = length == 1 && reducer.graph().nodes[begin].op == "Constant";
      changed |= (!constant && cut(Binding::input)) || (length == 1 && cut(Binding::initializer));
      end = std::min(begin, reducer.graph().nodes.size());
    }
  }
  return changed;
}

/// Connects a node's consumers straight to one of its operands.
bool bypass_nodes(Reducer& reducer) {
  for (const Node& node : std::vector(reducer.graph().nodes)) {
    for (const std::string& operand : node.inputs) {
      if (operand.empty() || node.outputs.front().empty()) continue;
      if (reducer.attempt_edit([&](Graph& graph) { replace_uses(graph, node.outputs.front(), operand); }))
        return true;
    }
  }
  return false;
}

/// Takes the symbolic sizes from all inputs, or else from each that can do without.
bool fix_sizes(Reducer& reducer) {
  if (reducer.attempt_edit([](Graph& graph) { graph.symbols.clear(); })) return true;
  bool changed = false;
  for (const std::string& input : Names(reducer.graph().inputs)) {
    if (reducer.graph().symbols.size() > 1 && reducer.graph().symbols.contains(input))
      changed |= reducer.attempt_edit([&](Graph& graph) { graph.symbols.erase(input); });
  }
  return changed;
}

}  // namespace

bool reduce_structure(Reducer& reducer) {
  for (Graph& plainer : without_scaffolding(reducer.best())) {
    if (reducer.attempt(std::move(plainer))) return true;
  }
  const bool fewer_outputs = drop_outputs(reducer);
  const bool fixed_sizes = fix_sizes(reducer);
  return cut_runs(reducer) || bypass_nodes(reducer) || fewer_outputs || fixed_sizes;
}

}  // namespace jostle
