// What the graph of a trained model tells about it. None of this needs to know every operator.
#pragma once

#include "model/network/ports.hpp"

namespace jostle::model {

/// Where a tap lies in a recurrent layer, whose value holds every step.
struct Recurrence {
  /// Counted over the tokens that are no padding. Negative for the mean of all.
  std::int64_t step;
  bool has_batch_first;
  /// The output that later layers read: every step, or only the last.
  std::string passed_on;
};

/// A value whose channels are neurons.
struct Tap {
  std::string value;
  /// The operator of the layer.
  std::string op;
  /// Whether the neurons lie along the last axis, and not along the second.
  bool dense = false;
  /// What the layer reads, or empty.
  std::string input;
  std::string weights;
  /// The axis of `weights` that has an entry for each neuron.
  std::int64_t weights_axis = 0;
  std::optional<Recurrence> recurrence;
};

/// 0 if the node has none of this name.
std::int64_t integer_attribute(const onnx::NodeProto& node, std::string_view name);
bool is_recurrent(const onnx::NodeProto& node);
/// Whether its operator only rearranges, pads or converts.
bool only_moves(const Tap& tap);

struct Anatomy : Ports {
  /// Throws InputError.
  Anatomy(const onnx::ModelProto& model, const fs::path& path);

  /// Of a model that shows nothing but its input.
  explicit Anatomy(Ports own) : Ports(std::move(own)) {}

  /// Whether the input is transposed before its first layer, as one with its channels last is.
  bool transposes_input = false;
  /// Convolutions and dense layers in order, each with its bias and before its activation, and the steps of
  /// recurrent layers.
  std::vector<Tap> layers;
  /// The values that every path from the inputs leads through, in order.
  std::vector<Tap> cuts;
  /// The vector that a text model looks up for each token, or empty.
  std::string token_vectors;
  /// What Keras calls layers, which DLFuzz and DeepXplore observe: those with their activation, and also
  /// pooling, normalisation, merging and softmax.
  std::vector<Tap> stages;
  /// Whether any of it is computed in 16 bits or quantised. Its answers then depend on who runs it.
  bool is_narrow = false;
  /// For each output, the value before a final Softmax or Sigmoid, or else the output itself. Empty for the
  /// top few scores alone.
  std::map<std::string, std::string> logits;
  /// The outputs that come from a final Sigmoid.
  std::set<std::string> sigmoids;
  /// For each value that only rearranges another, that other.
  std::map<std::string, std::string> rearranged;
  /// The last size of the first output, or 0.
  std::int64_t declared_classes = 0;
};

}  // namespace jostle::model
