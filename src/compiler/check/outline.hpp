// What a model's own nodes tell, whether or not the reference has their operators.
#pragma once

#include "graph/proto.hpp"

namespace jostle {

/// With those in its bodies, whose own names do no harm here.
Names uses_of(const onnx::NodeProto& node);

/// The outputs that depend on random numbers, so that no two runs need agree on them.
std::set<std::string> random_outputs_of(const onnx::ModelProto& model);

bool has_quantized_nodes(const onnx::GraphProto& graph);

}  // namespace jostle
