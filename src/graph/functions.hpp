// Operators that are spelled out in other operators: ONNX's function bodies, and a model's local functions.
#pragma once

#include <onnx/onnx_pb.h>

#include "graph/graph.hpp"

namespace jostle {

struct FunctionBody {
  /// Usually the opset of the caller, but a body may be written for a later one.
  int opset;
  std::vector<Node> nodes;
};

/// The body that ONNX defines for `node`, reading its inputs from `values` and writing its outputs. Every
/// other name comes from `new_name`. Throws Unsupported if there is none.
FunctionBody expand_function(const Node& node, int opset, const Values& values,
                             const std::function<std::string()>& new_name);

/// Adds the graph's nodes to the model, with a local function and a call for each run of outlined ones.
void write_nodes(const Graph& graph, onnx::ModelProto& model);

}  // namespace jostle
