#include "graph/interface.hpp"

#include <fmt/ranges.h>

#include <onnx/shape_inference/implementation.h>
#include "base/lists.hpp"
#include "graph/proto.hpp"
#include "graph/validate.hpp"

namespace jostle {
namespace {

using Dimension = onnx::TensorShapeProto::Dimension;
using Declarations = std::vector<const onnx::ValueInfoProto*>;

Declarations declared_outputs_of(const onnx::GraphProto& graph) {
  return map_to_vector(graph.output(), [](const onnx::ValueInfoProto& output) { return &output; });
}

bool is_among(const Declarations& all, const onnx::ValueInfoProto* one) {
  return std::ranges::count(all, one->name(), &onnx::ValueInfoProto::name) > 0;
}

bool keeps_type(const onnx::TypeProto& before, const onnx::TypeProto& after, bool is_input) {
  const auto keeps_size = [&](const Dimension& old_size, const Dimension& new_size) {
    if (!is_open(old_size)) return !is_open(new_size) && new_size.dim_value() == old_size.dim_value();
    return !is_input ||
           (is_open(new_size) && (!is_named(old_size) || new_size.dim_param() == old_size.dim_param()));
  };
  const onnx::TypeProto::Tensor& old_tensor = tensor_type_of(before);
  const onnx::TypeProto::Tensor& new_tensor = tensor_type_of(after);
  if (before.value_case() != after.value_case() || old_tensor.elem_type() != new_tensor.elem_type())
    return false;
  if (!old_tensor.has_shape()) return !is_input || !new_tensor.has_shape();
  return new_tensor.has_shape() &&
         std::ranges::equal(old_tensor.shape().dim(), new_tensor.shape().dim(), keeps_size);
}

std::string first_change_of_names(const Declarations& before, const Declarations& after,
                                  std::string_view kind) {
  for (const onnx::ValueInfoProto* each : before) {
    if (!is_among(after, each)) return fmt::format("has lost the {} '{}'", kind, each->name());
  }
  for (const onnx::ValueInfoProto* each : after) {
    if (!is_among(before, each)) return fmt::format("has a new {} '{}'", kind, each->name());
  }
  if (!std::ranges::equal(before, after, {}, &onnx::ValueInfoProto::name, &onnx::ValueInfoProto::name))
    return fmt::format("has its {}s in another order or number", kind);
  return {};
}

std::string first_change_of_types(const Declarations& before, const Declarations& after, bool is_input) {
  const std::string_view kind = is_input ? "input" : "output";
  for (std::size_t i = 0; i < before.size(); ++i) {
    if (!keeps_type(before[i]->type(), after[i]->type(), is_input))
      return fmt::format("declares the {} '{}' as '{}', and not as '{}'", kind, before[i]->name(),
                         describe_declared(after[i]->type()), describe_declared(before[i]->type()));
  }
  return {};
}

/// Leaves only the declarations of the main graph's inputs, and the types of the bodies' inputs.
void forget_results(onnx::GraphProto& main) {
  edit_graphs(main, [&](onnx::GraphProto& graph) {
    graph.clear_value_info();
    for (onnx::ValueInfoProto& output : *graph.mutable_output()) output.clear_type();
    if (&graph == &main) return;
    for (onnx::ValueInfoProto& input : *graph.mutable_input()) {
      if (input.type().has_tensor_type()) input.mutable_type()->mutable_tensor_type()->clear_shape();
    }
  });
}

/// Those of the `inputs` that are `kept`.
Declarations kept_among(Declarations inputs, const Declarations& kept) {
  std::erase_if(inputs, [&](const auto* input) { return !is_among(kept, input); });
  return inputs;
}

}  // namespace

std::string first_change_of_ports(const onnx::GraphProto& before, const onnx::GraphProto& after,
                                  bool may_drop_unused_inputs) {
  const Declarations inputs = fed_inputs_of(after);
  // The checker notices one that is gone and still read.
  const std::string change = first_change_of_names(
      may_drop_unused_inputs ? kept_among(fed_inputs_of(before), inputs) : fed_inputs_of(before), inputs,
      "input");
  return change.empty()
             ? first_change_of_names(declared_outputs_of(before), declared_outputs_of(after), "output")
             : change;
}

std::string first_redeclared_port(const onnx::GraphProto& before, const onnx::GraphProto& after) {
  const Declarations inputs = fed_inputs_of(after);
  const std::string change =
      first_change_of_types(kept_among(fed_inputs_of(before), inputs), inputs, /*is_input=*/true);
  return change.empty() ? first_change_of_types(declared_outputs_of(before), declared_outputs_of(after),
                                                /*is_input=*/false)
                        : change;
}

bool is_misinferred(onnx::ModelProto model, const Values& values) try {
  inline_functions(model);
  forget_results(*model.mutable_graph());
  // A wrong input would mislead it.
  if (!first_untrue_declaration(model, values).empty()) return false;
  // Only the lenient way goes on past an operator that has no rule.
  for (const int is_strict : {0, 1}) {
    onnx::ModelProto inferred = model;
    const onnx::ShapeInferenceOptions options(/*check_type_val=*/false, is_strict,
                                              /*data_prop_val=*/is_strict != 0);
    onnx::shape_inference::InferShapes(inferred, onnx::OpSchemaRegistry::Instance(), options);
    if (!first_untrue_declaration(inferred, values).empty()) return true;
  }
  return false;
} catch (const std::exception& error) {
  // It also refuses a body that passes on an input whose type is not declared, which ONNX allows.
  return mentions(error.what(), "): [ShapeInferenceError]") ||
         mentions(error.what(), "subgraph outputs should all be");
}

std::string first_untrue_declaration(const onnx::ModelProto& model, const Values& values) {
  const onnx::GraphProto& graph = model.graph();
  std::map<std::string, std::int64_t> named_sizes;
  for (const auto* declarations : {&graph.input(), &graph.value_info(), &graph.output()}) {
    for (const onnx::ValueInfoProto& info : *declarations) {
      const auto found = values.find(info.name());
      if (found == values.end() || tensor_type_of(info.type()).elem_type() == 0) continue;
      const Tensor& value = found->second;
      bool is_true = conforms(value, info.type());
      for (int axis = 0; const Dimension& size : info.type().tensor_type().shape().dim()) {
        if (!is_true) break;
        const std::int64_t actual = value.data.size(axis++);
        if (declarations == &graph.input() && is_named(size)) named_sizes.emplace(size.dim_param(), actual);
        is_true = !named_sizes.contains(size.dim_param()) || named_sizes.at(size.dim_param()) == actual;
      }
      if (!is_true)
        return fmt::format("declares '{}' as {}, but it is {}", info.name(), describe_declared(info.type()),
                           describe_type(value));
    }
  }
  return {};
}

}  // namespace jostle
