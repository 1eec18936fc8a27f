#include "compiler/generate/lemon/lemon.hpp"
#include "graph/edit.hpp"

namespace jostle {
namespace {

/// The share of a layer's neurons that one mutation touches.
constexpr double neuron_share = 0.3;

const Names activation_layers{"Relu", "Tanh",     "Sigmoid",  "LeakyRelu",  "Elu",
                              "Selu", "Softplus", "Softsign", "HardSigmoid"};

template <class Test>
std::size_t some_node(const Graph& model, Random& random, Test suits) {
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < model.nodes.size(); ++i) {
    if (!model.nodes[i].inputs.empty() && suits(model.nodes[i])) found.push_back(i);
  }
  if (found.empty()) throw Misfit("no such layer");
  return random.pick(found);
}

/// The weights and the bias of a layer, with its neurons along the first axis of each.
class Layer {
 public:
  Layer(Graph& model, Random& random) {
    const auto is_weight = [&](const std::string& name) {
      return model.leaves.contains(name) && is_float(model.leaves.at(name).type) &&
             model.leaves.at(name).size() > 0;
    };
    const Node& node = model.nodes[some_node(model, random, [&](const Node& each) {
      return (each.op == "Conv" || each.op == "Gemm" || each.op == "MatMul") && is_weight(each.inputs.at(1));
    })];
    const bool by_rows = node.op == "Conv" || (node.attributes.contains("transB") &&
                                               std::get<std::int64_t>(node.attributes.at("transB")) != 0);
    for (const std::string& name : std::span(node.inputs).subspan(1)) {
      if (!is_weight(name)) continue;
      Tensor& leaf = model.leaves.at(name);
      leaf.data = leaf.data.clone();
      const at::Tensor view = by_rows || leaf.rank() == 0 ? leaf.data : leaf.data.movedim(-1, 0);
      if (views_.empty() || (view.dim() == 1 && view.size(0) == views_.front().size(0)))
        views_.push_back(view);
    }
    neurons_ = random.permutation(views_.front().size(0));
    neurons_.resize(
        std::min(neurons_.size(),
                 std::max<std::size_t>(
                     static_cast<std::size_t>(neuron_share * static_cast<double>(neurons_.size())), 2)));
    type_ = model.leaves.at(node.inputs[1]).type;
  }

  /// Replaces the parameters of the chosen neurons, given with one neuron in each row.
  void change(const std::function<at::Tensor(const at::Tensor&)>& changed) {
    const at::Tensor rows = integer_list(neurons_);
    for (const at::Tensor& view : views_)
      view.index_copy_(0, rows, make_tensor(type_, changed(view.index_select(0, rows))).data);
  }

