#include "compiler/reduce/reducer.hpp"

#include "compiler/reduce/complexity.hpp"
#include "graph/edit.hpp"

namespace jostle {

Reducer::Reducer(Trial start, StillFails still_fails, int max_attempts)
    : best_(std::move(start)),
      still_fails_(std::move(still_fails)),
      attempts_left_(max_attempts),
      element_limit_(4096) {
  // An edit to a shape operand can ask for any amount of memory.
  for (const auto& [name, value] : values())
    element_limit_ = std::clamp(4 * value.size(), element_limit_, max_elements);
}

bool Reducer::attempt(Graph candidate) {
  prune(candidate);
  if (exhausted() || complexity_of(candidate) >= complexity_of(graph())) return false;
  try {
    Trial trial(std::move(candidate), element_limit_);
    std::string contents = trial.model;
    for (const std::string& name : trial.graph.inputs) contents += to_bytes(trial.graph.leaves.at(name));
    if (!tried_.insert(stable_hash(contents)).second) return false;
    --attempts_left_;
    if (!still_fails_(trial)) return false;
    best_ = std::move(trial);
    return true;
  } catch (const NoAnswer&) {
    return false;
  }
}

bool Reducer::attempt_edit(const std::function<void(Graph&)>& change) {
  if (exhausted()) return false;
  Graph candidate = graph();
  change(candidate);
  return attempt(std::move(candidate));
}

std::vector<std::string> Reducer::leaf_names() const {
  std::vector<std::string> names;
  names.reserve(graph().leaves.size());
  for (const auto& [name, value] : graph().leaves) names.push_back(name);
  return names;
}

Trial reduce(Trial start, const StillFails& still_fails, int max_attempts) {
  Reducer reducer(std::move(start), still_fails, max_attempts);
  for (bool changed = true; changed && !reducer.exhausted();) {
    while (reduce_structure(reducer)) {
    }
    changed = false;
    for (const auto reduction : {reduce_nodes, reduce_types, reduce_shapes, reduce_values})
      changed |= reduction(reducer);
  }
  return reducer.take();
}

}  // namespace jostle
