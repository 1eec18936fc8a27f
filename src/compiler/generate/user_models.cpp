#include "compiler/generate/user_models.hpp"

#include "compiler/generate/disguise.hpp"
#include "graph/case_file.hpp"
#include "graph/edit.hpp"
#include "graph/model_file.hpp"
#include "graph/proto.hpp"
#include "graph/validate.hpp"
#include "interp/interpreter.hpp"

namespace jostle {
namespace {

constexpr std::int64_t most_borrowed_elements = 1 << 15;
constexpr std::size_t most_nodes_to_rerun = 40;

/// Keeps a typical width the product of its number of heads and their size.
std::int64_t shortened(std::int64_t size) {
  return size <= 8 ? size : (size <= 16 ? 4 : (size <= 128 ? 8 : 32));
}

Tensor shortened(Tensor value) {
  if (value.type == Type::int64 && value.size() <= 8 && value.rank() <= 1 && !value.is_sequence()) {
    // Sizes shrink with the axes. The bounds that stand for "to the end" stay.
    value.data = map_elements<std::int64_t>(
        value.data, [](std::int64_t size) { return size < 1 << 24 ? shortened(size) : size; });
  }
  for (std::int64_t axis = 0; axis < value.rank(); ++axis)
    value.data = value.data.narrow(axis, 0, shortened(value.data.size(axis)));
  value.data = value.data.clone(at::MemoryFormat::Contiguous);
  return value;
}

/// Builds the small model one node at a time.
class Shrinker {
 public:
  Shrinker(const onnx::ModelProto& model, int opset)
      : proto_(model.graph()), graph_{.opset = opset}, run_(opset, most_borrowed_elements) {
    for (const auto* declarations : {&proto_.input(), &proto_.value_info(), &proto_.output()}) {
      for (const onnx::ValueInfoProto& info : *declarations) declared_[info.name()] = &info.type();
    }
  }

  std::pair<Graph, Values> run() {
    for (const onnx::TensorProto& constant : proto_.initializer())
      attempt([&] { bind(constant.name(), stand_in_for(from_proto(constant))); });
    for (const onnx::ValueInfoProto& input : proto_.input()) make_up(input.name(), "");
    for (const onnx::NodeProto& node : proto_.node()) {
      if (attempt([&] { append(from_proto(node)); })) continue;
      for (const std::string& name : node.output()) make_up(name, node.input().empty() ? "" : node.input(0));
    }
    std::set<std::string> used;
    for (const Node& node : graph_.nodes) {
      for (const std::string& name : node.uses()) used.insert(name);
    }
    for (const Node& node : graph_.nodes) {
      std::ranges::copy_if(node.outputs, std::back_inserter(graph_.outputs),
                           [&](const std::string& name) { return !name.empty() && !used.contains(name); });
    }
    prune(graph_);
    return {std::move(graph_), run_.values()};
  }

 private:
  static bool attempt(const std::function<void()>& step) {
    try {
      step();
      return true;
    } catch (const NoAnswer&) {
      return false;
    }
  }

  Tensor stand_in_for(const Tensor& constant) {
    // A slice of a long list could pass for a few settings.
    return constant.size() <= most_borrowed_elements ? shortened(disguised(constant, random_))
                                                     : disguised(shortened(constant), random_);
  }

  void bind(const std::string& name, const Tensor& value) {
    if (value.type == Type::string) throw Unsupported("strings are never generated");
    checked_size(value.data.sizes(), most_borrowed_elements);
    run_.bind(name, graph_.leaves[name] = value);
  }

  void append(Node node) {
    if (node.op == "Constant") {
      Interpreter alone(graph_.opset);
      alone.append(node);
      return bind(node.outputs.at(0), stand_in_for(alone.values().at(node.outputs.at(0))));
    }
    node = disguised(std::move(node), random_);
    if (const auto group = node.attributes.find("group"); group != node.attributes.end())
      group->second = shortened(std::get<std::int64_t>(group->second));
    run_.append(node);
    graph_.nodes.push_back(std::move(node));
  }

