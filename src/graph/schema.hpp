// What ONNX says about each operator in each opset, and ONNX Runtime about its own.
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
  /// The allowed element types that Jostle has, in the order of `all_types` and then `low_bit_types`.
  std::vector<Type> types;
  bool optional;
  /// Whether the repeats of a variadic formal have one type.
  bool homogeneous;
  bool takes_tensors = false;
  bool takes_sequences = false;
  /// Set only for a contrib operator, whose nodes ONNX does not check.
  bool variadic = false;
  /// Strings are not among the `types`, so that nothing draws them.
  bool takes_strings = false;

  bool accepts(const Tensor& value) const;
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
  /// Null for a contrib operator.
  const onnx::OpSchema* source;

  /// The last formal repeats, as a variadic one does.
  const Formal& input(std::size_t index) const { return inputs[std::min(index, inputs.size() - 1)]; }
  const Formal& output(std::size_t index) const { return outputs[std::min(index, outputs.size() - 1)]; }
  std::optional<std::size_t> input_index(std::string_view name) const;
};

/// The newest opset that ONNX knows.
int max_opset();

/// Null if `opset` has no such operator or deprecates it. An operator of another domain is the same in every
/// opset: its newest version that is not deprecated.
const Schema* find_schema(const std::string& op, int opset);

/// Whether a node of the default domain in a file is one of the operators of `runtime_domain`.
bool is_runtime_addition(const std::string& op, int opset);

}  // namespace jostle
