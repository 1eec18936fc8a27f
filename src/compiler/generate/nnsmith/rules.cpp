#include "compiler/generate/nnsmith/rules.hpp"

namespace jostle {
namespace {

using Operands = Rule::Operands;
using enum Unknown::Range;

std::int64_t draw_axis(Specifier& s, std::int64_t rank) {
  const std::int64_t axis = s.random.between(0, rank - 1);
  s.node.attributes["axis"] = axis;
  return axis;
}

Sizes broadcast(Specifier& s, Sizes a, Sizes b) {
  if (a.size() < b.size()) std::swap(a, b);
  for (std::size_t back = 1; back <= b.size(); ++back) {
    z3::expr& size = a[a.size() - back];
    const z3::expr& other = b[b.size() - back];
    s.require(size == other || size == 1 || other == 1);
    size = z3::max(size, other);
  }
  return a;
}

SymbolicType unchanged(Specifier& /*s*/, const Operands& x) { return x[0]; }
SymbolicType elementwise(Specifier& s, const Operands& x) {
  return {x[0].type, broadcast(s, x[0].shape, x[1].shape)};
}
SymbolicType comparison(Specifier& s, const Operands& x) {
  return {Type::boolean, broadcast(s, x[0].shape, x[1].shape)};
}

SymbolicType where(Specifier& s, const Operands& x) {
  return {x[1].type, broadcast(s, x[0].shape, broadcast(s, x[1].shape, x[2].shape))};
}

SymbolicType cast(Specifier& s, const Operands& x) {
  const Type to = s.random.one_of({Type::float32, Type::float64, Type::int32, Type::int64, Type::boolean});
  s.node.attributes["to"] = onnx_code(to);
  return {to, x[0].shape};
}

SymbolicType clip(Specifier& s, const Operands& x) {
  s.node.attributes = {{"min", -1.5}, {"max", 1.5}};
  return x[0];
}

SymbolicType prelu(Specifier& s, const Operands& x) {
  s.node.weights = {{{}, Domain::unit}};
  return x[0];
}

SymbolicType softmax(Specifier& s, const Operands& x) {
  draw_axis(s, x[0].rank());
  return x[0];
}

SymbolicType reduction(Specifier& s, const Operands& x) {
  const bool finds = s.node.op.starts_with("Arg");
  const std::int64_t axis = draw_axis(s, x[0].rank());
  if (!finds) s.node.attributes = {{"axes", Shape{axis}}};
  s.node.attributes["keepdims"] = 0;
  SymbolicType y{finds ? Type::int64 : x[0].type, x[0].shape};
  y.shape.erase(y.shape.begin() + axis);
  return y;
}

SymbolicType mat_mul(Specifier& s, const Operands& x) {
  const auto batch = [](const SymbolicType& matrix) {
    return Sizes(matrix.shape.begin(), matrix.shape.end() - std::min<std::int64_t>(matrix.rank(), 2));
  };
  s.require(x[0].shape.back() == x[1].shape[std::max<std::int64_t>(x[1].rank() - 2, 0)]);
  SymbolicType y{x[0].type, broadcast(s, batch(x[0]), batch(x[1]))};
  if (x[0].rank() > 1) y.shape.push_back(x[0].shape.end()[-2]);
  if (x[1].rank() > 1) y.shape.push_back(x[1].shape.back());
  return y;
}

SymbolicType linear(Specifier& s, const Operands& x) {
  const z3::expr features = s.unknown();
  s.node.attributes["transB"] = 1;
  s.node.weights = {{{features, x[0].shape[1]}, Domain::unit}, {{features}, Domain::unit}};
  return {x[0].type, {x[0].shape[0], features}};
}

SymbolicType windowed(Specifier& s, const Operands& x) {
  const bool pools = s.node.op != "Conv";
  const Sizes kernel = s.unknowns(x[0].rank() - 2);
  const z3::expr stride = s.unknown();
  const z3::expr pad = s.unknown(natural);
  SymbolicType y = x[0];
  for (std::size_t i = 0; i < kernel.size(); ++i) {
    const z3::expr room = x[0].shape[i + 2] + 2 * pad - kernel[i];
    s.require(room >= 0 && (pools ? 2 * pad <= kernel[i] : pad <= kernel[i]));
    y.shape[i + 2] = room / stride + 1;
  }
  s.node.lists = {{"kernel_shape", kernel},
                  {"strides", Sizes(kernel.size(), stride)},
                  {"pads", Sizes(2 * kernel.size(), pad)}};
  if (pools) return y;
  y.shape[1] = s.unknown();
  Sizes weights{y.shape[1], x[0].shape[1]};
  weights.insert(weights.end(), kernel.begin(), kernel.end());
  s.node.weights = {{weights, Domain::unit}, {{y.shape[1]}, Domain::unit}};
  return y;
}

SymbolicType batch_normalization(Specifier& s, const Operands& x) {
  for (const Domain domain : {Domain::unit, Domain::unit, Domain::unit, Domain::positive})
    s.node.weights.push_back({{x[0].shape[1]}, domain});
  return x[0];
}

/// The axes of both shapes fall into groups whose products agree, which keeps the equations small.
SymbolicType reshape(Specifier& s, const Operands& x) {
  const Sizes shape = s.node.lists["shape"] = s.unknowns(s.random.between(1, max_symbolic_rank));
  std::span<const z3::expr> from = x[0].shape;
  std::span<const z3::expr> to = shape;
  for (std::int64_t groups = s.random.between(1, std::min(std::ssize(from), std::ssize(to))); groups > 0;
       --groups) {
    const auto take = [&](std::span<const z3::expr>& rest) {
      const std::int64_t count =
          groups == 1 ? std::ssize(rest) : s.random.between(1, std::ssize(rest) - groups + 1);
      return s.product(std::exchange(rest, rest.subspan(count)).first(count));
    };
    const z3::expr before = take(from);
    s.require(before == take(to));
  }
  return {x[0].type, shape};
}

SymbolicType flatten(Specifier& s, const Operands& x) {
  const std::int64_t axis = draw_axis(s, x[0].rank());
  return {x[0].type,
          {s.product(std::span(x[0].shape).first(axis)), s.product(std::span(x[0].shape).subspan(axis))}};
}

SymbolicType transpose(Specifier& s, const Operands& x) {
  const Shape pair = s.random.permutation(x[0].rank());
  Shape order = all_axes(x[0].rank());
  SymbolicType y = x[0];
  std::swap(order[pair[0]], order[pair[1]]);
  std::swap(y.shape[pair[0]], y.shape[pair[1]]);
  s.node.attributes["perm"] = order;
  return y;
}

SymbolicType squeeze(Specifier& s, const Operands& x) {
  const bool adds = s.node.op == "Unsqueeze";
  const std::int64_t axis = s.random.between(0, x[0].rank() - (adds ? 0 : 1));
  s.node.attributes["axes"] = Shape{axis};
  SymbolicType y = x[0];
  if (!adds) s.require(y.shape[axis] == 1);
  adds ? y.shape.insert(y.shape.begin() + axis, s.number(1)) : y.shape.erase(y.shape.begin() + axis);
  return y;
}

SymbolicType expand(Specifier& s, const Operands& x) {
  const std::int64_t from_back = s.random.between(1, 4);
  SymbolicType y = x[0];
  while (y.rank() < from_back) y.shape.insert(y.shape.begin(), s.number(1));
  const z3::expr size = s.unknown();
  s.require(y.shape.end()[-from_back] == 1 || y.shape.end()[-from_back] == size);
  y.shape.end()[-from_back] = size;
  s.node.lists["shape"] = y.shape;
  return y;
}

SymbolicType slice(Specifier& s, const Operands& x) {
  const std::int64_t axis = s.random.between(0, x[0].rank() - 1);
  const z3::expr start = s.unknown(natural);
  const z3::expr end = s.unknown();
  const z3::expr step = s.unknown();
  s.require(start < end && end <= x[0].shape[axis] && step <= x[0].shape[axis]);
  s.node.lists = {{"starts", {start}}, {"ends", {end}}, {"axes", {s.number(axis)}}, {"steps", {step}}};
  SymbolicType y = x[0];
  y.shape[axis] = (end - start - 1) / step + 1;
  return y;
}

SymbolicType pad(Specifier& s, const Operands& x) {
  const std::int64_t rank = x[0].rank();
  const std::string mode = s.random.one_of({"constant", "constant", "reflect", "edge"});
  SymbolicType y = x[0];
  Sizes pads(2 * rank, s.number(0));
  for (std::int64_t axis = s.random.between(std::max<std::int64_t>(rank - 3, 0), rank - 1); axis < rank;
       ++axis) {
    for (const std::int64_t side : {axis, axis + rank}) {
      pads[side] = s.unknown(mode == "constant" ? any : natural);
      s.require(mode == "reflect" ? pads[side] < x[0].shape[axis] : x[0].shape[axis] + pads[side] > 0);
      y.shape[axis] = y.shape[axis] + pads[side];
    }
    s.require(y.shape[axis] > 0);
  }
  s.node.attributes["mode"] = mode;
  s.node.lists["pads"] = pads;
  return y;
}

SymbolicType concat(Specifier& s, const Operands& x) {
  const std::int64_t axis = draw_axis(s, x[0].rank());
  SymbolicType y = x[0];
  for (const SymbolicType& other : std::span(x).subspan(1)) {
    if (other.rank() != y.rank()) throw Misfit("the ranks differ");
    for (std::int64_t i = 0; i < y.rank(); ++i) {
      if (i != axis) s.require(other.shape[i] == y.shape[i]);
    }
    y.shape[axis] = y.shape[axis] + other.shape[axis];
  }
  return y;
}

SymbolicType interpolate(Specifier& s, const Operands& x) {
  SymbolicType y = x[0];
  for (std::int64_t axis = 2; axis < y.rank(); ++axis) y.shape[axis] = s.unknown();
  s.node.attributes["mode"] = y.rank() == 4 ? s.random.one_of({"nearest", "linear", "cubic"})
                                            : s.random.one_of({"nearest", "linear"});
  s.node.lists["sizes"] = y.shape;
  return y;
}

SymbolicType triangle(Specifier& s, const Operands& x) {
  s.node.attributes["upper"] = s.random.between(0, 1);
  return x[0];
}

std::vector<Rule> make_rules() {
  const std::vector<Type> floats{Type::float32, Type::float64};
  const std::vector<Type> numbers{Type::float32, Type::float64, Type::int32, Type::int64};
  const std::vector<Type> all{Type::float32, Type::float64, Type::int32, Type::int64, Type::boolean};
  const Rule::Ranks any_rank;
  std::vector<Rule> rules{
      {"Not", {any_rank}, {Type::boolean}, unchanged},
      {"Where", {any_rank, any_rank, any_rank}, numbers, where},
      {"Cast", {any_rank}, all, cast},
      {"Clip", {any_rank}, numbers, clip},
      {"PRelu", {any_rank}, floats, prelu},
      {"Softmax", {{1}}, floats, softmax},
      {"MatMul", {{1, 4}, {1, 4}}, numbers, mat_mul},
      {"Gemm", {{2, 2}}, floats, linear},
      {"Conv", {{3, 4}}, floats, windowed},
      {"MaxPool", {{4, 4}}, floats, windowed},
      {"AveragePool", {{4, 4}}, floats, windowed},
      {"BatchNormalization", {{4, 4}}, floats, batch_normalization},
      {"Reshape", {{1}}, all, reshape},
      {"Flatten", {{1}}, all, flatten},
      {"Transpose", {{2}}, all, transpose},
      {"Squeeze", {{1}}, all, squeeze},
      {"Unsqueeze", {{0, max_symbolic_rank - 1}}, all, squeeze},
      {"Expand", {any_rank}, all, expand},
      {"Slice", {{1}}, all, slice},
      {"Pad", {{1}}, floats, pad},
      {"Concat", {{1}, {1}}, all, concat},
      {"Concat", {{1}, {1}, {1}}, all, concat},
      {"Resize", {{3}}, floats, interpolate},
      {"Trilu", {{2, 2}}, all, triangle},
  };
  const auto add = [&](std::initializer_list<const char*> ops, const Rule& like) {
    for (const char* op : ops) rules.emplace_back(like).op = op;
  };
  add({"Relu", "LeakyRelu", "Sigmoid", "Tanh", "Softplus", "Erf", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan",
       "Ceil", "Floor", "Round", "Sqrt", "Log", "Exp", "Reciprocal"},
      {"", {any_rank}, floats, unchanged});
  add({"Abs", "Neg"}, {"", {any_rank}, numbers, unchanged});
  add({"Add", "Sub", "Mul", "Max", "Min"}, {"", {any_rank, any_rank}, numbers, elementwise});
  add({"Div", "Pow"}, {"", {any_rank, any_rank}, floats, elementwise});
  add({"And", "Or", "Xor"}, {"", {any_rank, any_rank}, {Type::boolean}, elementwise});
  add({"Equal", "Greater", "Less"}, {"", {any_rank, any_rank}, numbers, comparison});
  add({"ReduceSum", "ReduceMax", "ReduceMin", "ArgMax", "ArgMin"}, {"", {{1}}, numbers, reduction});
  add({"ReduceMean", "ReduceProd"}, {"", {{1}}, floats, reduction});
  return rules;
}

}  // namespace

z3::expr Specifier::unknown(Unknown::Range range) {
  const z3::expr symbol = context.constant(context.int_symbol(symbols_made++), context.int_sort());
  if (range != any) require(symbol >= (range == positive ? 1 : 0));
  return node.unknowns.emplace_back(symbol, range).symbol;
}

Sizes Specifier::unknowns(std::int64_t count) {
  Sizes sizes;
  while (std::ssize(sizes) < count) sizes.push_back(unknown());
  return sizes;
}

z3::expr Specifier::product(std::span<const z3::expr> sizes) const {
  if (sizes.empty()) return number(1);
  return sizes.size() == 1 ? sizes.front() : product(sizes.first(sizes.size() - 1)) * sizes.back();
}

const std::vector<Rule>& all_rules() {
  static const std::vector<Rule> rules = make_rules();
  return rules;
}

}  // namespace jostle
