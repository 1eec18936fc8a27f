#include "graph/schema.hpp"

#include <onnx/defs/schema.h>

#include <unordered_map>

#include "base/text.hpp"
#include "graph/proto.hpp"

namespace jostle {
namespace {

std::vector<Formal> read_formals(const std::vector<onnx::OpSchema::FormalParameter>& parameters) {
  std::vector<Formal> formals;
  for (const auto& parameter : parameters) {
    Formal formal{parameter.GetName(),
                  parameter.GetTypeStr(),
                  {},
                  parameter.GetOption() == onnx::OpSchema::Optional,
                  parameter.GetIsHomogeneous()};
    const auto allows = [&](const std::string& name) {
      return std::ranges::any_of(parameter.GetTypes(),
                                 [&](onnx::DataType allowed) { return *allowed == name; });
    };
    for (const Type type : all_types) {
      const std::string name =
          fmt::format("tensor({})", lower_case(onnx::TensorProto::DataType_Name(static_cast<int>(type))));
      const bool as_tensor = allows(name);
      const bool in_sequence = allows("seq(" + name + ")");
      if (as_tensor || in_sequence) formal.types.push_back(type);
      formal.takes_tensors |= as_tensor;
      formal.takes_sequences |= in_sequence;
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
    schema.attributes[name] = fallback.has_type() ? std::optional(from_proto(fallback)) : std::nullopt;
  }
  return schema;
}

}  // namespace

bool Formal::accepts(const Tensor& value) const {
  return (value.is_sequence() ? takes_sequences : takes_tensors) && contains(types, value.type);
}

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

}  // namespace jostle
