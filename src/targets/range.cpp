#include "targets/range.hpp"
#include "setup/manifest.hpp"

namespace jostle {
namespace {

bool passes_int32(const Tensor& value) {
  return is_integer(value.type) && std::ranges::any_of(value.integers(), [&](std::int64_t stored) {
           return !fits(stored_integer(stored, value.type), Type::int32);
         });
}

bool wraps(const Node& node, const Values& values, int opset) {
  // From opset 13 on, the text demands it.
  if (node.op == "Cast" && opset < 13) {
    const Tensor& from = values.at(node.inputs.front());
    const Tensor& to = values.at(node.outputs.front());
    return is_integer(from.type) && is_integer(to.type) && !from.as_real().equal(to.as_real());
  }
  if (!contains(std::array{"Add", "Sub", "Mul", "Neg", "Abs", "PRelu"}, node.op)) return false;
  const Tensor& result = values.at(node.outputs.front());
  if (!is_integer(result.type)) return false;
  const at::Tensor a = values.at(node.inputs.front()).as_real();
  const at::Tensor b = values.at(node.inputs.back()).as_real();
  const std::map<std::string_view, at::Tensor> exact{{"Add", a + b},   {"Sub", a - b},
                                                     {"Mul", a * b},   {"Neg", -a},
                                                     {"Abs", a.abs()}, {"PRelu", a.where(a >= 0, a * b)}};
  return !exact.at(node.op).allclose(result.as_real(), 1e-12, 0);
}

}  // namespace

Range Range::with_extensions() const {
  Range wider = *this;
  for (const char* extension : known_extensions) wider.lacks.erase(extension);
  wider.lacks.erase("labels");
  return wider;
}

std::string Range::excess_in(const Graph& graph, const Values& values, std::span<const Node> unrolled) const {
  if (lacks.empty()) return {};
  const auto is_sequence = [&](const std::string& name) {
    return values.contains(name) && values.at(name).is_sequence();
  };
  if (lacks.contains("sequence") &&
      (std::ranges::any_of(graph.inputs, is_sequence) || std::ranges::any_of(graph.outputs, is_sequence)))
    return "sequences as inputs and outputs";
  for (const Names* edges : {&graph.inputs, &graph.outputs}) {
    for (const std::string& name : *edges) {
      if (!values.contains(name)) continue;
      const Tensor& value = values.at(name);
      if ((lacks.contains("beyond-numpy") && is_low_bit(value.type)) ||
          (lacks.contains("labels") && (value.type == Type::string || value.is_maps())))
        return describe_type(value) + " as an input or output";
    }
  }
  const auto is_wrapping = [&](const Node& node) { return wraps(node, values, graph.opset); };
  if (lacks.contains("wrapping") &&
      (std::ranges::any_of(graph.nodes, is_wrapping) || std::ranges::any_of(unrolled, is_wrapping)))
    return "integers that wrap";
  std::string foreign;
  for_each_node(graph.nodes, [&](const Node& node) {
    if (lacks_domain_of(node.op)) foreign = node.op;
  });
  if (!foreign.empty()) return "the operator " + foreign;
  Names names = graph.outputs;
  std::ranges::copy(graph.inputs, std::back_inserter(names));
  for (const Node& node : graph.nodes) {
    // The constant bounds of a slice only say "to the end" with such numbers.
    if (node.op == "Slice" || node.op == "Constant") {
      std::ranges::copy(std::span(node.inputs).first(node.inputs.empty() ? 0 : 1), std::back_inserter(names));
      continue;
    }
    std::ranges::copy(node.uses(), std::back_inserter(names));
    std::ranges::copy(node.outputs, std::back_inserter(names));
  }
  // The interpreter's own names are those of the values inside bodies.
  const bool has_bodies = std::ranges::any_of(graph.nodes, &Node::has_body);
  for (auto each = values.lower_bound("inlined/");
       has_bodies && each != values.end() && each->first.starts_with("inlined/"); ++each)
    names.push_back(each->first);
  for (const std::string& name : names) {
    const auto found = values.find(name);
    if (found == values.end()) continue;
    const Tensor& value = found->second;
    if ((value.type != Type::int64 && lacks.contains(std::string(name_of(value.type)))) ||
        (is_low_bit(value.type) && lacks.contains("low-bit")))
      return std::string(name_of(value.type));
    if (lacks.contains("int64") && std::ranges::any_of(value.parts(), passes_int32))
      return "integers beyond int32";
  }
  return {};
}

}  // namespace jostle
