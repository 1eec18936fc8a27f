#include "interp/step.hpp"

namespace jostle {

const Schema& schema_of(const Node& node, int opset) {
  const Schema* schema = find_schema(node.op, opset);
  if (schema == nullptr) throw Invalid("opset {} has no operator {}", opset, node.op);
  if (opset < min_opset && find_schema(node.op, min_opset) != nullptr &&
      find_schema(node.op, min_opset)->version != schema->version) {
    throw Unsupported("the reference lacks {} as it was before opset {}", node.op, min_opset);
  }
  return *schema;
}

void check_types(const Call& call) {
  for (std::size_t i = 0; i < call.operands.size(); ++i) {
    if (!call.has(i)) continue;
    require(!call.schema.inputs.empty(), "it takes no inputs");
    const Formal& formal = call.schema.input(i);
    if (!formal.accepts(call.operand(i)))
      throw Invalid("{} cannot be {}", formal.name,
                    call.operand(i).is_sequence() ? "such a sequence" : name_of(call.type(i)));
    for (std::size_t j = 0; j < i; ++j) {
      const bool tied =
          call.has(j) && formal.homogeneous && call.schema.input(j).type_parameter == formal.type_parameter;
      require(!tied || call.type(j) == call.type(i), "operands that must have one type differ");
    }
  }
}

Type type_of_result(const Call& call, const Tensor& result, std::size_t output) {
  if (result.type != Type::undefined) return result.type;
  const Formal& formal = call.schema.output(output);
  for (std::size_t i = 0; i < call.operands.size(); ++i) {
    if (call.has(i) && call.schema.input(i).type_parameter == formal.type_parameter) return call.type(i);
  }
  if (formal.types.size() != 1) throw SystemError("{} must state the type of {}", call.node.op, formal.name);
  return formal.types.front();
}

}  // namespace jostle
