// Nodes that only move or convert data, which optimisers merge, cancel or push through their neighbours.
#include "compiler/generate/jostle/motifs.hpp"

namespace jostle {
namespace {

/// A few nodes in another layout than the graph around them.
void transposed_region(Sketch& s) {
  static const Names layout_sensitive{
      "Pad",    "Slice",   "Concat",  "Split",   "Squeeze",        "Unsqueeze",        "Tile",
      "Resize", "Reshape", "Softmax", "Shape",   "Gather",         "ReduceSum",        "ReduceMax",
      "ArgMax", "Add",     "Where",   "MaxPool", "QuantizeLinear", "DequantizeLinear", "Transpose"};
  std::string x = s.input(s.any_shape(2, 5));
  const std::int64_t rank = s.value(x).rank();
  Shape order = s.random.permutation(rank);
  if (s.random.chance(0.3)) {
    order = all_axes(rank);
    std::rotate(order.begin() + 1, order.end() - 1, order.end());
  }
  x = s.transpose(x, order);
  for (int inside = s.random.one_of({1, 1, 2, 3}); inside > 0; --inside)
    x = s.draw(x, s.random.chance(0.7) ? layout_sensitive : Names());
  if (s.value(x).rank() != rank || s.random.chance(0.2)) {
    s.draw(x, {"Transpose"});
    return;
  }
  Shape inverse(rank);
  for (std::int64_t axis = 0; axis < rank; ++axis) inverse[order[axis]] = axis;
  s.transpose(x, inverse);
}

void reshapes(Sketch& s) {
  Shape shape = s.any_shape(1, 4);
  if (s.random.chance(0.2)) shape[s.random.bits() % shape.size()] = 0;
  std::string x = s.random.chance(0.85) ? s.input(shape) : s.weight(shape);
  for (std::int64_t count = s.random.between(2, 4); count > 0; --count)
    x = s.draw(x, {"Reshape", "Reshape", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Expand"});
}

void casts(Sketch& s) {
  std::string x = s.input(s.any_shape(0, 3));
  for (std::int64_t count = s.random.between(2, 3); count > 0; --count) {
    x = s.cast(x, s.random.chance(0.3) ? s.type : s.random.pick(all_types));
    if (s.random.chance(0.15)) x = s.draw(x, {"Shape", "Transpose", "Relu", "Add", "Concat"});
  }
}

/// One operator twice in a row, where a single node could do the work of both.
void repetition(Sketch& s) {
  static const Names composable{"Slice",     "Pad",       "Concat",
                                "Gather",    "Tile",      "Expand",
                                "Transpose", "ReduceSum", "ai.onnx.ml.LabelEncoder"};
  const std::string& op = s.random.pick(composable);
  if (domain_of(op) == ml_domain) s.type = Type::int64;
  s.draw(s.draw(s.input(s.any_shape(1, 4)), {op}), {op});
}

/// A reshape whose sizes are read from a shape at run time, as tracing exporters write it.
void computed_reshape(Sketch& s) {
  const Shape shape = s.any_shape(2, 4);
  const std::string x = s.input(shape);
  const std::string source = s.random.chance(0.8) ? x : s.input(shape);
  const std::int64_t kept = s.random.between(1, std::min<std::int64_t>(std::ssize(shape) - 1, 2));
  const std::string shared = s.random.chance(0.5) ? s.add("Shape", {source}) : "";
  const auto size_of = [&](std::int64_t axis) {
    return s.add("Gather", {shared.empty() ? s.add("Shape", {source}) : shared, s.index(axis)});
  };
  Names entries;
  for (std::int64_t axis = 0; axis < kept; ++axis) {
    const bool sliced = s.random.chance(0.15);
    entries.push_back(sliced ? s.add("Slice", {s.add("Shape", {source})},
                                     {{"starts", Shape{axis}}, {"ends", Shape{axis + 1}}})
                             : s.unsqueeze(size_of(axis), 0));
  }
  if (kept + 2 == std::ssize(shape) && s.random.chance(0.4)) {
    entries.push_back(s.unsqueeze(s.add("Mul", {size_of(kept), size_of(kept + 1)}), 0));
  } else if (kept + 1 == std::ssize(shape) && s.random.chance(0.6)) {
    // The last size, shared out among some heads.
    const std::int64_t heads = shape.back() % 2 == 0 ? 2 : 1;
    const std::string last =
        s.add("Slice", {s.add("Shape", {source})}, {{"starts", Shape{-1}}, {"ends", Shape{INT64_MAX}}});
    const std::string each = s.add("Div", {s.squeeze(last, 0), s.index(heads)});
    entries.insert(entries.end(), {s.list({heads}), s.unsqueeze(each, 0)});
  } else {
    entries.push_back(
        s.list({s.random.chance(0.5) ? -1 : checked_size(Shape(shape.begin() + kept, shape.end()))}));
  }
  const std::string sizes = s.concat(entries, 0);
  s.random.chance(0.85) ? s.add("Reshape", {x, sizes}) : s.add("ConstantOfShape", {sizes});
}

/// Every part of an axis, taken by a node of its own.
void unpacking(Sketch& s) {
  Shape shape = s.any_shape(1, 4);
  const std::int64_t axis = s.random.between(0, std::ssize(shape) - 1);
  shape[axis] = s.random.between(2, 4);
  std::string x = s.input(shape);
  if (s.random.chance(0.4)) x = s.add("Reshape", {x, s.list(shape)});
  const double gathers = s.random.one_of({0.0, 0.5, 1.0, 1.0});
  for (const std::int64_t part : s.random.permutation(shape[axis])) {
    if (s.random.chance(gathers)) {
      s.add("Gather", {x, s.random.chance(0.8) ? s.index(part) : s.list({part})}, {{"axis", axis}});
    } else {
      s.add("Slice", {x}, {{"starts", Shape{part}}, {"ends", Shape{part + 1}}, {"axes", Shape{axis}}});
    }
  }
}

/// The four phases of an image side by side in its channels, as detectors begin.
void focus(Sketch& s) {
  const std::string x = s.input({s.random.between(1, 2), s.size(3), 2 * s.size(3), 2 * s.size(3)});
  const bool by_steps = s.random.chance(0.3);
  const auto every_other = [&](const std::string& from, const Shape& starts, const Shape& axes) {
    return s.add("Slice", {from},
                 {{"starts", starts},
                  {"ends", Shape(axes.size(), INT64_MAX)},
                  {"axes", axes},
                  {"steps", Shape(axes.size(), 2)}});
  };
  Names phases;
  for (const std::int64_t phase : s.random.chance(0.5) ? all_axes(4) : s.random.permutation(4))
    phases.push_back(by_steps ? every_other(every_other(x, {phase / 2}, {2}), {phase % 2}, {3})
                              : every_other(x, {phase / 2, phase % 2}, {2, 3}));
  s.concat(phases, 1);
}

void gathered_range(Sketch& s) {
  const std::string x = s.input(s.any_shape(1, 4));
  const std::int64_t axis = s.random.between(0, s.value(x).rank() - 1);
  const std::int64_t length = s.shape(x)[axis];
  const std::int64_t start = s.random.between(-length, length - 1);
  const std::string limit = s.input(make_scalar(Type::int64, s.random.between(start, length)));
  s.add("Gather", {x, s.add("Range", {s.index(start), limit, s.index(s.random.between(1, 2))})},
        {{"axis", axis}});
}

}  // namespace

std::vector<Motif> layout_motifs() {
  return {
      {"transposed region", transposed_region, 4, true, 0.15},
      {"reshapes", reshapes, 1, true},
      {"casts", casts, 1, true},
      {"repetition", repetition, 0.8, true},
      {.name = "computed reshape", .write = computed_reshape, .any_type = true, .traced = true},
      {"focus", focus, 0.3, true},
      {"unpacking", unpacking, 0.7, true},
      {"gathered range", gathered_range, 0.3, true},
  };
}

}  // namespace jostle
