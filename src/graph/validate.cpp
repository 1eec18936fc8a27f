#include "graph/validate.hpp"

#include <onnx/checker.h>
#include <onnx/shape_inference/implementation.h>

#include "base/text.hpp"
#include "graph/errors.hpp"
#include "graph/proto.hpp"

namespace jostle {

onnx::ModelProto validate(const onnx::ModelProto& model) {
  onnx::ModelProto inferred = model;
  try {
    onnx::checker::check_model(model);
    const onnx::ShapeInferenceOptions strict(/*check_type_val=*/true, /*strict_mode_val=*/1);
    onnx::shape_inference::InferShapes(inferred, onnx::OpSchemaRegistry::Instance(), strict);
  } catch (const std::exception& error) {
    if (mentions(error.what(), "is deprecated"))
      throw Unsupported("the reference lacks deprecated operators: {}", one_line(error.what()));
    throw Invalid("{}", one_line(error.what()));
  }
  return inferred;
}

onnx::ModelProto with_function_defaults(onnx::ModelProto model) {
  const int opset = static_cast<int>(opset_of(model));
  for (onnx::NodeProto& node : *model.mutable_graph()->mutable_node()) {
    const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.op_type(), opset, node.domain());
    if (schema == nullptr || schema->has_type_and_shape_inference_function()) continue;
    for (const auto& [name, attribute] : schema->attributes()) {
      const bool given = std::ranges::count(node.attribute(), name, &onnx::AttributeProto::name) > 0;
      if (!given && attribute.default_value.has_type()) *node.add_attribute() = attribute.default_value;
    }
  }
  return model;
}

void require_agreement(const onnx::ModelProto& inferred, const Values& values) {
  for (const auto* declarations : {&inferred.graph().value_info(), &inferred.graph().output()}) {
    for (const onnx::ValueInfoProto& info : *declarations) {
      const auto value = values.find(info.name());
      if (value != values.end() && info.type().has_tensor_type() && !conforms(value->second, info.type())) {
        throw Unspecified("'{}' is {} by the operator's text, but is declared or inferred otherwise",
                          info.name(), describe_type(value->second));
      }
    }
  }
}

bool conforms(const Tensor& value, const onnx::TypeProto& declared) {
  const auto& tensor = declared.tensor_type();
  if (tensor.elem_type() != onnx_code(value.type)) return false;
  if (!tensor.has_shape()) return true;
  return std::ranges::equal(
      tensor.shape().dim(), value.data.sizes(), [](const auto& dimension, std::int64_t size) {
        return !dimension.has_dim_value() || dimension.dim_value() < 0 || dimension.dim_value() == size;
      });
}

}  // namespace jostle
