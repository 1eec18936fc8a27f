#pragma once

#include <onnx/onnx_pb.h>

#include "base/files.hpp"
#include "base/lists.hpp"
#include "graph/graph.hpp"

namespace jostle::model {

/// What an input of a model is fed with: pixels or token ids, or what goes with the ids.
enum class Role : std::uint8_t { values, mask, segments, positions, length };

struct Port {
  std::string name;
  Type type;
  Role role;
};

/// The inputs of a model.
struct Ports {
  /// Throws InputError unless they could take an image or a text.
  Ports(const onnx::GraphProto& graph, const fs::path& path);

  /// Those of a function, which takes a batch of any size.
  Ports(Type type, bool has_texts)
      : ports{{"batch", type, Role::values}},
        input("batch"),
        input_type(type),
        input_shape(has_texts ? 2 : 4, -1),
        reads_text(has_texts) {}

  Names input_names() const { return map_to_vector(ports, &Port::name); }

  /// In the model's order.
  std::vector<Port> ports;
  /// The one for the pixels or the ids.
  std::string input;
  Type input_type;
  /// Negative sizes are unknown.
  Shape input_shape;
  bool reads_text;
};

}  // namespace jostle::model
