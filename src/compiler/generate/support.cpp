#include "compiler/generate/support.hpp"

#include "base/random.hpp"
#include "compiler/feedback/features.hpp"

namespace jostle {

bool Support::covers(const Graph& graph, const Values& values) const {
  const auto is_refused = [&](const Node& node) {
    return node.op != "Constant" &&
           std::ranges::any_of(forms_of(node, graph, values),
                               [&](std::uint64_t form) { return refused_forms.contains(form); });
  };
  return range.excess_in(graph, values).empty() &&
         (refused_forms.empty() || std::ranges::none_of(graph.nodes, is_refused));
}

bool Support::rules_out(Type type, bool is_sequence) const {
  if (range.lacks.empty()) return false;
  return (type != Type::int64 && range.lacks.contains(std::string(name_of(type)))) ||
         (is_low_bit(type) && range.lacks.contains("low-bit")) ||
         (type == Type::string && range.lacks.contains("labels")) ||
         (is_sequence && range.lacks.contains("sequence"));
}

void Support::narrow_to(const Support& other) {
  max_opset = std::min(max_opset, other.max_opset);
  lacking.insert(other.lacking.begin(), other.lacking.end());
  refused_forms.insert(other.refused_forms.begin(), other.refused_forms.end());
  range.lacks.insert(other.range.lacks.begin(), other.range.lacks.end());
  has_local_functions &= other.has_local_functions;
  has_second_runs &= other.has_second_runs;
  rewrites |= other.rewrites;
  is_partial |= other.is_partial;
}

void Support::widen_to(const Support& other) {
  // Neither has been asked about an opset that it lacks. A key begins with OPERATOR-OPSET.
  const auto is_beyond = [](const std::string& key, int opset) {
    return std::stoi(key.substr(key.find('-') + 1)) > opset;
  };
  std::erase_if(lacking, [&](const std::string& key) {
    return !other.lacking.contains(key) && !is_beyond(key, other.max_opset);
  });
  for (const std::string& key : other.lacking) {
    if (is_beyond(key, max_opset)) lacking.insert(key);
  }
  max_opset = std::max(max_opset, other.max_opset);
  std::erase_if(refused_forms, [&](std::uint64_t form) { return !other.refused_forms.contains(form); });
  std::erase_if(range.lacks, [&](const std::string& lack) { return !other.range.lacks.contains(lack); });
  has_local_functions |= other.has_local_functions;
  has_second_runs |= other.has_second_runs;
}

std::vector<std::uint64_t> forms_of(const Node& node, const Graph& graph, const Values& values) {
  Features forms;
  add_features(node, graph, values, forms);
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const Node* source = graph.producer(node.inputs[i]);
    const bool varies = source != nullptr ? source->op != "Constant" : graph.is_input(node.inputs[i]);
    if (!node.inputs[i].empty())
      forms.push_back(Random(stable_hash(node.op), 2 * i + (varies ? 1 : 0)).bits());
  }
  for (std::uint64_t& form : forms)
    form = Random(form, kernel_opset(*find_schema(node.op, graph.opset))).bits();
  return forms;
}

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
