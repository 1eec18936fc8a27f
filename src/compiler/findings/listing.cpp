#include "compiler/findings/listing.hpp"

#include <fmt/ranges.h>

#include "base/text.hpp"

namespace jostle {
namespace {

std::string list_attribute(const Attribute& attribute) {
  return std::visit(
      []<class Kind>(const Kind& value) {
        if constexpr (std::is_same_v<Kind, Tensor>) {
          return fmt::format("{} {{{}}}", describe_type(value), list_elements(value));
        } else if constexpr (std::is_same_v<Kind, std::string>) {
          return to_text(value);
        } else if constexpr (std::is_same_v<Kind, double>) {
          return fmt::format("{}", static_cast<float>(value));
        } else {
          return fmt::format("{}", value);
        }
      },
      attribute);
}

}  // namespace

std::string list_elements(const Tensor& tensor, std::int64_t limit) {
  std::vector<std::string> elements;
  for (std::int64_t i = 0; i < std::min(tensor.size(), limit); ++i) elements.push_back(tensor.text_at(i));
  if (tensor.size() > limit) elements.emplace_back("...");
  return fmt::format("{}", fmt::join(elements, ", "));
}

std::string list_graph(const Graph& graph, const Values& values) {
  std::vector<std::string> lines;
  for (const bool inputs : {true, false}) {
    for (const auto& [name, value] : graph.leaves) {
      if (graph.is_input(name) != inputs) continue;
      lines.push_back(fmt::format("{} {}: {} = {{{}}}", inputs ? "input" : "initializer", name,
                                  describe_type(value), list_elements(value)));
    }
  }
  for (const Node& node : graph.nodes) {
    std::vector<std::string> arguments = node.inputs;
    std::ranges::replace(arguments, "", "\"\"");
    for (const auto& [name, value] : node.attributes) arguments.push_back(name + "=" + list_attribute(value));
    std::vector<std::string> results;
    results.reserve(node.outputs.size());
    for (const std::string& name : node.outputs)
      results.push_back(name.empty() ? "\"\"" : name + ": " + describe_type(values.at(name)));
    lines.push_back(
        fmt::format("{} = {}({})", fmt::join(results, ", "), node.op, fmt::join(arguments, ", ")));
  }
  lines.push_back(fmt::format("output {}", fmt::join(graph.outputs, ", ")));
  for (std::string& line : lines) line = one_line(line, 2000);
  return fmt::format("{}", fmt::join(lines, "\n"));
}

std::vector<std::string> list_operators(const Graph& graph) {
  std::vector<std::string> operators;
  for (const Node& node : graph.nodes) {
    if (node.op != "Constant" && !contains(operators, node.op)) operators.push_back(node.op);
  }
  return operators;
}

}  // namespace jostle
