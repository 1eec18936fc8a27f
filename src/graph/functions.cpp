#include "graph/functions.hpp"

#include <onnx/defs/schema.h>

#include "base/text.hpp"
#include "graph/errors.hpp"
#include "graph/proto.hpp"
#include "graph/schema.hpp"

namespace jostle {
namespace {

constexpr const char* local_domain = "local";
constexpr std::int64_t first_ir_version_with_functions = 8;

/// The newest of `versions` that is not past `opset`, or else the oldest.
int closest_version(const std::vector<int>& versions, int opset) {
  const auto after = std::ranges::upper_bound(versions, opset);
  return after == versions.begin() ? versions.front() : *std::prev(after);
}

onnx::FunctionProto function_of(const onnx::NodeProto& call, const Schema& schema, const Values& values) {
  if (schema.source == nullptr) throw Unsupported("the reference lacks the operator {}", schema.op);
  const onnx::OpSchema& source = *schema.source;
  if (source.HasContextDependentFunction()) {
    std::vector<onnx::TypeProto> types;
    for (const std::string& name : call.input())
      types.push_back(name.empty() ? onnx::TypeProto() : type_proto(values.at(name)));
    onnx::FunctionProto function;
    const int version = closest_version(source.context_dependent_function_opset_versions(), schema.opset);
    try {
      if (source.BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(call, types), function,
                                               version))
        return function;
    } catch (const std::exception& error) {
      throw Invalid("{}: {}", schema.op, one_line(error.what()));
    }
  } else if (source.HasFunction()) {
    return *source.GetFunction(closest_version(source.function_opset_versions(), schema.opset));
  }
  throw Unsupported("the reference lacks the operator {}", schema.op);
}

/// Replaces the attributes that refer to the caller's by their values, and drops those that have none.
void resolve_references(onnx::NodeProto& node, const onnx::NodeProto& call, const Schema& schema) {
  auto& attributes = *node.mutable_attribute();
  for (int i = attributes.size() - 1; i >= 0; --i) {
    onnx::AttributeProto& attribute = attributes[i];
    if (attribute.has_g()) {
      for (onnx::NodeProto& inner : *attribute.mutable_g()->mutable_node())
        resolve_references(inner, call, schema);
    }
    if (!attribute.has_ref_attr_name()) continue;
    const std::string name = attribute.name();
    const auto given =
        std::ranges::find(call.attribute(), attribute.ref_attr_name(), &onnx::AttributeProto::name);
    attribute = given != call.attribute().end()
                    ? *given
                    : schema.source->attributes().at(attribute.ref_attr_name()).default_value;
    attribute.set_name(name);
    if (!attribute.has_type()) attributes.DeleteSubrange(i, 1);
  }
}

/// Has the caller supply the attributes of `node`.
void pass_attributes_by_reference(onnx::NodeProto& node, onnx::FunctionProto& function,
                                  onnx::NodeProto& call) {
  for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
    if (attribute.has_g()) continue;
    function.add_attribute(attribute.name());
    const onnx::AttributeProto& passed = *call.add_attribute() = attribute;
    attribute.Clear();
    attribute.set_name(passed.name());
    attribute.set_type(passed.type());
    attribute.set_ref_attr_name(passed.name());
  }
}

void write_function(const Graph& graph, std::span<const Node> run, onnx::ModelProto& model) {
  if (model.functions().empty()) {
    onnx::OperatorSetIdProto& imported = *model.add_opset_import();
    imported.set_domain(local_domain);
    imported.set_version(1);
    model.set_ir_version(std::max(model.ir_version(), first_ir_version_with_functions));
  }
  onnx::FunctionProto& function = *model.add_functions();
  function.set_name(fmt::format("f{}", model.functions_size() - 1));
  function.set_domain(local_domain);
  function.add_opset_import()->set_version(graph.opset);

  Names needed = graph.outputs;
  for (const Node& later : std::span(run.data() + run.size(), graph.nodes.data() + graph.nodes.size()))
    std::ranges::move(later.uses(), std::back_inserter(needed));
  Names defined;
  for (const Node& node : run) {
    for (const std::string& name : node.uses()) {
      if (!contains(defined, name) && !contains(function.input(), name)) function.add_input(name);
    }
    for (const std::string& name : node.outputs) {
      defined.push_back(name);
      if (contains(needed, name)) function.add_output(name);
    }
    *function.add_node() = to_proto(node);
  }
  onnx::NodeProto& call = *model.mutable_graph()->add_node();
  call.set_op_type(function.name());
  call.set_domain(local_domain);
  *call.mutable_input() = function.input();
  *call.mutable_output() = function.output();
  pass_attributes_by_reference(*function.mutable_node(0), function, call);
}

}  // namespace

FunctionBody expand_function(const Node& node, int opset, const Values& values,
                             const std::function<std::string()>& new_name) {
  const Schema& schema = *find_schema(node.op, opset);
  const onnx::NodeProto call = to_proto(node);
  onnx::FunctionProto function = function_of(call, schema, values);

  std::map<std::string, std::string> actual;
  for (int i = 0; i < function.input_size(); ++i) {
    actual[function.input(i)] = i < std::ssize(node.inputs) ? node.inputs[i] : "";
  }
  for (int i = 0; i < function.output_size() && i < std::ssize(node.outputs); ++i) {
    if (!node.outputs[i].empty()) actual[function.output(i)] = node.outputs[i];
  }
  // A body that the caller passed in keeps the values that it captures.
  if (node.has_body()) {
    for (const std::string& name : node.uses()) actual.emplace(name, name);
  }

  FunctionBody body{.opset = opset};
  for (const auto& imported : function.opset_import()) {
    // A body that the caller passed in is written in the caller's opset.
    if (imported.domain().empty() && !node.has_body()) body.opset = static_cast<int>(imported.version());
  }
  for (onnx::NodeProto& proto : *function.mutable_node()) {
    resolve_references(proto, call, schema);
    rename_values(body.nodes.emplace_back(from_proto(proto)), [&](std::string& name) {
      const auto [entry, is_new] = actual.try_emplace(name);
      name = is_new ? entry->second = new_name() : entry->second;
    });
  }
  return body;
}

void write_nodes(const Graph& graph, onnx::ModelProto& model) {
  for (auto node = graph.nodes.begin(); node != graph.nodes.end();) {
    const auto end = std::ranges::find(node, graph.nodes.end(), false, &Node::outlined);
    if (node == end) {
      *model.mutable_graph()->add_node() = to_proto(*node++);
    } else {
      write_function(graph, {std::exchange(node, end), end}, model);
    }
  }
}

}  // namespace jostle
