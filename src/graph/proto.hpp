// Conversion between Graph and ONNX's protobuf messages.
#pragma once

#include <onnx/onnx_pb.h>

#include "graph/graph.hpp"

namespace onnx {
class SequenceProto;
}

namespace jostle {

/// These throw Unsupported for what a Graph cannot hold, such as optionals.
Tensor from_proto(const onnx::TensorProto& proto);
/// `type` is that of the items, which an empty sequence does not state.
Tensor from_proto(const onnx::SequenceProto& proto, Type type);
Attribute from_proto(const onnx::AttributeProto& proto);
Node from_proto(const onnx::NodeProto& proto);
/// The inputs are listed but have no values yet.
Graph from_proto(const onnx::ModelProto& model);

onnx::TensorProto to_proto(const Tensor& tensor, const std::string& name);
onnx::NodeProto to_proto(const Node& node);
onnx::TypeProto type_proto(const Tensor& tensor);
/// The contents of an `input_N.pb` or `output_N.pb` file.
std::string serialize(const Tensor& value, const std::string& name);
/// `values` gives the types and shapes of the outputs.
onnx::ModelProto to_proto(const Graph& graph, const Values& values);

/// The oldest IR version that holds `opset`, so that old targets load the model.
int ir_version_for(int opset);

/// The model's version of the default domain, or 0 if it imports none.
std::int64_t opset_of(const onnx::ModelProto& model);

/// Whether the size is symbolic or unknown.
inline bool is_open(const onnx::TensorShapeProto::Dimension& dimension) {
  return !dimension.has_dim_value() || dimension.dim_value() < 0;
}

/// Exporters write "?" or "None" for a size that they do not know.
inline bool is_named(const onnx::TensorShapeProto::Dimension& dimension) {
  const std::string& symbol = dimension.dim_param();
  return !symbol.empty() && symbol != "?" && symbol != "None";
}

/// The graph's inputs, without the weights that old models list among them.
std::vector<const onnx::ValueInfoProto*> fed_inputs_of(const onnx::GraphProto& graph);

/// An input may have an initializer as its default. Removes those of the inputs that are `fed`.
void drop_defaults(onnx::GraphProto& graph, const Names& fed);

/// Calls `edit` on the graphs in its nodes, at any depth, and then on the graph itself.
void edit_graphs(onnx::GraphProto& graph, const std::function<void(onnx::GraphProto&)>& edit);

/// The type of a tensor, of the items of a sequence, or of the values in a sequence of maps.
const onnx::TypeProto::Tensor& tensor_type_of(const onnx::TypeProto& type);

}  // namespace jostle
