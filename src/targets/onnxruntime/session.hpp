#pragma once

#include "graph/errors.hpp"
#include "graph/graph.hpp"
#include "targets/onnxruntime/installation.hpp"
#include "targets/worker.hpp"

namespace jostle {

/// A model that stays loaded in a worker of ONNX Runtime, with its optimisations on.
class Session {
 public:
  /// Throws Invalid if ONNX Runtime refuses the serialised `model`.
  Session(const Installation& installation, const TargetOptions& options, std::string model);

  const std::string& version() const { return version_; }
  /// One run for each list of inputs, with the outputs of each in order. Tensors are at their declared types.
  /// Throws Invalid if a run fails.
  std::vector<std::vector<at::Tensor>> run(std::span<const std::vector<at::Tensor>> inputs);

 private:
  wire::Answer ask(wire::Request request);

  Worker worker_;
  std::string version_;
};

}  // namespace jostle
