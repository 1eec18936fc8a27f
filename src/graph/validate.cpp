#include "graph/validate.hpp"

#include <onnx/checker.h>
#include <onnx/inliner/inliner.h>
#include <onnx/shape_inference/implementation.h>

#include "base/text.hpp"
#include "graph/errors.hpp"
#include "graph/proto.hpp"
#include "graph/schema.hpp"

namespace jostle {

namespace {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

void visit_nodes(Nodes& nodes, const std::function<void(onnx::NodeProto&)>& visit) {
  for (onnx::NodeProto& node : nodes) {
    visit(node);
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) visit_nodes(*attribute.mutable_g()->mutable_node(), visit);
    }
  }
}

/// Moves ONNX Runtime's additions out of the default domain, where the checker refuses them, while it lives.
class AdditionsApart {
 public:
  explicit AdditionsApart(onnx::ModelProto& model) {
    const int opset = static_cast<int>(opset_of(model));
    const auto move_out = [&](auto& importer, Nodes& nodes) {
      const std::size_t before = moved_.size();
      visit_nodes(nodes, [&](onnx::NodeProto& node) {
        if (node.domain().empty() && is_runtime_addition(node.op_type(), opset))
          moved_.emplace_back(&node)->set_domain(runtime_domain);
      });
      if (moved_.size() == before) return;
      onnx::OperatorSetIdProto& imported = *imports_.emplace_back(importer.mutable_opset_import())->Add();
      imported.set_domain(runtime_domain);
      imported.set_version(1);
    };
    move_out(model, *model.mutable_graph()->mutable_node());
    for (onnx::FunctionProto& function : *model.mutable_functions())
      move_out(function, *function.mutable_node());
  }
  AdditionsApart(const AdditionsApart&) = delete;
  AdditionsApart& operator=(const AdditionsApart&) = delete;
  ~AdditionsApart() {
    for (onnx::NodeProto* node : moved_) node->clear_domain();
    for (auto* imports : imports_) imports->RemoveLast();
  }

 private:
  std::vector<onnx::NodeProto*> moved_;
  std::vector<google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>*> imports_;
};

}  // namespace

std::string describe_declared(const onnx::TypeProto& declared) {
  if (declared.has_sequence_type())
    return "a sequence of " + describe_declared(declared.sequence_type().elem_type());
  const int type = tensor_type_of(declared).elem_type();
  if (type == 0) return "no type";
  if (!declared.tensor_type().has_shape()) return fmt::format("{} of any shape", type_from_onnx(type));
  std::vector<std::string> sizes;
  for (const auto& dimension : declared.tensor_type().shape().dim()) {
    sizes.push_back(dimension.has_dim_value() ? std::to_string(dimension.dim_value())
                                              : dimension.dim_param());
    if (sizes.back().empty()) sizes.back() = "?";
  }
  return fmt::format("{}[{}]", type_from_onnx(type), fmt::join(sizes, ", "));
}

onnx::ModelProto without_contrib_nodes(onnx::ModelProto model, const Values& values, bool has_fixed_sizes) {
  const int opset = static_cast<int>(opset_of(model));
  const auto is_standard = [&](const onnx::NodeProto& node) {
    return node.domain() != microsoft_domain &&
           !(node.domain().empty() && is_runtime_addition(node.op_type(), opset));
  };
  Nodes& nodes = *model.mutable_graph()->mutable_node();
  const auto contrib = std::stable_partition(nodes.begin(), nodes.end(), is_standard);
  for (const onnx::NodeProto& node : std::ranges::subrange(contrib, nodes.end())) {
    for (const std::string& name : node.output()) {
      if (name.empty()) continue;
      onnx::ValueInfoProto& input = *model.mutable_graph()->add_input();
      input.set_name(name);
      *input.mutable_type() = type_proto(values.at(name));
      if (has_fixed_sizes) continue;
      for (auto& dimension : *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim())
        dimension.Clear();
    }
  }
  nodes.erase(contrib, nodes.end());
  model.mutable_graph()->clear_value_info();
  return model;
}

