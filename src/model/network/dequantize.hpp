#pragma once

#include <onnx/onnx_pb.h>

#include <optional>

namespace jostle::model {

/// The model with each operator on quantised integers, such as QLinearConv, spelled as its float counterpart
/// between conversions. Its neurons are then real numbers, and it has a gradient. Nothing if the model has no
/// such operator.
std::optional<onnx::ModelProto> dequantize(const onnx::ModelProto& model);

}  // namespace jostle::model
