#include "graph/validate.hpp"

#include <onnx/checker.h>
#include <onnx/inliner/inliner.h>
#include <onnx/shape_inference/implementation.h>

#include "base/text.hpp"
#include "graph/errors.hpp"
#include "graph/proto.hpp"

namespace jostle {

namespace {

std::string describe_declared(const onnx::TypeProto& declared) {
  if (declared.has_sequence_type())
    return "a sequence of " + describe_declared(declared.sequence_type().elem_type());
  std::vector<std::string> sizes;
  for (const auto& dimension : declared.tensor_type().shape().dim()) {
    sizes.push_back(dimension.has_dim_value() ? std::to_string(dimension.dim_value())
                                              : dimension.dim_param());
    if (sizes.back().empty()) sizes.back() = "?";
  }
  return fmt::format("{}[{}]", type_from_onnx(declared.tensor_type().elem_type()), fmt::join(sizes, ", "));
}

}  // namespace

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

void inline_and_infer(onnx::ModelProto& model) try {
  if (model.functions_size() > 0) onnx::inliner::InlineLocalFunctions(model, /*convert_version=*/true);
  onnx::shape_inference::InferShapes(model);
} catch (const std::exception&) {
  // Less is known of it.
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
      if (value != values.end() && tensor_type_of(info.type()).has_elem_type() &&
          !conforms(value->second, info.type())) {
        throw Unspecified("'{}' is {} by the operator's text, but is declared or inferred otherwise",
                          info.name(), describe_type(value->second));
      }
    }
  }
}

bool conforms(const Tensor& value, const onnx::TypeProto& declared) {
  const auto& tensor = tensor_type_of(declared);
  if (tensor.elem_type() != onnx_code(value.type) || value.is_sequence() != declared.has_sequence_type())
    return false;
  if (value.is_sequence()) {
    return std::ranges::all_of(*value.items, [&](const Tensor& item) {
      return conforms(item, declared.sequence_type().elem_type());
    });
  }
  if (!tensor.has_shape()) return true;
  return std::ranges::equal(tensor.shape().dim(), value.data.sizes(),
                            [](const auto& dimension, std::int64_t size) {
                              return is_open(dimension) || dimension.dim_value() == size;
                            });
}

void require_conforming_inputs(const onnx::ModelProto& model, const Values& values) {
  std::map<std::string, std::int64_t> symbol_sizes;
  for (const onnx::ValueInfoProto& input : model.graph().input()) {
    const auto found = values.find(input.name());
    if (found == values.end()) continue;
    const Tensor& value = found->second;
    if (!conforms(value, input.type())) {
      throw Invalid("holds {}, but the model's input '{}' is {}", describe_type(value), input.name(),
                    describe_declared(input.type()));
    }
    const onnx::TensorShapeProto& shape = input.type().tensor_type().shape();
    for (int axis = 0; axis < shape.dim_size(); ++axis) {
      const std::string& symbol = shape.dim(axis).dim_param();
      if (symbol.empty() || symbol == "?" || symbol == "None") continue;
      const std::int64_t size = symbol_sizes.emplace(symbol, value.data.size(axis)).first->second;
      if (size != value.data.size(axis))
        throw Invalid("the model's dimension '{}' is {} here but {} elsewhere", symbol, value.data.size(axis),
                      size);
    }
  }
}

}  // namespace jostle