onnx::ModelProto validate_exported(onnx::ModelProto model) {
  try {
    return validate(model);
  } catch (const Invalid& error) {
    // PyTorch leaves out the last axis of the signal of an STFT.
    if (!mentions(error.what(), "(signal) must have rank 3")) throw;
  }
  inline_and_infer(model);
  return model;
}

void require_well_formed(onnx::ModelProto model) try {
  model.set_ir_version(std::min<std::int64_t>(model.ir_version(), onnx::IR_VERSION));
  const AdditionsApart apart(model);
  onnx::checker::check_model(model);
} catch (const std::exception& error) {
  throw Invalid("{}", one_line(error.what()));
}

onnx::ModelProto validate(onnx::ModelProto model) {
  // What a later version adds, the checks below refuse by itself.
  if (model.ir_version() > onnx::IR_VERSION) model.set_ir_version(onnx::IR_VERSION);
  try {
    const AdditionsApart apart(model);
    onnx::checker::check_model(model);
    const onnx::ShapeInferenceOptions strict(/*check_type_val=*/true, /*strict_mode_val=*/1);
    onnx::shape_inference::InferShapes(model, onnx::OpSchemaRegistry::Instance(), strict);
  } catch (const std::exception& error) {
    if (mentions(error.what(), "is deprecated"))
      throw Unsupported("the reference lacks deprecated operators: {}", one_line(error.what()));
    throw Invalid("{}", one_line(error.what()));
  }
  return model;
}

void inline_functions(onnx::ModelProto& model) {
  // A valid function's operators are the same in the model's opsets as in its own.
  for (onnx::FunctionProto& function : *model.mutable_functions()) {
    for (onnx::OperatorSetIdProto& own : *function.mutable_opset_import()) {
      const auto outer =
          std::ranges::find(model.opset_import(), own.domain(), &onnx::OperatorSetIdProto::domain);
      if (outer != model.opset_import().end()) own.set_version(outer->version());
    }
  }
  if (model.functions_size() > 0) onnx::inliner::InlineLocalFunctions(model, /*convert_version=*/true);
}

void inline_and_infer(onnx::ModelProto& model) try {
  inline_functions(model);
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

Names misdeclared_values(const onnx::ModelProto& inferred, const Values& values) {
  Names names;
  for (const auto* declarations : {&inferred.graph().value_info(), &inferred.graph().output()}) {
    for (const onnx::ValueInfoProto& info : *declarations) {
      const auto value = values.find(info.name());
      if (value != values.end() && tensor_type_of(info.type()).has_elem_type() &&
          !conforms(value->second, info.type()))
        names.push_back(info.name());
    }
  }
  return names;
}

void require_agreement(const onnx::ModelProto& inferred, const Values& values) {
  if (const Names names = misdeclared_values(inferred, values); !names.empty()) {
    throw Unspecified("'{}' is {} by the operator's text, but is declared or inferred otherwise",
                      names.front(), describe_type(values.at(names.front())));
  }
}

void open_declared_sizes(onnx::GraphProto& graph, const Names& names) {
  for (auto* declarations : {graph.mutable_value_info(), graph.mutable_output()}) {
    for (onnx::ValueInfoProto& info : *declarations) {
      if (!contains(names, info.name()) || !info.type().tensor_type().has_shape()) continue;
      for (auto& dimension : *info.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim())
        dimension.Clear();
    }
  }
}

bool conforms(const Tensor& value, const onnx::TypeProto& declared) {
  const auto& tensor = tensor_type_of(declared);
  if (tensor.elem_type() != onnx_code(value.type) || value.is_sequence() != declared.has_sequence_type())
    return false;
  if (value.is_maps())
    return declared.sequence_type().elem_type().map_type().key_type() == onnx_code(value.items->front().type);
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
      if (!is_named(shape.dim(axis))) continue;
      const std::string& symbol = shape.dim(axis).dim_param();
      const std::int64_t size = symbol_sizes.emplace(symbol, value.data.size(axis)).first->second;
      if (size != value.data.size(axis))
        throw Invalid("the model's dimension '{}' is {} here but {} elsewhere", symbol, value.data.size(axis),
                      size);
    }
  }
}

}  // namespace jostle
