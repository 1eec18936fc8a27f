// Cases on disk: ONNX's backend-test layout, or a bare model.
#pragma once

#include <onnx/onnx_pb.h>

#include "base/files.hpp"
#include "base/random.hpp"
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

/// What a model is marked with.
struct Versions {
  std::int64_t ir;
  int opset;
  /// Whether some operator has another version in that opset, and so may mean something else.
  bool changes_operators = false;
};

void mark_with(const Versions& versions, onnx::ModelProto& model);

/// The model in a case folder, or else `path` itself. Throws InputError.
fs::path model_file_of(const fs::path& path);

/// Throws InputError for a file that cannot be used, and Invalid or Unsupported for a model that can be read.
StoredCase read_case(const fs::path& path);
/// For a model that has been read.
StoredCase read_case(const fs::path& path, onnx::ModelProto whole);

/// The same with only the inputs and outputs in `graph`, and with nothing checked or inferred: enough to run
/// a model whose operators Jostle lacks.
/// The model has been read, perhaps as an outline.
StoredCase read_case_inputs(const fs::path& path, onnx::ModelProto whole);

bool has_recorded_outputs(const StoredCase& stored);
/// The stored answer for each output of each run. Throws InputError if one is missing.
std::vector<Tensor> read_recorded_outputs(const StoredCase& stored);

/// A case folder, with the reference's values in each of the `runs` as its stored answers.
Files case_files(const std::string& model, const Graph& graph, const std::vector<const Values*>& runs);

/// The first run of a case that `case_files` wrote. Throws a NoAnswer.
Graph graph_of_files(const Files& files);

/// Makes up values that most models accept: a batch of one, ordinary floats, and integers that can index or
/// divide. A symbolic dimension keeps its size from one value to the next.
class InputMaker {
 public:
  /// Throws a NoAnswer.
  Tensor make(const onnx::TypeProto& declared);

 private:
  Random random_{0};
  std::map<std::string, std::int64_t> symbol_sizes_;
};

}  // namespace jostle
