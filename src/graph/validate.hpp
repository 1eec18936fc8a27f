#pragma once

#include <onnx/onnx_pb.h>

#include "graph/graph.hpp"

namespace jostle {

/// Runs the ONNX checker and strict shape inference, and returns the model with what was inferred.
/// Throws Invalid, or Unsupported for a deprecated operator. The checker itself can crash on odd graphs, so
/// only a job may call this.
onnx::ModelProto validate(onnx::ModelProto model);
/// The checker alone, to which a deprecated operator is Invalid too.
void require_well_formed(onnx::ModelProto model);
/// `validate` for a user's model, which may have the forms that exporters write against ONNX's inference.
onnx::ModelProto validate_exported(onnx::ModelProto model);

/// The model with the results of its contrib nodes as inputs. ONNX reports no errors of inference after an
/// operator that it does not know.
onnx::ModelProto without_contrib_nodes(onnx::ModelProto model, const Values& values, bool has_fixed_sizes);

/// Inlines local functions and infers types and shapes, as far as a model that may be invalid allows.
void inline_and_infer(onnx::ModelProto& model);

/// Writes out the default attributes of operators whose shapes ONNX infers from their function body. That
/// inference forgets the defaults, and would call a valid model invalid.
onnx::ModelProto with_function_defaults(onnx::ModelProto model);

/// Those whose type or shape is not what the model declares or ONNX inferred. A target may follow either.
Names misdeclared_values(const onnx::ModelProto& inferred, const Values& values);
/// Throws Unspecified if there is one.
void require_agreement(const onnx::ModelProto& inferred, const Values& values);
/// Leaves only the types and ranks in the declarations of these values.
void open_declared_sizes(onnx::GraphProto& graph, const Names& names);

/// For a valid model.
void inline_functions(onnx::ModelProto& model);

/// Such as "float32[batch, 3, ?]".
std::string describe_declared(const onnx::TypeProto& declared);
/// Whether `value` has the declared type, and the declared rank and sizes where those are stated.
bool conforms(const Tensor& value, const onnx::TypeProto& declared);

/// Throws Invalid unless those of the model's inputs that are in `values` are as it declares them, with one
/// size for each symbolic dimension.
void require_conforming_inputs(const onnx::ModelProto& model, const Values& values);

}  // namespace jostle
