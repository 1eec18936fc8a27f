#include "graph/schema.hpp"

#include <onnx/defs/schema.h>

#include <unordered_map>
#include "base/text.hpp"
#include "graph/onnxruntime_schemas.hpp"
#include "graph/proto.hpp"

namespace jostle {
namespace {

/// `allowed` are ONNX's names, such as "tensor(float)".
void allow_types(Formal& formal, const Names& allowed) {
  const auto allow = [&](Type type) {
    const std::string name =
        fmt::format("tensor({})", lower_case(onnx::TensorProto::DataType_Name(static_cast<int>(type))));
    const bool as_tensor = contains(allowed, name);
    const bool in_sequence = contains(allowed, "seq(" + name + ")");
    if (as_tensor || in_sequence) formal.types.push_back(type);
    formal.takes_tensors |= as_tensor;
    formal.takes_sequences |= in_sequence;
  };
  std::ranges::for_each(all_types, allow);
  std::ranges::for_each(low_bit_types, allow);
  formal.takes_strings = contains(allowed, "tensor(string)") || contains(allowed, "seq(tensor(string))");
}

std::vector<Formal> read_formals(const std::vector<onnx::OpSchema::FormalParameter>& parameters) {
  return map_to_vector(parameters, [](const auto& parameter) {
    Formal formal{parameter.GetName(),
                  parameter.GetTypeStr(),
                  {},
                  parameter.GetOption() == onnx::OpSchema::Optional,
                  parameter.GetIsHomogeneous()};
    allow_types(formal, map_to_vector(parameter.GetTypes(), [](onnx::DataType allowed) { return *allowed; }));
    return formal;
  });
}

/// tools/onnxruntime_schemas.py writes them.
const Json& contrib_signatures() {
  static const Json all = Json::parse(onnxruntime_schemas);
  return all;
}

std::optional<Attribute> default_of(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number_float()) return value.get<double>();
  if (value.is_number()) return value.get<std::int64_t>();
  return std::nullopt;
}

std::optional<Schema> read_contrib_schema(const std::string& op, int opset) {
  if (!contrib_signatures().contains(op)) return std::nullopt;
  const Json& signature = contrib_signatures().at(op);
  const auto formal_of = [&](const Json& given) {
    const std::string type = given.at("type");
    Formal formal{
        given.at("name"), type, {}, given.at("option") == "optional", given.at("option") != "variadic"};
    formal.variadic = given.at("option") == "variadic";
    allow_types(formal, signature.at("types").value(
                            type, Names{type.starts_with("tensor(") ? type : "tensor(" + type + ")"}));
    return formal;
  };
  Schema schema{op,
                1,
                map_to_vector(signature.at("inputs"), formal_of),
                map_to_vector(signature.at("outputs"), formal_of),
                {},
                opset};
  for (const auto& [name, value] : signature.at("attributes").items())
    schema.attributes[name] = default_of(value);
  return schema;
}

const onnx::OpSchema* find_source(const std::string& op, int opset) {
  const std::string domain(domain_of(op));
  const onnx::OpSchema* source =
      onnx::OpSchemaRegistry::Schema(std::string(bare_name(op)), domain.empty() ? opset : INT_MAX, domain);
  if (domain.empty() || source == nullptr || !source->Deprecated()) return source;
  return onnx::OpSchemaRegistry::Schema(source->Name(), source->SinceVersion() - 1, domain);
}

std::optional<Schema> read_schema(const std::string& op, int opset) {
  if (is_contrib(op)) return read_contrib_schema(op, opset);
  const onnx::OpSchema* source = find_source(op, opset);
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
    schema.attributes[name] = fallback.has_type() ? std::optional(from_proto(fallback)) : std::nullopt;
  }
  return schema;
}

}  // namespace

bool Formal::accepts(const Tensor& value) const {
  return !value.is_maps() && (value.is_sequence() ? takes_sequences : takes_tensors) &&
         (value.type == Type::string ? takes_strings : contains(types, value.type));
}

std::optional<std::size_t> Schema::input_index(std::string_view name) const {
  const auto found = std::ranges::find(inputs, name, &Formal::name);
  return found == inputs.end() ? std::nullopt : std::optional<std::size_t>(found - inputs.begin());
}

bool is_runtime_addition(const std::string& op, int opset) {
  return domain_of(op).empty() && find_schema(op, opset) == nullptr &&
         find_schema(qualified_name(runtime_domain, op), opset) != nullptr;
}

int max_opset() {
  static const int newest = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second;
  return newest;
}

const Schema* find_schema(const std::string& op, int opset) {
  thread_local std::unordered_map<std::string, std::unordered_map<int, std::optional<Schema>>> cache;
  auto& versions = cache[op];
  auto found = versions.find(opset);
  if (found == versions.end()) found = versions.emplace(opset, read_schema(op, opset)).first;
  const std::optional<Schema>& schema = found->second;
  return schema ? &*schema : nullptr;
}

}  // namespace jostle
