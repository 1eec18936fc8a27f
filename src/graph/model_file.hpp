// Reads ONNX files that users name. Every failure is an InputError that names the file and the cause.
#pragma once

#include <onnx/onnx_pb.h>

#include "base/files.hpp"
#include "graph/tensor.hpp"

namespace onnx {
class SequenceProto;
}

namespace jostle {

inline constexpr int max_subgraph_depth = 16;

/// The model with its external data read in, and its nodes in order. It parses and is within the limits, but
/// may be invalid.
onnx::ModelProto read_model(const fs::path& path, std::int64_t element_limit = max_elements);

/// The same with its external data left where it is, and with no limit on the size of its weights.
onnx::ModelProto read_outline(const fs::path& path);
/// Reads in the external data of a part of that outline.
void load_weights(onnx::ModelProto& part, const fs::path& path);
/// By its shape and type, wherever its data is.
std::uintmax_t bytes_of(const onnx::TensorProto& tensor);

onnx::TensorProto read_tensor(const fs::path& path);
onnx::SequenceProto read_sequence(const fs::path& path);

}  // namespace jostle
