// What ONNX says about each operator in each opset, read from libonnx.
#pragma once

#include "graph/graph.hpp"

namespace onnx {
class OpSchema;
}

namespace jostle {

/// A formal input or output.
struct Formal {
  std::string name;
  /// Formals with the same type parameter have the same type.
  std::string type_parameter;
  /// The allowed types that Jostle has, in the order of `all_types`.
  std::vector<Type> types;
  bool optional;
};

struct Schema {
  std::string op;
  /// The opset that introduced this version of the operator.
  int version;
  std::vector<Formal> inputs;
  std::vector<Formal> outputs;
  /// Every attribute, with its default if it has one.
  std::map<std::string, std::optional<Attribute>, std::less<>> attributes;
  /// The opset that was asked for.
  int opset;
  bool has_function_body;
  const onnx::OpSchema* source;

  /// The last formal repeats, as a variadic one does.
  const Formal& input(std::size_t index) const { return inputs[std::min(index, inputs.size() - 1)]; }
  const Formal& output(std::size_t index) const { return outputs[std::min(index, outputs.size() - 1)]; }
  std::optional<std::size_t> input_index(std::string_view name) const;
};

/// The newest opset that libonnx knows.
int max_opset();

/// Null if `opset` has no such operator or deprecates it.
const Schema* find_schema(const std::string& op, int opset);

/// An operator spelled out in simpler ones.
struct FunctionBody {
  /// Usually the opset of the caller, but a body may be written for a later one.
  int opset;
  std::vector<Node> nodes;
};

/// The body that ONNX defines for `node`, reading its inputs and writing its outputs, with every other name
/// behind `prefix`. An omitted operand is null. Throws Unsupported if there is none.
FunctionBody expand_function(const Node& node, int opset, const std::vector<const Tensor*>& operands,
                             const std::string& prefix);

}  // namespace jostle
