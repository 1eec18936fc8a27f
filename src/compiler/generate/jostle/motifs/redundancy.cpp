// Nodes that do nothing or repeat others, which simplifiers remove, and nodes that only seem to.
#include "compiler/generate/jostle/motifs.hpp"

namespace jostle {
namespace {

/// A simplifier treats a node at the edge of the graph otherwise than one inside it.
std::string after_a_node(Sketch& s, const Shape& shape) {
  const std::string x = s.input(shape);
  return s.random.chance(0.6) ? s.draw(x, {"Abs", "Neg", "Relu", "Identity", "Not"}) : x;
}

/// Of a shape that broadcasts with `shape`, and sometimes enlarges it.
Shape partner_of(Sketch& s, Shape shape) {
  if (s.random.chance(0.35)) return {};
  shape.erase(shape.begin(), shape.begin() + s.random.between(0, std::ssize(shape)));
  for (std::int64_t& size : shape) size = s.random.chance(0.5) ? 1 : (size == 1 ? s.size(3) : size);
  if (s.random.chance(0.2)) shape.insert(shape.begin(), 1);
  return shape;
}

void unit_operand(Sketch& s) {
  const std::string op =
      s.random.one_of({"Add", "Add", "Sub", "Mul", "Mul", "Div", "Pow", "And", "Or", "Xor"});
  if (op == "And" || op == "Or" || op == "Xor") s.type = Type::boolean;
  const std::string x = after_a_node(s, s.any_shape(0, 3));
  double unit = op == "Add" || op == "Sub" || op == "Or" || op == "Xor" ? 0 : 1;
  if (s.random.chance(0.1)) unit = 1 - unit;
  // A rule may compare with a tolerance, or in a narrower type.
  if (is_float(s.type) && s.random.chance(0.25))
    unit += s.random.one_of({-1.0, 1.0}) * std::pow(10, -s.random.between(1, unit == 0 ? 12 : 6));
  const Shape shape = partner_of(s, s.shape(x));
  s.commute(op, x, s.constant(make_tensor(s.type, at::full(shape, unit, at::kDouble))));
}

std::string whole_slice(Sketch& s, const std::string& x) {
  const std::int64_t axis = s.random.between(0, s.value(x).rank() - 1);
  const std::int64_t size = s.shape(x)[axis];
  Attributes attributes{{"starts", Shape{s.random.one_of<std::int64_t>({0, 0, 0, -size, 1})}},
                        {"ends", Shape{s.random.one_of<std::int64_t>({size, size, INT64_MAX, size - 1, -1})}},
                        {"axes", Shape{axis}}};
  if (s.opset() >= 10) attributes["steps"] = Shape{s.random.one_of({1, 1, 1, 2})};
  if (s.opset() >= 10 && s.random.chance(0.1))
    attributes = {
        {"starts", Shape{-1}}, {"ends", Shape{INT64_MIN}}, {"axes", Shape{axis}}, {"steps", Shape{-1}}};
  return s.add("Slice", {x}, attributes);
}

/// Writes over every row, perhaps in another order or with a reduction.
std::string whole_scatter(Sketch& s, const std::string& x) {
  const Shape shape = s.shape(x);
  const Shape rows = s.random.chance(0.8) ? all_axes(shape[0]) : s.random.permutation(shape[0]);
  std::string indices = s.constant({Type::int64, integer_list(rows).unsqueeze(1)});
  if (s.random.chance(0.4)) {
    const std::string count = s.add("Gather", {s.add("Shape", {x}), s.index(0)}, {{"axis", 0}});
    indices = s.unsqueeze(s.add("Range", {s.index(0), count, s.index(1)}), -1);
  }
  Attributes attributes;
  if (s.opset() >= 16 && s.random.chance(0.6))
    attributes["reduction"] = s.random.one_of({"none", "add", "mul"});
  return s.add("ScatterND", {x, indices, s.input(shape)}, attributes);
}

void idle_node(Sketch& s) {
  const std::string x = after_a_node(s, s.any_shape(1, 4));
  const Shape shape = s.shape(x);
  const std::int64_t rank = std::ssize(shape);
  const std::int64_t axis = s.random.between(s.opset() < 11 ? 0 : -rank, rank - 1);
  const std::vector<std::function<std::string()>> forms{
      [&] { return s.add("Identity", {x}); },
      [&] { return s.draw(x, {"Dropout"}); },
      [&] { return s.cast(x, s.type); },
      [&] { return s.add("CastLike", {x, s.weight({})}); },
      [&] { return s.transpose(x, all_axes(rank)); },
      [&] { return s.add("Reshape", {x, s.list(shape)}); },
      [&] { return s.add("Reshape", {x, s.add("Shape", {s.random.chance(0.5) ? x : s.input(shape)})}); },
      [&] { return s.add("Expand", {x, s.list(partner_of(s, shape))}); },
      [&] { return s.add("Tile", {x, s.list(Shape(rank, 1))}); },
      [&] { return s.add("Flatten", {x}, {{"axis", s.random.between(0, std::min<std::int64_t>(rank, 2))}}); },
      [&] { return s.concat({x}, axis); },
      [&] { return s.add("Split", {x}, {{"axis", axis}, {"split", Shape{shape[(axis + rank) % rank]}}}); },
      [&] { return s.add(s.random.one_of({"Sum", "Max", "Min", "Mean"}), {x}); },
      [&] { return whole_slice(s, x); },
      [&] { return whole_slice(s, x); },
      [&] { return whole_scatter(s, x); },
      [&] {
        // Pads that add up to nothing still move the elements.
        Shape pads(2 * rank);
        if (s.random.chance(0.4)) pads[rank - 1] = -(pads.back() = s.random.one_of({-1, 1}));
        return s.add("Pad", {x}, {{"pads", pads}});
      },
      [&] {
        Shape empty = shape;
        empty[(axis + rank) % rank] = 0;
        return s.concat({x, s.random.chance(0.5) ? s.weight(empty) : s.input(empty)}, axis);
      },
      [&] {
        const std::string roi = s.opset() < 13 ? s.constant({Type::float32, real_list({})}) : "";
        std::vector<double> scales(rank, 1);
        if (s.random.chance(0.4)) scales.back() = 1 + 0.5 / static_cast<double>(shape.back());
        return s.add("Resize", {x, roi, s.constant(make_tensor(Type::float32, real_list(scales)))},
                     {{"mode", s.random.one_of({"nearest", "linear"})}});
      },
  };
  const std::string y = s.random.pick(forms)();
  if (s.random.chance(0.5)) s.draw(y);
}

/// Weights that are equal in their bytes or their numbers, but perhaps not in type, shape or the sign of
/// zero.
void twin_weights(Sketch& s) {
  const Shape shape = s.any_shape(0, 2);
  Tensor weights = s.value(s.weight(shape));
  if (s.random.chance(0.3)) weights.data = at::zeros_like(weights.data);
  for (int twin = 0; twin < 2; ++twin) {
    s.type = weights.type;
    s.add(s.random.one_of({"Add", "Mul", "Div", "Equal"}),
          {s.input(weights.shape(), Domain::nonzero), s.constant(weights)});
    const std::int64_t change = s.random.between(0, 5);
    if (change == 0) weights.data = weights.data.flatten();
    if (change == 1) weights.data = weights.data.unsqueeze(-1);
    if (change == 2) weights = make_tensor(s.random.pick(all_types), weights.data);
    if (change == 3) weights = make_tensor(weights.type, -weights.as_real());
    if (change == 4) weights = make_tensor(weights.type, weights.as_real() * (1 + 1e-5));
  }
}

/// Two nodes of one operator on one value, which differ in no more than their attributes and constants.
void twin_nodes(Sketch& s) {
  const std::string x = s.input(s.any_shape(1, 4));
  const std::string first = s.draw(x);
  const Node node = s.last_node();
  const std::string second = s.random.chance(0.5) ? s.draw(x, {node.op})
                                                  : s.add_many(node.op, node.inputs, node.attributes,
                                                               s.random.between(1, std::ssize(node.outputs)))
                                                        .front();
  if (s.random.chance(0.5)) s.draw(first);
  if (s.random.chance(0.5)) s.draw(second);
}

void constant_choice(Sketch& s) {
  const Shape shape = s.any_shape(0, 3);
  const std::string x = after_a_node(s, shape);
  const std::string other = s.input(partner_of(s, shape));
  const at::Tensor flags = at::full(partner_of(s, shape), s.random.chance(0.5), at::kBool);
  s.add("Where", {s.constant({Type::boolean, flags}), x, other});
}

}  // namespace

std::vector<Motif> redundancy_motifs() {
  return {
      for_rewriters("unit operand", unit_operand, 5),       for_rewriters("idle node", idle_node, 12),
      for_rewriters("twin weights", twin_weights, 2),       for_rewriters("twin nodes", twin_nodes, 4),
      for_rewriters("constant choice", constant_choice, 1),
  };
}

}  // namespace jostle
