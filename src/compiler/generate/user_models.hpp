#pragma once

#include "base/files.hpp"
#include "base/random.hpp"
#include "graph/graph.hpp"

namespace jostle {

/// The models that `--corpus` names, made small enough to fuzz. Long axes are shortened throughout a model. A
/// node that the reference lacks, or that no longer fits, is left out, and its results become inputs.
/// Weights and stored inputs are drawn anew.
class UserModels {
 public:
  /// Adds a model file or a case folder, and returns how many of its nodes can be used. Throws InputError.
  int add(const fs::path& path, int newest_opset);

  bool empty() const { return models_.empty(); }
  std::size_t size() const { return models_.size(); }
  const Graph& model(std::size_t index) const { return models_[index].graph; }
  /// Up to `nodes` connected nodes of some model, with the values that they have there. Throws a NoAnswer.
  Graph piece(Random& random, int nodes) const;

 private:
  struct Model {
    Graph graph;
    /// Empty for a model that is quicker to run again than to keep.
    Values values;
  };

  std::vector<Model> models_;
};

}  // namespace jostle
