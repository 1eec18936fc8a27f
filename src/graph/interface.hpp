// What a model declares of its values, and what a rewrite must keep of that. Each answer continues the words
// "the model", and is empty if nothing is wrong.
#pragma once

#include <onnx/onnx_pb.h>

#include "graph/tensor.hpp"

namespace jostle {

/// Inputs and outputs keep their names and their order, and inputs their types and shapes, with the names of
/// their open sizes. Weights that are listed as inputs do not count.
std::string first_change_of_interface(const onnx::GraphProto& before, const onnx::GraphProto& after,
                                      bool may_drop_unused_inputs);

/// For the same outputs, which keep their types, their ranks and their fixed sizes.
std::string first_redeclared_output(const onnx::GraphProto& before, const onnx::GraphProto& after);

/// Of the inputs, the outputs and the inner values, by the `values` of one run. Sizes of one name must be
/// equal if an input has that name.
std::string first_untrue_declaration(const onnx::ModelProto& model, const Values& values);

}  // namespace jostle
