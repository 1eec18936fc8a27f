#include "compiler/against/model.hpp"

#include "compiler/against/evaluation.hpp"
#include "graph/edit.hpp"
#include "ops/operator.hpp"

namespace jostle::against {
namespace {

bool names_half(const Attributes::value_type& attribute) {
  if (const auto* value = std::get_if<Tensor>(&attribute.second)) return is_half(value->type);
  const auto* code = std::get_if<std::int64_t>(&attribute.second);
  return code != nullptr && attribute.first == "to" &&
         (*code == onnx_code(Type::float16) || *code == onnx_code(Type::bfloat16));
}

}  // namespace

Model::Model(Graph written) : source(std::move(written)), graph(spelled_out(source)) {
  const std::set<std::string> live = prune(graph.nodes, {graph.outputs.begin(), graph.outputs.end()});
  for (const auto& [name, value] : graph.leaves) {
    if (!live.contains(name)) continue;
    has_halves |= is_half(value.type);
    if (!graph.is_input(name)) constants[name] = value;
  }
  for_each_node(graph.nodes, [&](const Node& node) {
    is_quantized |= is_quantized_operator(node.op);
    has_halves |= std::ranges::any_of(node.attributes, names_half);
  });
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    const Names uses = node.uses();
    for (const std::string& name : uses) consumers_[name].push_back(&node);
    for (const std::string& name : node.outputs) positions_[name] = static_cast<std::int64_t>(i);
    if (is_gap(node, graph.opset)) {
      gaps.push_back(i);
    } else if (std::ranges::all_of(uses, [&](const std::string& name) { return constants.contains(name); })) {
      constants.merge(evaluate(node, graph.opset, reader_of(constants)));
    }
  }
}

std::int64_t Model::position(const std::string& name) const {
  const auto found = positions_.find(name);
  return found == positions_.end() ? -1 : found->second;
}

const Node* Model::producer(const std::string& name) const {
  return name.empty() || position(name) < 0 ? nullptr : &graph.nodes[position(name)];
}

const std::vector<const Node*>& Model::consumers(const std::string& name) const {
  static const std::vector<const Node*> none;
  const auto found = consumers_.find(name);
  return found == consumers_.end() ? none : found->second;
}

bool Model::is_constant(const Node& node) const {
  return std::ranges::any_of(node.outputs, [&](const std::string& name) { return constants.contains(name); });
}

std::vector<std::size_t> nodes_between(const std::vector<Node>& nodes, const Names& ends,
                                       const std::function<bool(const std::string&)>& given) {
  std::set<std::string, std::less<>> wanted(ends.begin(), ends.end());
  std::vector<std::size_t> between;
  for (std::size_t i = nodes.size(); i-- > 0 && !wanted.empty();) {
    std::size_t computed = 0;
    for (const std::string& name : nodes[i].outputs) computed += wanted.erase(name);
    if (computed == 0) continue;
    between.push_back(i);
    for (const std::string& name : nodes[i].uses()) {
      if (!given(name)) wanted.insert(name);
    }
  }
  std::ranges::reverse(between);
  return between;
}

bool is_gap(const Node& node, int opset) {
  bool lacks = false;
  for_each_node({node}, [&](const Node& each) {
    const Schema* schema = find_schema(each.op, opset);
    lacks |= each.op.starts_with("Random") || each.op == "Bernoulli" ||
             (find_operator(each.op) == nullptr && (schema == nullptr || !schema->has_function_body));
  });
  return lacks;
}

}  // namespace jostle::against
