// What a model declares of its values, and what a rewrite must keep of that. Each text continues the words
// "the model", and is empty if nothing is wrong.
#pragma once

#include <onnx/onnx_pb.h>

#include "graph/tensor.hpp"

namespace jostle {

/// Inputs and outputs keep their names and their order. Weights that are listed as inputs do not count.
std::string first_change_of_ports(const onnx::GraphProto& before, const onnx::GraphProto& after,
                                  bool may_drop_unused_inputs);

/// Where those are kept, they keep their types, their ranks and their fixed sizes too. An input's open sizes
/// stay open, under their names.
std::string first_redeclared_port(const onnx::GraphProto& before, const onnx::GraphProto& after);

/// Of the inputs, the outputs and the inner values, by the `values` of one run. Sizes of one name must be
/// equal if an input has that name.
std::string first_untrue_declaration(const onnx::ModelProto& model, const Values& values);

/// Whether ONNX's own inference, from the declarations of the inputs alone, fails on the shapes of a model
/// that has given these `values`, or gets one of them wrong. Tools rely on it.
bool is_misinferred(onnx::ModelProto model, const Values& values);

}  // namespace jostle
