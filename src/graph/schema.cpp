#include "graph/schema.hpp"

#include <onnx/defs/schema.h>

#include <unordered_map>

#include "base/text.hpp"
#include "graph/errors.hpp"
#include "graph/proto.hpp"

namespace jostle {
namespace {

std::vector<Formal> read_formals(const std::vector<onnx::OpSchema::FormalParameter>& parameters) {
  std::vector<Formal> formals;
  for (const auto& parameter : parameters) {
    Formal formal{
        parameter.GetName(), parameter.GetTypeStr(), {}, parameter.GetOption() == onnx::OpSchema::Optional};
    for (const Type type : all_types) {
      const std::string name =
          fmt::format("tensor({})", lower_case(onnx::TensorProto::DataType_Name(static_cast<int>(type))));
      if (std::ranges::any_of(parameter.GetTypes(),
                              [&](onnx::DataType allowed) { return *allowed == name; })) {
        formal.types.push_back(type);
      }
    }
    formals.push_back(std::move(formal));
  }
  return formals;
}

std::optional<Schema> read_schema(const std::string& op, int opset) {
  const onnx::OpSchema* source = onnx::OpSchemaRegistry::Schema(op, opset);
  if (source == nullptr || source->Deprecated()) return std::nullopt;
  Schema schema{op,
                source->SinceVersion(),
                read_formals(source->inputs()),
                read_formals(source->outputs()),
                {},
                opset,
                source->HasFunction() || source->HasContextDependentFunction(),
                source};
  for (const auto& [name, attribute] : source->attributes()) {
    const onnx::AttributeProto& fallback = attribute.default_value;
    const bool has_default = fallback.has_type() && fallback.type() != onnx::AttributeProto::STRINGS;
    schema.attributes[name] = has_default ? std::optional(from_proto(fallback)) : std::nullopt;
  }
  return schema;
}

/// The newest of `versions` that is not past `opset`, or else the oldest.
int closest_version(const std::vector<int>& versions, int opset) {
  const auto after = std::ranges::upper_bound(versions, opset);
  return after == versions.begin() ? versions.front() : *std::prev(after);
}

onnx::FunctionProto function_of(const Node& node, const Schema& schema, int opset,
                                const std::vector<const Tensor*>& operands) {
  const onnx::OpSchema& source = *schema.source;
  if (source.HasContextDependentFunction()) {
    const onnx::NodeProto call = to_proto(node);
    std::vector<onnx::TypeProto> types;
    types.reserve(operands.size());
    for (const Tensor* operand : operands)
      types.push_back(operand ? type_proto(*operand) : onnx::TypeProto());
    onnx::FunctionProto function;
    const int version = closest_version(source.context_dependent_function_opset_versions(), opset);
    if (source.BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(call, types), function,
                                             version)) {
      return function;
    }
  } else if (source.HasFunction()) {
    return *source.GetFunction(closest_version(source.function_opset_versions(), opset));
  }
  throw Unsupported("the reference lacks the operator {}", node.op);
}

}  // namespace

std::optional<std::size_t> Schema::input_index(std::string_view name) const {
  const auto found = std::ranges::find(inputs, name, &Formal::name);
  return found == inputs.end() ? std::nullopt : std::optional<std::size_t>(found - inputs.begin());
}

int max_opset() {
  static const int newest = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second;
  return newest;
}

const Schema* find_schema(const std::string& op, int opset) {
  thread_local std::unordered_map<std::string, std::map<int, std::optional<Schema>>> cache;
  auto& by_opset = cache[op];
  auto entry = by_opset.find(opset);
  if (entry == by_opset.end()) entry = by_opset.emplace(opset, read_schema(op, opset)).first;
  const std::optional<Schema>& schema = entry->second;
  return schema ? &*schema : nullptr;
}

FunctionBody expand_function(const Node& node, int opset, const std::vector<const Tensor*>& operands,
                             const std::string& prefix) {
  const Schema& schema = *find_schema(node.op, opset);
  const onnx::FunctionProto function = function_of(node, schema, opset, operands);

  std::map<std::string, std::string> actual{{"", ""}};
  for (int i = 0; i < function.input_size(); ++i) {
    actual[function.input(i)] = i < std::ssize(node.inputs) ? node.inputs[i] : "";
  }
  for (int i = 0; i < function.output_size() && i < std::ssize(node.outputs); ++i) {
    if (!node.outputs[i].empty()) actual[function.output(i)] = node.outputs[i];
  }
  const auto rename = [&](std::string& name) { name = actual.contains(name) ? actual[name] : prefix + name; };

  FunctionBody body{.opset = opset};
  for (const auto& imported : function.opset_import()) {
    if (imported.domain().empty()) body.opset = static_cast<int>(imported.version());
  }
  for (onnx::NodeProto proto : function.node()) {
    std::map<std::string, std::string> references;
    auto& attributes = *proto.mutable_attribute();
    for (int i = attributes.size() - 1; i >= 0; --i) {
      if (!attributes[i].has_ref_attr_name()) continue;
      references[attributes[i].name()] = attributes[i].ref_attr_name();
      attributes.DeleteSubrange(i, 1);
    }
    Node inner = from_proto(proto);
    for (const auto& [name, reference] : references) {
      if (node.attributes.contains(reference)) {
        inner.attributes[name] = node.attributes.at(reference);
      } else if (const std::optional<Attribute>& fallback = schema.attributes.at(reference)) {
        inner.attributes[name] = *fallback;
      }
    }
    std::ranges::for_each(inner.inputs, rename);
    std::ranges::for_each(inner.outputs, rename);
    body.nodes.push_back(std::move(inner));
  }
  return body;
}

}  // namespace jostle