 private:
  std::vector<at::Tensor> views_;
  Shape neurons_;
  Type type_;
};

void add_noise(Graph& model, const Values& /*values*/, Random& random) {
  Layer(model, random).change([&](const at::Tensor& rows) {
    const auto spread = rows.square().mean().sqrt().item<double>();
    return map_elements<double>(rows, [&](double weight) { return weight + 0.1 * spread * random.normal(); });
  });
}

void shuffle_weights(Graph& model, const Values& /*values*/, Random& random) {
  Layer(model, random).change([&](const at::Tensor& rows) {
    const at::Tensor flat = rows.reshape({rows.size(0), -1});
    return flat.index_select(1, integer_list(random.permutation(flat.size(1)))).reshape(rows.sizes());
  });
}

void block_neurons(Graph& model, const Values& /*values*/, Random& random) {
  Layer(model, random).change([](const at::Tensor& rows) { return at::zeros_like(rows); });
}

void invert_neurons(Graph& model, const Values& /*values*/, Random& random) {
  Layer(model, random).change([](const at::Tensor& rows) { return -rows; });
}

void swap_neurons(Graph& model, const Values& /*values*/, Random& random) {
  Layer(model, random).change([](const at::Tensor& rows) { return rows.flip(0); });
}

bool is_activation(const Node& node) { return contains(activation_layers, node.op) || node.op == "Clip"; }

/// A layer of one input whose result has that input's shape.
std::size_t some_plain_layer(const Graph& model, const Values& values, Random& random) {
  return some_node(model, random, [&](const Node& node) {
    const auto is_parameter = [&](const std::string& name) {
      return name.empty() || model.leaves.contains(name);
    };
    return node.outputs.size() == 1 && !node.has_body() && values.contains(node.inputs[0]) &&
           std::ranges::all_of(std::span(node.inputs).subspan(1), is_parameter) &&
           describe_type(values.at(node.inputs[0])) == describe_type(values.at(node.outputs[0]));
  });
}

void remove_node(Graph& model, std::size_t position) {
  const Node node = model.nodes[position];
  replace_uses(model, node.outputs.front(), node.inputs.front());
}

void remove_activation(Graph& model, const Values& /*values*/, Random& random) {
  remove_node(model, some_node(model, random, is_activation));
}

void replace_activation(Graph& model, const Values& /*values*/, Random& random) {
  Node& node = model.nodes[some_node(model, random, is_activation)];
  Names others = activation_layers;
  std::erase(others, node.op);
  node = {random.pick(others), {node.inputs.front()}, node.outputs};
}

/// Has the `layers`, whose first input and output are not yet set, follow the node at `position` in a chain.
void append_layers(Graph& model, std::size_t position, std::vector<Node> layers) {
  NameSource new_name(model);
  std::string* previous = &model.nodes[position].outputs.front();
  for (Node& layer : layers) {
    layer.outputs = {*previous};
    layer.inputs.front() = *previous = new_name();
    previous = &layer.outputs.front();
  }
  model.nodes.insert(model.nodes.begin() + static_cast<std::ptrdiff_t>(position) + 1, layers.begin(),
                     layers.end());
}

/// A layer on `x` that gives `width` channels or features.
Node weighted_layer(Graph& model, const Tensor& x, std::int64_t from, std::int64_t width, Random& random) {
  const std::int64_t kernel = random.one_of({1, 3});
  Shape shape{width, from};
  shape.resize(x.rank(), kernel);
  const double bound = std::sqrt(3.0 * static_cast<double>(width) / static_cast<double>(checked_size(shape)));
  const std::string weights = NameSource(model)();
  model.leaves[weights] = uniform_values(random, x.type, shape, -bound, bound);
  if (x.rank() == 2) return {"Gemm", {"", weights}, {}, {{"transB", 1}}};
  return {"Conv", {"", weights}, {}, {{"pads", Shape(2 * (x.rank() - 2), kernel / 2)}}};
}

std::size_t some_feature_map(const Graph& model, const Values& values, Random& random) {
  return some_node(model, random, [&](const Node& node) {
    const auto result = values.find(node.outputs.front());
    return result != values.end() && is_float(result->second.type) && result->second.rank() >= 2 &&
           result->second.size() > 0;
  });
}

void add_layer(Graph& model, const Values& values, Random& random) {
  const std::size_t position = some_feature_map(model, values, random);
  const Tensor& x = values.at(model.nodes[position].outputs.front());
  Node layer{random.chance(0.2) ? "Dropout" : random.pick(activation_layers), {""}};
  if (random.chance(0.4)) {
    layer = weighted_layer(model, x, x.data.size(1), x.data.size(1), random);
  } else if (x.rank() > 2 && random.chance(0.4)) {
    layer = {random.one_of({"MaxPool", "AveragePool"}),
             {""},
             {},
             {{"kernel_shape", Shape(x.rank() - 2, 3)}, {"pads", Shape(2 * (x.rank() - 2), 1)}}};
  }
  append_layers(model, position, {layer});
}

/// Only the chain as a whole must keep the shape.
void add_layers(Graph& model, const Values& values, Random& random) {
  const std::size_t position = some_feature_map(model, values, random);
  const Tensor& x = values.at(model.nodes[position].outputs.front());
  const std::int64_t inner = random.between(2, 12);
  append_layers(model, position,
                {weighted_layer(model, x, x.data.size(1), inner, random),
                 {random.pick(activation_layers), {""}},
                 weighted_layer(model, x, inner, x.data.size(1), random)});
}

void copy_layer(Graph& model, const Values& values, Random& random) {
  const std::size_t position = some_plain_layer(model, values, random);
  append_layers(model, position, {model.nodes[position]});
}

void remove_layer(Graph& model, const Values& values, Random& random) {
  remove_node(model, some_plain_layer(model, values, random));
}

void swap_layers(Graph& model, const Values& values, Random& random) {
  Node& a = model.nodes[some_plain_layer(model, values, random)];
  Node& b = model.nodes[some_plain_layer(model, values, random)];
  if (&a == &b || (a.op == b.op && a.inputs.size() == 1) ||
      describe_type(values.at(a.inputs[0])) != describe_type(values.at(b.inputs[0])))
    throw Misfit("the layers are alike, or differ in shape");
  std::swap(a, b);
  std::swap(a.inputs[0], b.inputs[0]);
  std::swap(a.outputs, b.outputs);
}

}  // namespace

std::span<const ModelMutator> model_mutators() {
  static constexpr std::array<ModelMutator, 12> mutators{{
      {"Gaussian noise", add_noise},
      {"shuffle weights", shuffle_weights},
      {"block neurons", block_neurons},
      {"invert neurons", invert_neurons},
      {"swap neurons", swap_neurons},
      {"remove an activation", remove_activation},
      {"replace an activation", replace_activation},
      {"add a layer", add_layer},
      {"add several layers", add_layers},
      {"copy a layer", copy_layer},
      {"remove a layer", remove_layer},
      {"swap layers", swap_layers},
  }};
  return mutators;
}

}  // namespace jostle
