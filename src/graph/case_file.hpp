// Cases on disk: ONNX's backend-test layout, or a bare model.
#pragma once

#include <onnx/onnx_pb.h>

#include "base/files.hpp"
#include "graph/graph.hpp"

namespace jostle {

struct StoredCase {
  /// The model as the user wrote it, which is what a target is given.
  std::string model;
  /// The same with ONNX's inferred shapes.
  onnx::ModelProto inferred;
  /// With local functions inlined, and a value for every input.
  Graph graph;
  /// No inputs were stored, so Jostle made some up.
  bool made_up_inputs = false;
  /// Where `output_N.pb` would be.
  fs::path data_folder;
};

/// Throws InputError for a file that cannot be used, and Invalid or Unsupported for a model that can be read.
StoredCase read_case(const fs::path& path);

/// The stored answer for each output. Throws InputError if one is missing.
std::vector<Tensor> read_recorded_outputs(const StoredCase& stored);

/// A case folder, with the reference's `values` as its stored answers.
Files case_files(const std::string& model, const Graph& graph, const Values& values);

}  // namespace jostle