  /// Makes `name` an input, of its declared shape if it has one, and else shaped `like` another value.
  void make_up(const std::string& name, const std::string& like) {
    if (name.empty() || graph_.leaves.contains(name)) return;
    onnx::TypeProto type = declared_.contains(name) ? *declared_.at(name) : onnx::TypeProto();
    if (!type.tensor_type().has_shape() && !type.has_sequence_type() && run_.values().contains(like)) {
      const int element_type = type.tensor_type().elem_type();
      type = type_proto(run_.values().at(like));
      if (element_type != 0) type.mutable_tensor_type()->set_elem_type(element_type);
    } else if (type.has_tensor_type()) {
      auto& dimensions = *type.mutable_tensor_type()->mutable_shape()->mutable_dim();
      for (int axis = 0; axis < dimensions.size(); ++axis) {
        const bool known = !is_open(dimensions[axis]);
        dimensions[axis].set_dim_value(known ? shortened(dimensions[axis].dim_value()) : (axis == 0 ? 1 : 8));
      }
    }
    if (attempt([&] { bind(name, maker_.make(type)); })) graph_.inputs.push_back(name);
  }

  const onnx::GraphProto& proto_;
  std::map<std::string, const onnx::TypeProto*> declared_;
  InputMaker maker_;
  Random random_{0};
  Graph graph_;
  Interpreter run_;
};

/// A case that is small as it is keeps its own shapes.
std::optional<Graph> small_case(const fs::path& path) {
  try {
    Graph graph = read_case(path).graph;
    graph.symbols.clear();
    graph.second_inputs.clear();
    if (graph.opset < min_opset) return std::nullopt;
    Random random(0);
    for (auto& [name, value] : graph.leaves) {
      checked_size(value.data.sizes(), most_borrowed_elements);
      value = disguised(value, random);
    }
    for (Node& node : graph.nodes) node = disguised(std::move(node), random);
    const Interpreter run(graph, most_borrowed_elements);
    return graph;
  } catch (const NoAnswer&) {
    return std::nullopt;
  }
}

std::pair<Graph, Values> shrunk(const fs::path& path, int newest_opset) {
  onnx::ModelProto model = read_model(model_file_of(path));
  inline_and_infer(model);
  return Shrinker(model, static_cast<int>(std::clamp<std::int64_t>(opset_of(model), min_opset, newest_opset)))
      .run();
}

bool are_joined(const Node& a, const Node& b) {
  const auto feeds = [](const Node& from, const Node& to) {
    return std::ranges::find_first_of(from.outputs, to.inputs) != from.outputs.end();
  };
  return feeds(a, b) || feeds(b, a);
}

/// The positions of up to `count` connected nodes.
std::set<std::size_t> draw_region(const std::vector<Node>& nodes, Random& random, std::size_t count) {
  std::set<std::size_t> region;
  std::vector<std::size_t> frontier{random.bits() % nodes.size()};
  while (region.size() < count && !frontier.empty()) {
    const std::size_t next = random.pick(frontier);
    std::erase(frontier, next);
    region.insert(next);
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (!region.contains(i) && are_joined(nodes[i], nodes[next])) frontier.push_back(i);
    }
  }
  return region;
}

}  // namespace

int UserModels::add(const fs::path& path, int newest_opset) {
  Model model;
  if (std::optional<Graph> whole = small_case(path); whole && whole->opset <= newest_opset) {
    model.graph = std::move(*whole);
    if (model.graph.nodes.size() > most_nodes_to_rerun) model.values = Interpreter(model.graph).values();
  } else {
    std::tie(model.graph, model.values) = shrunk(path, newest_opset);
  }
  const int nodes = model.graph.size();
  if (nodes > 0) models_.push_back(std::move(model));
  return nodes;
}

Graph UserModels::piece(Random& random, int nodes) const {
  const Model& model = random.pick(models_);
  const Graph& whole = model.graph;
  const Values rerun = model.values.empty() ? Interpreter(whole).values() : Values();
  const Values& values = model.values.empty() ? rerun : model.values;
  Graph graph{.opset = whole.opset};
  for (const std::size_t position : draw_region(whole.nodes, random, random.between((nodes + 1) / 2, nodes)))
    graph.nodes.push_back(whole.nodes[position]);
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.uses()) {
      if (graph.producer(name) != nullptr || !graph.leaves.emplace(name, as_leaf(values.at(name))).second)
        continue;
      const Node* source = whole.producer(name);
      if (source != nullptr ? source->op != "Constant" && !is_size_list(values.at(name))
                            : whole.is_input(name))
        graph.inputs.push_back(name);
    }
    std::ranges::copy_if(node.outputs, std::back_inserter(graph.outputs),
                         [&](const std::string& name) { return !name.empty() && !graph.is_consumed(name); });
  }
  return with_plain_names(graph);
}

}  // namespace jostle
