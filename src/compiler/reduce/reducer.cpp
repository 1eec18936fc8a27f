#include "compiler/reduce/reducer.hpp"

#include "graph/edit.hpp"
#include "graph/proto.hpp"

namespace jostle {

Reducer::Reducer(Trial start, StillFails still_fails, int max_attempts)
    : best_(std::move(start)),
      complexity_(complexity_of(best_.graph)),
      still_fails_(std::move(still_fails)),
      attempts_left_(max_attempts),
      element_limit_(4096) {
  // An edit to a shape operand can ask for any amount of memory.
  for (const auto& [name, value] : values())
    element_limit_ = std::clamp(4 * value.size(), element_limit_, max_elements);
  // The limit also bounds loops, to an iteration per 16 elements. Each iteration left at least one value.
  element_limit_ = std::clamp<std::int64_t>(32 * std::ssize(values()), element_limit_, max_elements);
}

bool Reducer::attempt(Graph candidate) {
  prune(candidate);
  const Complexity complexity = complexity_of(candidate);
  if (exhausted() || complexity >= complexity_) return false;
  try {
    Trial trial(std::move(candidate), element_limit_);
    std::string contents = trial.model;
    for (const std::string& name : trial.graph.inputs) contents += serialize(trial.graph.leaves.at(name), "");
    if (!trial.graph.second_inputs.empty()) contents += "again";
    if (!tried_.insert(stable_hash(contents)).second) return false;
    --attempts_left_;
    if (!still_fails_(trial)) return false;
    best_ = std::move(trial);
    complexity_ = complexity;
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
  for (const auto& [name, value] : graph().leaves) {
    if (!value.parts().empty()) names.push_back(name);
  }
  return names;
}

void edit_leaves(Graph& graph, const std::function<void(const std::string&, Tensor&)>& change) {
  for (Values* values : {&graph.leaves, &graph.second_inputs}) {
    for (auto& [name, leaf] : *values) {
      std::vector<Tensor> parts(leaf.parts().begin(), leaf.parts().end());
      for (Tensor& part : parts) change(name, part);
      leaf = leaf.is_sequence() ? make_sequence(leaf.type, std::move(parts)) : parts.front();
    }
  }
}

Trial reduce(Trial start, const StillFails& still_fails, int max_attempts) {
  Reducer reducer(std::move(start), still_fails, max_attempts);
  for (bool changed = true; changed && !reducer.exhausted();) {
    while (reduce_structure(reducer)) {
    }
    changed = false;
    for (const auto reduction : {reduce_bodies, reduce_models, reduce_nodes, reduce_types, reduce_packed,
                                 reduce_shapes, reduce_ties, reduce_values})
      changed |= reduction(reducer);
  }
  return reducer.take();
}

}  // namespace jostle
