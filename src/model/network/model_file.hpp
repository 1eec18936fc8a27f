#pragma once

#include "model/network/anatomy.hpp"

namespace jostle::model {

/// A model as it was read, before anything runs it. Its local functions are inlined, its nodes are in order,
/// and its outputs are only tensors.
struct ModelFile {
  /// Throws InputError.
  explicit ModelFile(fs::path file);

  /// The model that `anatomy` describes.
  onnx::ModelProto& with_real_layers() { return dequantized ? *dequantized : proto; }

  fs::path path;
  onnx::ModelProto proto;
  /// If it has operators that compute on quantised integers: the same with each of those in real numbers.
  std::optional<onnx::ModelProto> dequantized;
  Anatomy anatomy;
};

/// Adds a node with one output, under a new name.
onnx::NodeProto& add_node(onnx::GraphProto& graph, const std::string& op, const Names& inputs);
std::string add_cast_to_float(onnx::GraphProto& graph, const std::string& input);

}  // namespace jostle::model
