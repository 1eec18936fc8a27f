#include "compiler/generate/support.hpp"

namespace jostle {

int kernel_opset(const Schema& schema) {
  return schema.has_function_body ? schema.opset : std::max(schema.version, min_opset);
}

std::string kernel_key(const Node& node, const Schema& schema, const Values& values) {
  std::map<std::string_view, Type> types;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (!node.inputs[i].empty()) types[schema.input(i).type_parameter] = values.at(node.inputs[i]).type;
  }
  if (!node.outputs.front().empty())
    types[schema.output(0).type_parameter] = values.at(node.outputs.front()).type;
  std::string key = fmt::format("{}-{}", schema.op, kernel_opset(schema));
  for (const auto& [parameter, type] : types) {
    if (!parameter.starts_with("tensor(")) key += fmt::format(" {}={}", parameter, type);
  }
  return key;
}

std::string subject_key(const Schema& schema, Type type) {
  return fmt::format("{}-{} {}", schema.op, kernel_opset(schema), type);
}

}  // namespace jostle
