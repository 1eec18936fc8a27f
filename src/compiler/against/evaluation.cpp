#include "compiler/against/evaluation.hpp"

#include "base/random.hpp"
#include "interp/interpreter.hpp"

namespace jostle::against {
namespace {

/// They only move or rank values, and so give the same whether integers are dequantised before or after them.
constexpr std::array code_movers{
    "ArgMax",       "ArgMin",         "Clip",      "Concat",   "DepthToSpace", "Expand",    "Flatten",
    "Gather",       "GatherElements", "GatherND",  "Identity", "Max",          "MaxPool",   "Min",
    "Pad",          "ReduceMax",      "ReduceMin", "Relu",     "Reshape",      "Resize",    "Slice",
    "SpaceToDepth", "Split",          "Squeeze",   "Tile",     "TopK",         "Transpose", "Unsqueeze",
    "Where"};

at::Tensor spread_parameter(const Node& node, const at::Tensor& given, at::IntArrayRef shape) {
  if (given.numel() == 1) return given.reshape({});
  const auto rank = std::ssize(shape);
  const std::int64_t axis = front_axis(node.integer_or("axis", 1), rank);
  at::Tensor spread = given;
  if (const std::int64_t block = node.integer_or("block_size", 0); block > 0) {
    require(given.dim() == rank && given.size(axis) == (shape[axis] + block - 1) / block,
            "a scale must have one entry for each block");
    spread = given.index_select(axis, at::arange(shape[axis]).div(block, "floor"));
  } else if (given.dim() == 1) {
    spread = along_axis(given, axis, rank);
  }
  require(broadcasts_into(spread.sizes(), shape), "a scale must have one entry for each slice");
  return spread;
}

void widen_node(Node& node) {
  const auto widen_type = [](Type& type) { type = is_half(type) ? Type::float32 : type; };
  for (auto& [name, attribute] : node.attributes) {
    if (auto* value = std::get_if<Tensor>(&attribute)) widen_type(value->type);
    auto* code = std::get_if<std::int64_t>(&attribute);
    const bool is_type = name == "to" || name.ends_with("type") || name.ends_with("precision");
    if (code != nullptr && is_type &&
        (*code == onnx_code(Type::float16) || *code == onnx_code(Type::bfloat16)))
      *code = onnx_code(Type::float32);
  }
  edit_bodies(node, [&](Subgraph& body) {
    for (Port& port : body.inputs) widen_type(port.type);
    for (Port& port : body.outputs) widen_type(port.type);
    std::ranges::for_each(body.nodes, widen_node);
  });
}

Values dequantized_result(const Node& node, const Reader& read) {
  const Tensor codes = read(node.inputs.at(0));
  const Grid grid(node, read, codes.data.sizes());
  const std::int64_t asked = node.integer_or("output_dtype", 0);
  const Type type = asked != 0 ? type_from_onnx(asked) : read(node.inputs.at(1)).type;
  return {{node.outputs.at(0), make_tensor(type, (codes.as_real() - grid.zero) * grid.scale)}};
}

/// For a node that moves integers which have fractions.
Values moved_codes(const Node& node, int opset, const Reader& read, Type type) {
  Values results = evaluate(node, opset, [&](const std::string& name) {
    const Tensor value = read(name);
    return value.type == type ? Tensor{Type::float64, value.as_real()} : value;
  });
  for (auto& [name, value] : results) value.type = value.type == Type::float64 ? type : value.type;
  return results;
}

/// Some of ONNX's function bodies hold float32 constants, and so refuse the 16-bit floats that runtimes take.
Values evaluate_leniently(const Node& node, int opset, const Reader& read) try {
  return evaluate(node, opset, read);
} catch (const Invalid&) {
  const Operator* op = find_operator(node.op);
  const Names uses = node.uses();
  if ((op != nullptr && (op->evaluate || op->unroll)) || uses.empty() || !is_half(read(uses.front()).type))
    throw;
  Values results =
      evaluate_relaxed(node, opset, [&](const std::string& name) { return widened(read(name)); });
  for (auto& [name, value] : results) {
    if (value.type == Type::float32) value = make_tensor(read(uses.front()).type, value.data);
  }
  return results;
}

}  // namespace

Reader reader_of(const Values& values) {
  return [&values](const std::string& name) {
    const auto found = values.find(name);
    if (found == values.end()) throw Invalid("nothing computes '{}'", name);
    return found->second;
  };
}

Grid::Grid(const Node& node, const Reader& read, at::IntArrayRef shape)
    : scale(spread_parameter(node, read(node.inputs.at(1)).as_real(), shape)) {
  const bool has_zero = node.inputs.size() > 2 && !node.inputs[2].empty();
  const std::int64_t asked = node.integer_or("output_dtype", 0);
  type = dequantizes(node) ? read(node.inputs[0]).type
         : has_zero        ? read(node.inputs[2]).type
                           : (asked != 0 ? type_from_onnx(asked) : Type::uint8);
  zero =
      has_zero ? spread_parameter(node, read(node.inputs[2]).as_real(), shape) : at::zeros({}, at::kDouble);
  greatest_code = is_float(type) ? format_of(type).max : static_cast<double>(max_integer(type));
  least_code = is_float(type) ? -greatest_code : static_cast<double>(min_integer(type));
}

Limits usual_limits(const Grid& grid) { return grid.low() == 0 ? Limits{.low = 0} : Limits(); }

Tensor widened(Tensor value) {
  if (!is_half(value.type)) return value;
  if (value.is_sequence()) return make_sequence(Type::float32, map_to_vector(*value.items, widened));
  value.type = Type::float32;
  return value;
}

bool has_fractions(const Tensor& value) {
  return !value.is_sequence() && is_integer(value.type) && value.data.is_floating_point();
}

Tensor settled(const Tensor& value) {
  if (!has_fractions(value)) return value;
  const at::Tensor codes = value.data.nan_to_num().round().clamp(
      static_cast<double>(min_integer(value.type)), static_cast<double>(max_integer(value.type)));
  return {value.type, codes.to(at::kLong)};
}

Values evaluate(const Node& node, int opset, const Reader& read, Noise* noise) {
  if (dequantizes(node)) return dequantized_result(node, read);
  Interpreter run(opset);
  for (const std::string& name : node.uses()) run.bind(name, settled(read(name)));
  run.append(node);
  Names names = node.outputs;
  std::erase(names, "");
  const std::vector<Tensor> noisy = noise != nullptr ? run.rerun(names, *noise) : std::vector<Tensor>();
  Values results;
  for (std::size_t i = 0; i < names.size(); ++i)
    results[names[i]] = noise != nullptr ? noisy[i] : run.values().at(names[i]);
  return results;
}

Values evaluate_relaxed(const Node& node, int opset, const Reader& read, Noise* noise,
                        std::optional<Limits> limits) {
  Node wide = node;
  widen_node(wide);
  if (quantizes(node)) {
    const at::Tensor x = read(node.inputs.at(0)).as_real();
    const Grid grid(node, read, x.sizes());
    const auto [low, high] = limits.value_or(usual_limits(grid));
    return {{node.outputs.at(0), {grid.type, (x.clamp(low, high) / grid.scale + grid.zero).contiguous()}}};
  }
  if (node.op == "DynamicQuantizeLinear" && !contains(node.outputs, "")) {
    Values results = evaluate(wide, opset, read);
    const auto scale = results.at(node.outputs.at(1)).data.item<double>();
    if (scale > 0)
      results.at(node.outputs[0]).data =
          read(node.inputs[0]).data / scale + results.at(node.outputs.at(2)).data;
    // Zeros stay zeros on any scale, and a spelled product divides by it.
    if (scale == 0) results.at(node.outputs[1]) = make_scalar(Type::float32, 1);
    return results;
  }
  if (contains(code_movers, node.op)) {
    for (const std::string& name : node.uses()) {
      if (const Tensor value = read(name); has_fractions(value))
        return moved_codes(wide, opset, read, value.type);
    }
  }
  return evaluate(wide, opset, read, noise);
}

std::vector<Node> path_through(Node node, int opset, const Reader& read) {
  widen_node(node);
  Interpreter run(opset);
  for (const std::string& name : node.uses()) run.bind(name, settled(read(name)));
  run.append(node);
  return run.plain_nodes();
}

Values fill_gap(const Model& model, std::size_t place, const Reader& read, bool is_relaxed) {
  const Node& node = model.graph.nodes[model.gaps[place]];
  const auto asked = node.attributes.find("shape");
  const Shape* shape = asked != node.attributes.end() ? std::get_if<Shape>(&asked->second) : nullptr;
  const Names uses = node.uses();
  // Most such operators give something like their first operand.
  Tensor like = uses.empty() ? make_scalar(Type::float32, 0) : read(uses.front());
  if (node.op.starts_with("Random") && node.attributes.contains("dtype"))
    like.type = type_from_onnx(node.integer_or("dtype", 0));
  if (shape != nullptr) checked_size(*shape);
  Random random(0, place);
  Values results;
  for (const std::string& name : node.outputs) {
    const bool is_signed =
        is_float(like.type) && !node.op.starts_with("RandomUniform") && node.op != "Bernoulli";
    // Every float type holds these.
    const at::Tensor numbers = generate_elements<double>(shape != nullptr ? *shape : like.shape(), [&] {
      const double size = static_cast<double>(random.between(1, 63)) / 64;
      return is_signed ? random.one_of({-2, 2}) * size : size;
    });
    const Tensor value = make_tensor(like.type, numbers);
    if (!name.empty()) results[name] = is_relaxed ? widened(value) : value;
  }
  return results;
}

void RunBudget::take(const Values& results) {
  for (const auto& [name, value] : results) {
    for (const Tensor& part : value.parts()) elements_ += part.size();
  }
  if (elements_ > most_run_elements)
    throw TooLarge("it computes over {} million elements; give smaller inputs with --shape or --input",
                   most_run_elements / 1'000'000);
}

Values run_relaxed(const Model& model, Values values) {
  const Reader read = reader_of(values);
  RunBudget budget;
  std::size_t gaps = 0;
  for (std::size_t i = 0; i < model.graph.nodes.size(); ++i) {
    const Node& node = model.graph.nodes[i];
    if (model.is_constant(node)) continue;
    Values results = contains(model.gaps, i) ? fill_gap(model, gaps++, read, /*is_relaxed=*/true)
                                             : evaluate_relaxed(node, model.graph.opset, read);
    budget.take(results);
    values.merge(results);
  }
  return values;
}

Values run_as_it_is(const Model& model, const Values& inputs,
                    const std::function<void(const Node&, const Values&)>& visit) {
  Values values = model.constants;
  for (const std::string& name : model.graph.inputs) {
    const Tensor& given = inputs.at(name);
    const Type type = model.graph.leaves.at(name).type;
    const auto retyped = [&](const Tensor& part) { return make_tensor(type, part.data); };
    values[name] = given.type == type    ? given
                   : given.is_sequence() ? make_sequence(type, map_to_vector(*given.items, retyped))
                                         : retyped(given);
  }
  const Reader read = reader_of(values);
  std::size_t gaps = 0;
  for (std::size_t i = 0; i < model.graph.nodes.size(); ++i) {
    const Node& node = model.graph.nodes[i];
    if (model.is_constant(node)) continue;
    Values results = contains(model.gaps, i) ? fill_gap(model, gaps++, read, /*is_relaxed=*/false)
                                             : evaluate_leniently(node, model.graph.opset, read);
    if (visit) visit(node, results);
    values.merge(results);
    for (const std::string& name : node.uses()) {
      if (model.consumers(name).back() == &node && !contains(model.graph.outputs, name)) values.erase(name);
    }
  }
  Values outputs;
  for (const std::string& name : model.graph.outputs) outputs[name] = read(name);
  return outputs;
}

}  // namespace jostle::against
