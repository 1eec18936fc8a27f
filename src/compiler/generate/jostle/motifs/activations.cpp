// Activations as they are spelled out, and algebraic identities.
#include <numbers>

#include "compiler/generate/jostle/motifs.hpp"

namespace jostle {
namespace {

/// x (1 + gate) / 2, with the factors in any order.
std::string half_gated(Sketch& s, const std::string& x, const std::string& gate) {
  const std::string opened = s.commute("Add", gate, s.scalar(1));
  if (s.random.chance(0.5)) return s.commute("Mul", s.commute("Mul", x, s.scalar(0.5)), opened);
  return s.commute("Mul", s.commute("Mul", x, opened), s.scalar(0.5));
}

std::string tanh_gelu(Sketch& s, const std::string& x) {
  constexpr double cubic = 0.044715;
  const double slope = std::sqrt(2 / std::numbers::pi);
  std::string inner;
  if (s.random.chance(0.5)) {
    const std::string cube = s.add("Pow", {x, s.scalar(3)});
    inner = s.commute("Mul", s.commute("Add", x, s.commute("Mul", cube, s.scalar(cubic))), s.scalar(slope));
  } else {
    const std::string factor =
        s.commute("Add", s.commute("Mul", s.commute("Mul", x, s.scalar(cubic)), x), s.scalar(1));
    inner = s.commute("Mul", factor, s.commute("Mul", x, s.scalar(slope)));
  }
  return half_gated(s, x, s.add("Tanh", {inner}));
}

void gelu(Sketch& s) {
  std::string x = s.input(s.any_shape(1, 4));
  if (s.random.chance(0.5)) x = s.commute("Add", x, s.weight({s.shape(x).back()}));
  write_gelu(s, x);
}

void gated_unit(Sketch& s) {
  const std::string x = s.input(s.any_shape(1, 4));
  const std::string scaled =
      s.random.chance(0.6) ? s.commute("Mul", x, s.scalar(s.random.one_of({1.702, 1.0, -2.0}))) : x;
  s.commute("Mul", x, s.add(s.random.one_of({"Sigmoid", "Sigmoid", "HardSigmoid"}), {scaled}));
}

void reciprocal_product(Sketch& s) {
  const Shape shape = s.any_shape(0, 4);
  const std::string inverse = s.add("Div", {s.scalar(1), s.input(shape, Domain::nonzero)});
  s.commute("Mul", inverse, s.input(shape));
}

void negated_choice(Sketch& s) {
  const Shape shape = s.any_shape(0, 4);
  const std::string x = s.input(shape);
  const std::string unless = s.add("Not", {s.add("Less", {x, s.weight({})})});
  for (int count = s.random.one_of({1, 1, 2}); count > 0; --count)
    s.add("Where", {unless, x, s.weight(shape)});
}

void clamps(Sketch& s) {
  std::string x = s.input(s.any_shape(0, 4));
  for (int count = s.random.one_of({2, 2, 3}); count > 0; --count)
    x = s.draw(x, {"Relu", "Relu", "Clip", "Clip", "Min", "Max"});
}

/// Quantisation saturates, so a clamp before it may be redundant. So may a second rounding.
void requantization(Sketch& s) {
  const auto grid = [&, type = s.random.one_of({Type::uint8, Type::int8})] {
    const std::int64_t zero = s.random.one_of({0, 0, -128, 3, 100});
    return Names{s.scalar(s.random.one_of({0.011, 0.0235, 0.047, 0.13})),
                 s.constant(make_scalar(type, zero))};
  };
  std::string x = s.input(s.any_shape(1, 4));
  Names parameters = grid();
  for (int pairs = s.random.one_of({1, 2, 2}); pairs > 0; --pairs) {
    if (s.random.chance(0.5))
      x = s.draw(x, {"Relu", "Clip", "Clip", "Reshape", "Transpose", "MaxPool", "Slice", "Unsqueeze"});
    x = s.add("DequantizeLinear",
              {s.add("QuantizeLinear", {x, parameters[0], parameters[1]}), parameters[0], parameters[1]});
    if (s.random.chance(0.6)) parameters = grid();
  }
}

/// Any one node, to be quantised. Those that quantisation tools handle come up most.
void lone_node(Sketch& s) {
  static const Names usual{"Add",       "Mul",       "AveragePool",  "GlobalAveragePool",
                           "MaxPool",   "LeakyRelu", "Sigmoid",      "Softmax",
                           "Concat",    "Split",     "Where",        "Resize",
                           "Gather",    "Reshape",   "Transpose",    "Squeeze",
                           "Slice",     "Tile",      "Expand",       "ReduceMax",
                           "ReduceMin", "Abs",       "DepthToSpace", "ConvTranspose"};
  s.draw(s.input(s.random.chance(0.6) ? s.any_shape(4, 4) : s.any_shape(1, 5)),
         s.random.chance(0.85) ? usual : Names());
}

}  // namespace

std::string write_gelu(Sketch& sketch, const std::string& x) {
  if (sketch.random.chance(0.4)) return tanh_gelu(sketch, x);
  if (sketch.opset() >= 20 && sketch.random.chance(0.2)) return sketch.draw(x, {"Gelu"});
  return half_gated(sketch, x,
                    sketch.add("Erf", {sketch.add("Div", {x, sketch.scalar(std::numbers::sqrt2)})}));
}

std::vector<Motif> activation_motifs() {
  return {
      {"GELU", gelu, 2},
      {"gated unit", gated_unit, 0.5},
      {"product with a reciprocal", reciprocal_product, 0.5, true},
      {"negated choice", negated_choice, 0.3, true},
      {"clamps", clamps, 0.5, true, 0.2},
      {"requantisation", requantization, 1.5},
      {"quantised node", lone_node, 5, false, 1},
  };
}

}  // namespace jostle
