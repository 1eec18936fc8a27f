// What a model's own nodes tell, whether or not the reference has their operators.
#pragma once

#include "graph/node_order.hpp"
#include "graph/proto.hpp"

namespace jostle {

/// The outputs that depend on random numbers, so that no two runs need agree on them.
std::set<std::string> random_outputs_of(const onnx::ModelProto& model);

bool has_quantized_nodes(const onnx::GraphProto& graph);

}  // namespace jostle
