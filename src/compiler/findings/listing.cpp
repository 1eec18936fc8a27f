#include "compiler/findings/listing.hpp"

#include <fmt/ranges.h>

#include "base/text.hpp"

namespace jostle {
namespace {

std::string list_node(const Node& node, const Values* values);

std::string list_body(const Subgraph& body) {
  const Names steps = map_to_vector(body.nodes, [](const Node& node) { return list_node(node, nullptr); });
  return fmt::format("({}) {{ {}; output {} }}", fmt::join(names_of(body.inputs), ", "),
                     fmt::join(steps, "; "), fmt::join(names_of(body.outputs), ", "));
}

/// With the types of its results, if there are `values`.
std::string list_node(const Node& node, const Values* values) {
  Names arguments = node.inputs;
  std::ranges::replace(arguments, "", "\"\"");
  for (const auto& [name, value] : node.attributes) arguments.push_back(name + "=" + list_attribute(value));
  Names results = node.outputs;
  for (std::string& name : results)
    name += name.empty()
                ? "\"\""
                : (values != nullptr && values->contains(name) ? ": " + describe_type(values->at(name)) : "");
  return fmt::format("{} = {}({})", fmt::join(results, ", "), node.op, fmt::join(arguments, ", "));
}

/// Such as ", declared as [n, 3, ?]" if some sizes are symbolic.
std::string declaration_of(const std::string& name, const Graph& graph) {
  const auto symbols = graph.symbols.find(name);
  if (symbols == graph.symbols.end()) return {};
  const Shape shape = graph.leaves.at(name).shape();
  Names sizes;
  for (const std::optional<std::string>& symbol : symbols->second) {
    const std::string fixed = sizes.size() < shape.size() ? std::to_string(shape[sizes.size()]) : "?";
    sizes.push_back(symbol ? (symbol->empty() ? "?" : *symbol) : fixed);
  }
  return fmt::format(", declared with symbolic sizes as [{}]", fmt::join(sizes, ", "));
}

}  // namespace

std::string list_attribute(const Attribute& attribute) {
  return std::visit(
      []<class Kind>(const Kind& value) {
        if constexpr (std::is_same_v<Kind, Tensor>) {
          return fmt::format("{} {{{}}}", describe_type(value), list_elements(value));
        } else if constexpr (std::is_same_v<Kind, Body>) {
          return list_body(*value);
        } else if constexpr (std::is_same_v<Kind, std::string>) {
          return to_text(value);
        } else if constexpr (std::is_same_v<Kind, double>) {
          return fmt::format("{}", static_cast<float>(value));
        } else if constexpr (std::is_same_v<Kind, std::vector<double>>) {
          return fmt::format("{}", std::vector<float>(value.begin(), value.end()));
        } else {
          return fmt::format("{}", value);
        }
      },
      attribute);
}

std::string list_elements(const Tensor& tensor, std::int64_t limit) {
  std::vector<std::string> elements;
  if (tensor.is_sequence()) {
    for (const Tensor& item : *tensor.items) elements.push_back("{" + list_elements(item, limit) + "}");
  }
  for (std::int64_t i = 0; i < std::min(tensor.size(), limit); ++i) elements.push_back(tensor.text_at(i));
  if (tensor.size() > limit) elements.emplace_back("...");
  return fmt::format("{}", fmt::join(elements, ", "));
}

std::string list_graph(const Graph& graph, const Values& values) {
  std::vector<std::string> lines;
  for (const bool inputs : {true, false}) {
    for (const auto& [name, value] : graph.leaves) {
      if (graph.is_input(name) != inputs) continue;
      lines.push_back(fmt::format("{} {}: {}{} = {{{}}}", inputs ? "input" : "initializer", name,
                                  describe_type(value), declaration_of(name, graph), list_elements(value)));
    }
  }
  for (const auto& [name, value] : graph.second_inputs)
    lines.push_back(
        fmt::format("in a second run, {}: {} = {{{}}}", name, describe_type(value), list_elements(value)));
  for (const Node& node : graph.nodes)
    lines.push_back((node.outlined ? "in a local function, " : "") + list_node(node, &values));
  lines.push_back(fmt::format("output {}", fmt::join(graph.outputs, ", ")));
  for (std::string& line : lines) line = one_line(line, 2000);
  return fmt::format("{}", fmt::join(lines, "\n"));
}

std::vector<std::string> list_operators(const Graph& graph) {
  std::vector<std::string> operators;
  for_each_node(graph.nodes, [&](const Node& node) {
    if (node.op != "Constant" && !contains(operators, node.op)) operators.push_back(node.op);
  });
  return operators;
}

Json describe_graph(const Graph& graph, const Values& values) {
  Json nodes = Json::array();
  const auto add = [&](const char* kind, const std::string& label, const Names& notes, const Names& inputs,
                       const Names& outputs) {
    nodes.push_back(
        {{"kind", kind}, {"label", label}, {"notes", notes}, {"inputs", inputs}, {"outputs", outputs}});
  };
  for (const auto& [name, value] : graph.leaves)
    add(graph.is_input(name) ? "input" : "initializer", name, {describe_type(value), list_elements(value, 4)},
        {}, {name});
  for (const Node& node : graph.nodes) {
    Names notes;
    for (const auto& [name, value] : node.attributes)
      notes.push_back(one_line(name + "=" + list_attribute(value), 200));
    add("node", node.op, notes, node.uses(), node.outputs);
  }
  for (const std::string& name : graph.outputs)
    add("output", name, {values.contains(name) ? describe_type(values.at(name)) : ""}, {name}, {});
  return nodes;
}

}  // namespace jostle
