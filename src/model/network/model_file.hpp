#pragma once

#include "model/network/anatomy.hpp"

namespace jostle::model {

/// A model as it was read, before anything runs it. Its local functions are inlined, its nodes are in order,
/// and its outputs are only tensors.
struct ModelFile {
  /// Throws InputError.
  explicit ModelFile(fs::path file);

  /// For a source that `names_callable`, which has no graph.
  ModelFile(fs::path source, bool reads_text)
      : path(std::move(source)), anatomy(Ports(Type::float32, reads_text)) {}

  /// The model that `anatomy` describes.
  onnx::ModelProto& with_real_layers() { return dequantized ? *dequantized : proto; }

  fs::path path;
  onnx::ModelProto proto;
  /// If it has operators that compute on quantised integers: the same with each of those in real numbers.
  std::optional<onnx::ModelProto> dequantized;
  Anatomy anatomy;
};

/// The source that the file was exported from, or else its own name.
std::string model_name(const fs::path& path);

/// Of its file. It does not cover what a function reads from others.
std::string fingerprint_of_model(const fs::path& path);

/// The model with each operator on quantised integers, such as QLinearConv, spelled as its float counterpart
/// between conversions. Its neurons are then real numbers, and it has a gradient. Nothing if the model has no
/// such operator.
std::optional<onnx::ModelProto> dequantize(const onnx::ModelProto& model);

/// The nodes from `value`, which is float32 [batch, size], to `output`. Nothing if they need other inputs.
std::optional<onnx::ModelProto> part_after(const onnx::ModelProto& model, const std::string& value,
                                           std::int64_t size, const std::string& output);

/// Adds a node with one output, under a new name.
onnx::NodeProto& add_node(onnx::GraphProto& graph, const std::string& op, const Names& inputs);
std::string add_cast_to_float(onnx::GraphProto& graph, const std::string& input);

}  // namespace jostle::model
