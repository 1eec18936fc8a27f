#pragma once

#include <onnx/onnx_pb.h>

#include "base/text.hpp"

namespace jostle {

/// With those in its bodies, whose own names do no harm here.
Names uses_of(const onnx::NodeProto& node);

/// Puts each node after those whose results it uses, as ONNX demands and ONNX Runtime's float16 converter
/// neglects. A graph that is in order, or has a cycle, stays as it is.
void sort_nodes(onnx::GraphProto& graph);

}  // namespace jostle
