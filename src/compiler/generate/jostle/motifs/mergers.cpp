// Neighbouring nodes that a simplifier merges into one, each drawn with all of its attributes.
#include "compiler/generate/jostle/motifs.hpp"

namespace jostle {
namespace {

const Names reshaping{"Reshape", "Squeeze", "Unsqueeze", "Flatten"};
const Names reductions{"ReduceSum",  "ReduceMean", "ReduceMax", "ReduceMin",
                       "ReduceProd", "ReduceL1",   "ReduceL2"};

/// With many axes of length 1, which is what the nodes here add, remove and move.
std::string thin_input(Sketch& s) {
  Shape shape = s.any_shape(1, 5);
  for (std::int64_t& size : shape) size = s.random.chance(0.35) ? 1 : size;
  return s.input(shape);
}

void chain(Sketch& s) {
  static const std::vector<std::vector<Names>> chains{
      {{"Squeeze"}, {"Squeeze"}},
      {{"Unsqueeze"}, {"Unsqueeze"}},
      {{"Squeeze", "Unsqueeze"}, {"Squeeze", "Unsqueeze"}},
      {reshaping, reshaping},
      {{"Transpose"}, {"Transpose"}},
      {{"Transpose"}, reshaping, {"Transpose"}},
      {{"Slice"}, {"Slice"}},
      {{"Slice"}, {"Slice"}, {"Slice"}},
      {{"Concat"}, {"Concat"}},
      {{"Cast"}, {"Cast"}},
      {{"Clip", "Relu", "Min", "Max"}, {"Clip", "Relu", "Min", "Max"}},
      {{"Softmax"}, {"Log"}},
      {{"Log", "Exp", "Sqrt", "Softmax", "LogSoftmax", "Sigmoid", "Relu", "Neg"}, {"ArgMax", "ArgMin"}},
      {{"Transpose"}, {"Gemm", "MatMul"}},
      {{"Expand"}, {"Add", "Mul", "MatMul", "Where", "Equal"}},
      {{"Pad"}, {"Conv", "ConvInteger", "MaxPool", "AveragePool", "LpPool"}},
      {{"SplitToSequence"}, {"SequenceAt", "ConcatFromSequence"}},
      {{"SequenceConstruct"}, {"SequenceAt", "ConcatFromSequence"}},
  };
  std::string x = thin_input(s);
  for (const Names& link : s.random.pick(chains)) x = s.draw(x, link);
}

/// The second of two equal operators may have nothing left to do.
void same_twice(Sketch& s) {
  static const Names usual{"Relu", "Ceil", "Floor", "Round",      "Sign",
                           "Abs",  "Neg",  "Not",   "Reciprocal", "Reshape"};
  const std::string x = s.draw(thin_input(s), s.random.chance(0.7) ? usual : Names());
  s.draw(x, {s.last_node().op});
}

void restored_axes(Sketch& s) {
  const std::string x = thin_input(s);
  const std::int64_t rank = s.value(x).rank();
  Shape axes = s.random.permutation(rank);
  axes.resize(s.random.between(1, rank));
  for (std::int64_t& axis : axes) axis -= s.opset() >= 11 && s.random.chance(0.2) ? rank : 0;
  const std::string reduced =
      s.add(s.random.pick(reductions), {x}, {{"axes", axes}, {"keepdims", s.random.one_of({0, 0, 0, 1})}});
  s.random.chance(0.8) ? s.add("Unsqueeze", {reduced}, {{"axes", axes}}) : s.draw(reduced, {"Unsqueeze"});
}

/// Bounds in either order, which may cross.
void constant_bounds(Sketch& s) {
  std::string x = thin_input(s);
  const auto bound = [&](const Shape& shape) { return s.random.chance(0.8) ? s.weight(shape) : ""; };
  for (int count = s.random.one_of({2, 2, 3}); count > 0; --count) {
    const std::int64_t kind = s.random.between(0, 4);
    if (kind < 2)
      x = s.commute(kind == 0 ? "Min" : "Max", x, s.weight(Shape(s.random.one_of({0, 0, 1, 6}), 1)));
    if (kind == 2) x = s.add("Relu", {x});
    if (kind > 2) x = s.opset() < 11 ? s.draw(x, {"Clip"}) : s.add("Clip", {x, bound({}), bound({})});
  }
}

/// Gives each operand but the first the values of a weight.
std::string with_weights(Sketch& s, const std::string& x, const Names& operators) {
  const std::string y = s.draw(x, operators);
  s.freeze_operands();
  return y;
}

/// A layer, and a scale or shift that can be folded into its weights only if it is one number for each
/// channel.
void folded_layer(Sketch& s) {
  const std::string op = s.random.one_of({"Conv", "Conv", "ConvTranspose", "Gemm", "Gemm", "MatMul"});
  std::string x = s.input(op == "Gemm" ? s.any_shape(2, 2) : s.any_shape(op == "MatMul" ? 1 : 3, 4));
  if (op != "Gemm" && op != "MatMul" && s.random.chance(0.3)) x = with_weights(s, x, {"Pad"});
  x = with_weights(s, x, {op});
  for (int count = s.random.one_of({1, 1, 2}); count > 0; --count) {
    if (s.random.chance(0.15)) x = with_weights(s, x, {"Reshape"});
    Shape shape = s.shape(x);
    if (shape.size() > 1 && s.random.chance(0.3)) {
      x = with_weights(s, x, {"BatchNormalization"});
      continue;
    }
    const std::int64_t kept = s.random.chance(0.6) ? 1 : s.random.between(0, std::ssize(shape));
    for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis)
      shape[axis] = axis == kept ? shape[axis] : 1;
    shape.erase(shape.begin(), shape.begin() + s.random.between(0, std::ssize(shape)));
    x = s.commute(s.random.one_of({"Add", "Add", "Mul"}), x,
                  s.weight(s.random.chance(0.15) ? s.shape(x) : shape));
  }
}

/// A padding that a window could take over, if it is of zeros, on the right axes and adds elements.
void padding(Sketch& s) {
  const std::string x = s.input(s.any_shape(3, 4));
  const std::int64_t rank = s.value(x).rank();
  Shape pads(2 * rank);
  for (std::int64_t i = 0; i < 2 * rank; ++i)
    pads[i] = i % rank < 2 && s.random.chance(0.95) ? 0 : s.random.one_of({0, 1, 1, 1, 2, 2, -1});
  Attributes attributes{{"pads", pads}};
  if (s.random.chance(0.2)) attributes["mode"] = s.random.one_of({"constant", "reflect", "edge"});
  if (s.random.chance(0.3))
    attributes[s.opset() < 11 ? "value" : "constant_value"] = s.random.one_of({0.0, 1.0, -0.5});
  with_weights(s, s.add("Pad", {x}, attributes), {"Conv", "Conv", "ConvInteger", "MaxPool", "AveragePool"});
}

/// A product of flattened operands, which is given its batch back.
void reshaped_product(Sketch& s) {
  Shape shape = s.any_shape(2, 4);
  const std::int64_t width = s.size(5);
  const std::string rows = s.add("Reshape", {s.input(shape), s.list({-1, shape.back()})});
  std::string weights = s.weight({shape.back(), width});
  if (s.random.chance(0.4))
    weights = s.add("Reshape", {s.input({width, shape.back()}), s.list({shape.back(), width})});
  const std::string product = s.random.chance(0.6) ? s.add("MatMul", {rows, weights})
                                                   : s.add("Gemm", {rows, weights, s.weight({width})});
  shape.back() = width;
  s.add("Reshape", {product, s.list(shape)});
}

/// Several products of one value, as attention's queries, keys and values are.
void sibling_products(Sketch& s) {
  const std::string x = s.input(s.any_shape(1, 3));
  const std::int64_t width = s.size(4);
  const Shape batch(s.random.one_of({0, 0, 1}), 1);
  for (int count = s.random.one_of({2, 3, 3, 3}); count > 0; --count) {
    Shape shape = batch;
    shape.insert(shape.end(), {s.shape(x).back(), s.random.chance(0.9) ? width : s.size(4)});
    s.add("MatMul", {x, s.weight(shape)});
  }
}

void halves(Sketch& s) {
  const std::string x = s.input(s.any_shape(1, 3));
  const std::int64_t size = s.shape(x).back();
  const Shape axes{s.opset() >= 11 && s.random.chance(0.5) ? -1 : s.value(x).rank() - 1};
  for (const Shape& range : {Shape{0, size / 2}, Shape{size / 2, size}})
    s.add("Slice", {x}, {{"starts", Shape{range[0]}}, {"ends", Shape{range[1]}}, {"axes", axes}});
}

}  // namespace

std::vector<Motif> merger_motifs() {
  return {
      for_rewriters("chain", chain, 14),
      for_rewriters("same operator twice", same_twice, 1.5),
      for_rewriters("restored axes", restored_axes, 2),
      for_rewriters("constant bounds", constant_bounds, 3),
      for_rewriters("folded layer", folded_layer, 9, false),
      for_rewriters("padding", padding, 4),
      for_rewriters("reshaped product", reshaped_product, 1.5),
      for_rewriters("sibling products", sibling_products, 1),
      for_rewriters("halves", halves, 0.7),
  };
}

}  // namespace jostle
