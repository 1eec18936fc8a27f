#pragma once

#include <unordered_set>

#include "compiler/oracle/trial.hpp"
#include "compiler/reduce/complexity.hpp"

namespace jostle {

/// Whether a valid case still shows the failure that is being reduced.
using StillFails = std::function<bool(Trial&)>;

/// The simplest case found that still fails, after asking `still_fails` at most `max_attempts` times.
/// It is `start` itself if nothing simpler fails.
Trial reduce(Trial start, const StillFails& still_fails, int max_attempts);

/// The best case so far. The reductions propose candidates to it.
class Reducer {
 public:
  Reducer(Trial start, StillFails still_fails, int max_attempts);

  const Graph& graph() const { return best_.graph; }
  const Values& values() const { return best_.oracle.values(); }
  const Trial& best() const { return best_; }
  /// Adopts the candidate if it is simpler, valid and still fails. That invalidates references into the best.
  bool attempt(Graph candidate);
  /// The same for a copy of the best case that `change` has edited.
  bool attempt_edit(const std::function<void(Graph&)>& change);
  bool exhausted() const { return attempts_left_ <= 0; }
  /// The names of the best case's leaves, as a copy that survives attempts.
  std::vector<std::string> leaf_names() const;
  Trial take() { return std::move(best_); }

 private:
  Trial best_;
  Complexity complexity_;
  StillFails still_fails_;
  int attempts_left_;
  std::int64_t element_limit_;
  std::unordered_set<std::uint64_t> tried_;
};

/// The case with one kind of scaffolding gone: its second run or its first, its local functions, or its
/// branches and loops.
std::vector<Graph> without_scaffolding(const Trial& trial);

/// The same nodes in another opset, if they are valid there and give the same results.
std::optional<Trial> in_opset(const Trial& trial, int opset);
/// That for each older opset which gives them other versions, the oldest first.
std::vector<Trial> in_older_opsets(const Trial& trial);

/// Calls `change` on each tensor that a leaf is or holds, in either run.
void edit_leaves(Graph& graph, const std::function<void(const std::string& name, Tensor& value)>& change);

// The reductions, one to a file. Each says whether it changed anything.
bool reduce_structure(Reducer& reducer);
bool reduce_bodies(Reducer& reducer);
bool reduce_models(Reducer& reducer);
bool reduce_nodes(Reducer& reducer);
bool reduce_types(Reducer& reducer);
bool reduce_packed(Reducer& reducer);
bool reduce_shapes(Reducer& reducer);
bool reduce_ties(Reducer& reducer);
bool reduce_values(Reducer& reducer);

}  // namespace jostle
