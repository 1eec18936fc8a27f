#include "interp/step.hpp"
#include "base/text.hpp"

namespace jostle {
namespace {

/// ONNX Runtime extends its operators without giving them a new version.
void require_known_form(const Node& node, const Schema& schema) {
  for (const auto& [name, value] : node.attributes) {
    // Jostle's own marks have a slash.
    if (!schema.attributes.contains(name) && !mentions(name, "/"))
      throw Unsupported("the reference lacks the attribute {} of {}", name, node.op);
  }
  const auto exceeds = [](const Names& given, const std::vector<Formal>& formals) {
    return given.size() > formals.size() && !formals.back().variadic &&
           std::ranges::any_of(std::span(given).subspan(formals.size()), &std::string::size);
  };
  if (exceeds(node.inputs, schema.inputs) || exceeds(node.outputs, schema.outputs))
    throw Unsupported("the reference lacks {} with so many inputs or outputs", node.op);
}

/// Strings are held as numbers, which only serves the operators that move or compare them.
void require_plain_use_of_strings(const Call& call) {
  constexpr std::array able{"ArrayFeatureExtractor",
                            "Compress",
                            "Concat",
                            "Equal",
                            "Expand",
                            "Flatten",
                            "Gather",
                            "GatherElements",
                            "GatherND",
                            "Identity",
                            "LabelEncoder",
                            "OneHotEncoder",
                            "Reshape",
                            "Shape",
                            "Size",
                            "Slice",
                            "Split",
                            "Squeeze",
                            "Tile",
                            "Transpose",
                            "Unsqueeze",
                            "Where"};
  const bool takes = std::ranges::count(call.operands, Type::string, &Tensor::type) > 0;
  const bool casts_to = call.node.op == "Cast" && call.integer("to") == onnx_code(Type::string);
  if (takes != casts_to && !contains(able, bare_name(call.node.op)))
    throw Unsupported("the reference lacks {} on strings", call.node.op);
}

}  // namespace

const Schema& schema_of(const Node& node, int opset) {
  const Schema* schema = find_schema(node.op, opset);
  if (schema == nullptr && !domain_of(node.op).empty())
    throw Unsupported("the reference lacks the operator {}", node.op);
  if (schema == nullptr) throw Invalid("opset {} has no operator {}", opset, node.op);
  if (is_contrib(node.op)) require_known_form(node, *schema);
  if (opset < min_opset && find_schema(node.op, min_opset) != nullptr &&
      find_schema(node.op, min_opset)->version != schema->version) {
    throw Unsupported("the reference lacks {} as it was before opset {}", node.op, min_opset);
  }
  return *schema;
}

void check_types(const Call& call) {
  require_plain_use_of_strings(call);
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

}  // namespace jostle
