#include "compiler/generate/jostle/mutation.hpp"
#include "compiler/generate/sketch.hpp"

namespace jostle {
namespace {

/// Before it, axes and indices cannot count from the back.
constexpr int first_modern_opset = 11;

/// Draws a node on the value `subject`, and adds its leaves to the graph. Any operator will do if `op` is
/// null.
Node draw_donor(Edit& edit, const std::string& subject, const Operator* op) {
  const Tensor& value = edit.values.at(subject);
  if (op == nullptr) op = edit.recipe.draw_operator(value);
  GrowingGraph growing(edit.recipe, edit.graph);
  if (op == nullptr || !op->draw || !growing.try_node(*op, growing.borrow(subject, value)))
    throw Misfit("no node");
  const Graph& donor = growing.graph();
  edit.graph.leaves.insert(donor.leaves.begin(), donor.leaves.end());
  edit.graph.inputs.insert(edit.graph.inputs.end(), donor.inputs.begin(), donor.inputs.end());
  for (const Node& constant : std::span(donor.nodes).first(donor.nodes.size() - 1))
    edit.graph.leaves[constant.outputs.front()] = growing.values().at(constant.outputs.front());
  return donor.nodes.back();
}

/// Has the node at `position` use `to` where it used `from`.
void rewire(Edit& edit, std::size_t position, const std::string& from, const std::string& to) {
  std::ranges::replace(edit.graph.nodes[position].inputs, from, to);
}

void swap_operands(Edit& edit) {
  Names& inputs = edit.graph.nodes[edit.some_node()].inputs;
  if (inputs.size() < 2) throw Misfit("one operand");
  const std::int64_t first = edit.random.between(0, std::ssize(inputs) - 2);
  if (inputs[first].empty() || inputs[first + 1].empty()) throw Misfit("left out");
  std::swap(inputs[first], inputs[first + 1]);
}

/// Takes one attribute from a fresh draw of the operator, which knows the values that it can have.
void change_attribute(Edit& edit) {
  Node& node = edit.graph.nodes[edit.some_node()];
  if (node.inputs.empty() || node.inputs.front().empty() || node.has_body())
    throw Misfit("nothing to change");
  const Node donor = draw_donor(edit, node.inputs.front(), find_operator(node.op));
  Names names;
  for (const Node* each : {&std::as_const(node), &donor}) {
    for (const auto& [name, value] : each->attributes) names.push_back(name);
  }
  if (names.empty()) throw Misfit("no attribute");
  const std::string& name = edit.random.pick(names);
  node.attributes.erase(name);
  if (donor.attributes.contains(name)) node.attributes[name] = donor.attributes.at(name);
}

/// Sets a switch that is off by default, or the reverse.
void flip_switch(Edit& edit) {
  static const Names switches{"keepdims",
                              "allowzero",
                              "transA",
                              "transB",
                              "ceil_mode",
                              "count_include_pad",
                              "noop_with_empty_axes",
                              "select_last_index",
                              "exclusive",
                              "reverse",
                              "upper",
                              "largest",
                              "align_corners",
                              "exclude_outside"};
  std::vector<std::pair<Node*, std::string>> found;
  for (Node& node : edit.graph.nodes) {
    for (const auto& [name, fallback] : find_schema(node.op, edit.graph.opset)->attributes) {
      if (contains(switches, name)) found.emplace_back(&node, name);
    }
  }
  if (found.empty()) throw Misfit("no switch");
  const auto& [node, name] = edit.random.pick(found);
  const Attribute fallback =
      find_schema(node->op, edit.graph.opset)->attributes.at(name).value_or(std::int64_t{0});
  auto& value = std::get<std::int64_t>(node->attributes.emplace(name, fallback).first->second);
  value = value == 0 ? 1 : 0;
}

void redraw_node(Edit& edit) {
  const auto [operand, position] = edit.some_operand();
  const Node old = edit.graph.nodes[position];
  Node fresh = draw_donor(edit, operand, edit.random.chance(0.6) ? find_operator(old.op) : nullptr);
  if (fresh.outputs.size() < old.outputs.size()) throw Misfit("too few results");
  std::ranges::copy(old.outputs, fresh.outputs.begin());
  edit.graph.nodes[position] = std::move(fresh);
}

void change_constant(Edit& edit) {
  Random& random = edit.random;
  Tensor& value = edit.some_leaf().second;
  if (value.size() == 0) throw Misfit("empty");
  if (!is_size_list(value) &&
      (value.size() > 1 ? random.chance(0.6) : is_float(value.type) && random.chance(0.2))) {
    value = edit.recipe.leaves.values(value.type, value.shape(), Domain::any);
    return;
  }
  const at::Tensor data = value.as_real().flatten().clone();
  double& number = data.data_ptr<double>()[random.bits() % value.size()];
  if (is_float(value.type)) {
    number = random.one_of({0.0, 1.0, -number, 2 * number, number / 2, number + 1, number * (1 + 0x1p-6),
                            number * (1 + 0x1p-12)});
  } else {
    if (any_set(data.abs() > 0x1p30)) throw Misfit("too large to count with");
    number = random.one_of({0.0, 1.0, -1.0, number + 1, number - 1, -number});
    if (number < 0 && edit.graph.opset < first_modern_opset) throw Misfit("negative");
  }
  value = make_tensor(value.type, data.reshape(value.data.sizes()));
}

/// A leaf that its consumers take as data, and may therefore take in another shape.
Tensor& some_data_leaf(Edit& edit) {
  auto& [name, value] = edit.some_leaf();
  for (const Node& node : edit.graph.nodes) {
    // Of the scalars that an operator takes, only those of one that broadcasts may have a shape.
    const auto use = std::ranges::find(node.inputs, name);
    if (use == node.inputs.end() || use == node.inputs.begin()) continue;
    const Schema& schema = *find_schema(node.op, edit.graph.opset);
    const Formal& formal = schema.input(use - node.inputs.begin());
    const bool is_like_first = formal.type_parameter == schema.input(0).type_parameter ||
                               formal.type_parameter == schema.output(0).type_parameter;
    const bool is_data =
        (is_like_first && !mentions(node.op, "uantizeLinear") && !node.op.starts_with("QLinear") &&
         (!formal.optional || value.rank() > 0 || node.op == "Gemm")) ||
        node.op == "Pow" || node.op == "Gather";
    if (!is_data) throw Misfit("a parameter");
  }
  return value;
}

void change_rank(Edit& edit) {
  Tensor& value = some_data_leaf(edit);
  if (value.rank() > 0 && edit.random.chance(0.35)) {
    if (value.data.size(0) == 0) throw Misfit("empty");
    value.data = value.data[0].contiguous();
    return;
  }
  for (int added = edit.random.one_of({1, 1, 2, 3}); added > 0 && value.rank() < 6; --added)
    value.data = value.data.unsqueeze(edit.random.chance(0.75) ? 0 : -1);
}

/// Makes an axis broadcast, or makes other operands broadcast along it.
void broadcast_operand(Edit& edit) {
  Tensor& value = some_data_leaf(edit);
  Shape shape = value.shape();
  const Shape partner = edit.values.at(edit.some_operand().first).shape();
  if (edit.random.chance(0.3)) {
    shape = partner;
  } else if (shape.empty() || edit.random.chance(0.35)) {
    shape.insert(shape.begin(), std::max<std::int64_t>(std::ssize(partner) - std::ssize(shape), 0), 1);
    shape.insert(shape.begin(), edit.random.between(1, 3));
  } else {
    std::int64_t& size = shape[edit.random.bits() % shape.size()];
    size = size != 1 ? 1 : (partner.empty() ? 2 : edit.random.pick(partner));
  }
  if (value.size() == 0 || shape.size() > 6) throw Misfit("empty, or too many axes");
  const at::Tensor repeated = at::arange(checked_size(shape, max_start_elements)) % value.size();
  value.data = value.data.flatten().index_select(0, repeated).reshape(shape);
}

void change_size(Edit& edit) {
  const Shape shape = edit.some_leaf().second.shape();
  if (shape.empty()) throw Misfit("a scalar");
  const std::int64_t from = edit.random.pick(shape);
  const std::int64_t to = edit.random.chance(0.15) ? 0 : edit.recipe.leaves.size();
  for (auto& [name, value] : edit.graph.leaves) {
    Shape grown = value.shape();
    std::ranges::replace(grown, from, to);
    checked_size(grown, max_start_elements);
    value = is_size_list(value) ? Tensor{value.type, at::where(value.data == from, to, value.data)}
                                : resized(value, from, to);
  }
}

void change_type(Edit& edit) {
  const Type from = edit.some_leaf().second.type;
  const bool stays_float = is_float(from) && edit.random.chance(0.7);
  const Type to =
      all_types[edit.random.between(is_float(from) ? 0 : 4, stays_float ? 3 : std::ssize(all_types) - 1)];
  if (to == from) throw Misfit("the same type");
  retype(edit.graph, from, to, /*casts_too=*/true);
}

void expose_value(Edit& edit) {
  const std::string& name = edit.random.pick(edit.graph.nodes[edit.some_node()].outputs);
  if (name.empty() || contains(edit.graph.outputs, name)) throw Misfit("no inner value");
  edit.graph.outputs.push_back(name);
}

void add_consumer(Edit& edit) {
  const Node node = draw_donor(edit, edit.some_operand().first, nullptr);
  edit.graph.nodes.push_back(node);
  std::ranges::remove_copy(node.outputs, std::back_inserter(edit.graph.outputs), "");
}

/// Adds a twin, which an optimiser may merge with the node or must tell from it.
void repeat_node(Edit& edit) {
  Node twin = edit.graph.nodes[edit.some_node()];
  if (twin.has_body()) throw Misfit("a body");
  for (std::string& name : twin.outputs) {
    if (!name.empty()) edit.graph.outputs.push_back(name = edit.new_name());
  }
  edit.graph.nodes.push_back(std::move(twin));
}

void insert_node(Edit& edit) {
  const auto [operand, position] = edit.some_operand();
  const Node node = draw_donor(edit, operand, nullptr);
  rewire(edit, position, operand, node.outputs.front());
  edit.graph.nodes.insert(edit.graph.nodes.begin() + static_cast<std::ptrdiff_t>(position), node);
}

void insert_no_op(Edit& edit) {
  auto [operand, position] = edit.some_operand();
  const Tensor& value = edit.values.at(operand);
  const auto number = [&](double given) {
    return edit.constant(
        make_tensor(value.type, at::full(Shape(edit.random.between(0, 1) * value.rank(), 1), given)));
  };
  const std::string op = edit.random.one_of({"Identity", "Identity", "Dropout", "Cast", "Add", "Sub", "Mul",
                                             "Div", "Reshape", "Expand", "Transpose", "Slice", "Concat"});
  Node node{op, {operand}};
  if (op == "Cast") node.attributes["to"] = onnx_code(value.type);
  if (op == "Add" || op == "Sub") node.inputs.push_back(number(0));
  if (op == "Mul" || op == "Div") node.inputs.push_back(number(1));
  if (op == "Reshape" || op == "Expand") node.attributes["shape"] = value.shape();
  if (op == "Transpose" && value.rank() > 0) node.attributes["perm"] = all_axes(value.rank());
  if (op == "Slice") node.attributes = {{"starts", Shape{0}}, {"ends", Shape{INT64_MAX}}};
  if (op == "Concat") node.attributes["axis"] = 0;
  const std::string result = edit.insert(position, std::move(node), value.type);
  rewire(edit, position, operand, result);
}

/// Turns a constant into an input, or the reverse.
void change_binding(Edit& edit) {
  const std::string& name = edit.some_leaf().first;
  if (std::erase(edit.graph.inputs, name) == 0) edit.graph.inputs.push_back(name);
}

/// Has a list of sizes computed from the shape of the data beside it.
void compute_sizes(Edit& edit) {
  std::size_t position = edit.some_node();
  const Names inputs = edit.graph.nodes[position].inputs;
  if (inputs.size() < 2 || inputs[0].empty() || !edit.graph.leaves.contains(inputs.back()) ||
      !is_size_list(edit.values.at(inputs.back())))
    throw Misfit("no list of sizes");
  const Shape shape = edit.values.at(inputs[0]).shape();
  const auto add = [&](Node node) { return edit.insert(position, std::move(node), Type::int64); };
  const std::string sizes = add({"Shape", {inputs[0]}});
  Names entries;
  for (const std::int64_t size : edit.values.at(inputs.back()).integers()) {
    const std::int64_t axis = std::ranges::find(shape, size) - shape.begin();
    if (axis == std::ssize(shape) || edit.random.chance(0.2)) {
      entries.push_back(edit.constant({Type::int64, integer_list(Shape{size})}));
    } else {
      entries.push_back(add({"Gather", {sizes, edit.constant({Type::int64, integer_list(Shape{axis})})}}));
    }
  }
  if (entries.empty()) throw Misfit("an empty list");
  const std::string list = add({"Concat", entries, {}, {{"axis", 0}}});
  edit.graph.nodes[position].inputs.back() = list;
}

void change_opset(Edit& edit) {
  Graph& graph = edit.graph;
  const int newest = edit.recipe.repertoire.support.max_opset;
  graph.opset =
      static_cast<int>(edit.random.between(std::min({graph.opset, first_modern_opset, newest}), newest));
  for (Node& node : graph.nodes) {
    const Schema* schema = find_schema(node.op, graph.opset);
    if (schema == nullptr) throw Misfit("the opset lacks this form of {}", node.op);
    if (!node.inputs.empty() && !node.inputs[0].empty())
      respell(node, *schema, edit.values.at(node.inputs[0]).type,
              [&](const Tensor& value) { return edit.constant(value); });
  }
}

void quantize_some_node(Edit& edit) { quantize_node(edit, edit.some_node()); }

}  // namespace

std::span<const Mutator> all_mutators() {
  static constexpr std::array<Mutator, 18> mutators{{
      {"swap operands", swap_operands, 1},
      {"change an attribute", change_attribute, 2},
      {"flip a switch", flip_switch, 1.5},
      {"redraw a node", redraw_node, 2},
      {"change a constant", change_constant, 2},
      {"change a rank", change_rank, 1.5},
      {"broadcast an operand", broadcast_operand, 2},
      {"change a size", change_size, 1.5},
      {"change a type", change_type, 1.5},
      {"expose an inner value", expose_value, 0.7},
      {"add a consumer", add_consumer, 0.7},
      {"repeat a node", repeat_node, 0.4},
      {"insert a node", insert_node, 1},
      {"insert a no-op", insert_no_op, 1},
      {"change a binding", change_binding, 1},
      {"compute sizes", compute_sizes, 0.7},
      {"change the opset", change_opset, 0.7},
      {"quantise a node", quantize_some_node, 0.5},
  }};
  return mutators;
}

}  // namespace jostle
