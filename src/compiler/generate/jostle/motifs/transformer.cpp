// The parts of a transformer: normalisations, embeddings and attention.
#include "compiler/generate/jostle/motifs.hpp"

namespace jostle {
namespace {

/// The last axes, counted from either end.
Shape trailing_axes(Sketch& s, const std::string& x) {
  const std::int64_t rank = s.value(x).rank();
  Shape axes = all_axes(rank, rank - (s.random.chance(0.8) ? 1 : s.random.between(1, rank)));
  if (s.random.chance(0.6)) std::ranges::for_each(axes, [&](std::int64_t& axis) { axis -= rank; });
  return axes;
}

/// x over the root of its mean square, times a scale.
std::string scaled_to_unit(Sketch& s, const std::string& x, const std::string& numerator, const Shape& axes) {
  const Type outer = std::exchange(s.type, s.value(x).type);
  const std::string square = s.random.chance(0.85) ? s.add("Pow", {x, s.scalar(2)}) : s.add("Mul", {x, x});
  const std::string mean = s.add("ReduceMean", {square}, {{"axes", axes}});
  std::string y = s.add("Div", {numerator, s.add("Sqrt", {s.commute("Add", mean, s.scalar(s.random.one_of({1e-5, 1e-6, 1e-2})))})});
  s.type = outer;
  if (s.value(y).type != outer) y = s.cast(y, outer);
  const Shape shape = s.shape(y);
  return s.commute("Mul", y, s.weight(Shape(shape.end() - std::ssize(axes), shape.end())));
}

/// Half-precision models compute their statistics in float32.
std::string widened(Sketch& s, const std::string& x) { return s.type != Type::float32 && s.random.chance(0.5) ? s.cast(x, Type::float32) : x; }

std::string whole_layer_norm(Sketch& s, const std::string& x) {
  if (s.opset() < 17) return write_layer_norm(s, x);
  const Shape width{s.shape(x).back()};
  return s.add("LayerNormalization", {x, s.weight(width), s.weight(width)});
}

void layer_norm(Sketch& s) { write_layer_norm(s, s.input(s.any_shape(1, 4))); }

void rms_norm(Sketch& s) {
  const std::string x = widened(s, s.input(s.any_shape(1, 4)));
  scaled_to_unit(s, x, x, trailing_axes(s, x));
}

void residual_norm(Sketch& s) {
  const Shape shape = s.any_shape(3, 3);
  std::string x = s.input(shape);
  if (s.random.chance(0.3)) x = s.add("MatMul", {x, s.weight({shape[2], shape[2]})});
  if (s.random.chance(0.6)) x = s.commute("Add", x, s.weight({shape[2]}));
  whole_layer_norm(s, s.commute("Add", x, s.input(shape)));
}

std::string token_ids(Sketch& s, const Shape& shape, std::int64_t count, Type type) {
  return s.input({type, map_elements<std::int64_t>(at::empty(shape, at::kLong), [&](std::int64_t) { return s.random.between(0, count - 1); })});
}

/// The sum of word, position and maybe segment embeddings.
std::string embedding(Sketch& s, const Shape& shape, Type id_type) {
  const Shape tokens{shape[0], shape[1]};
  const std::string ids = token_ids(s, tokens, 6, id_type);
  std::string positions;
  if (s.random.chance(0.3)) {
    positions = s.weight({s.random.chance(0.5) ? shape[0] : 1, shape[1], shape[2]});
  } else {
    positions = s.constant({Type::int64, at::arange(shape[1]).expand(tokens).contiguous()});
    if (s.random.chance(0.5)) {
      const std::string length = s.add("Gather", {s.add("Shape", {ids}), s.index(1)});
      const std::string steps = s.add("Range", {s.index(0), s.cast(length, Type::int64), s.index(1)});
      positions = s.add("Expand", {s.add("Unsqueeze", {steps}, {{"axes", Shape{0}}}), s.add("Shape", {ids})});
    }
    positions = s.add("Gather", {s.weight({shape[1] + s.random.between(0, 2), shape[2]}), positions});
  }
  const std::string sum = s.add("Add", {s.add("Gather", {s.weight({6, shape[2]}), ids}), positions});
  return s.random.chance(0.4) ? sum : s.add("Add", {sum, s.add("Gather", {s.weight({2, shape[2]}), token_ids(s, tokens, 2, id_type)})});
}

/// A mask of ones and zeros, as a term to add to the scores.
std::string additive_mask(Sketch& s, const Shape& tokens, Type type) {
  std::string mask = token_ids(s, tokens, 2, type);
  for (const std::int64_t axis : {1, 2}) mask = s.add("Unsqueeze", {mask}, {{"axes", Shape{axis}}});
  return s.add("Mul", {s.add("Sub", {s.scalar(1), s.cast(mask, s.type)}), s.scalar(-10000)});
}

void self_attention(Sketch& s) {
  const std::int64_t heads = s.random.between(1, 3);
  const std::int64_t width = s.random.one_of({1, 2, 4, 4});
  const Shape shape{s.random.between(1, 2), s.random.between(1, 4), heads * width};
  const Type id_type = s.random.one_of({Type::int64, Type::int32});
  const std::string x = whole_layer_norm(s, s.random.chance(0.5) ? embedding(s, shape, id_type) : s.input(shape));
  const auto projected = [&](const std::string& from) {
    return s.add("Add", {s.add("MatMul", {from, s.weight({shape[2], shape[2]}, Domain::unit)}), s.weight({shape[2]}, Domain::unit)});
  };
  const auto by_head = [&, last = s.random.one_of<std::int64_t>({width, -1})](const Shape& order) {
    return s.add("Transpose", {s.add("Reshape", {projected(x), s.list({0, 0, heads, last})})}, {{"perm", order}});
  };
  const std::string product = s.add("MatMul", {by_head({0, 2, 1, 3}), by_head({0, 2, 3, 1})});
  const std::string scores = s.add("Add", {s.add("Div", {product, s.scalar(std::sqrt(width))}), additive_mask(s, {shape[0], shape[1]}, id_type)});
  const std::string mixed = s.add("MatMul", {s.add("Softmax", {scores}, {{"axis", 3}}), by_head({0, 2, 1, 3})});
  const std::string merged = s.add("Reshape", {s.add("Transpose", {mixed}, {{"perm", Shape{0, 2, 1, 3}}}), s.list({0, 0, shape[2]})});
  const std::string y = s.add("Add", {projected(merged), x});
  if (s.random.chance(0.5)) whole_layer_norm(s, y);
}

void scaled_dot_product(Sketch& s) {
  const Shape shape = s.any_shape(4, 4);
  const std::string keys = s.add("Transpose", {s.input(shape, Domain::unit)}, {{"perm", Shape{0, 1, 3, 2}}});
  std::string scores = s.add(s.random.one_of({"Div", "Mul"}), {s.add("MatMul", {s.input(shape, Domain::unit), keys}), s.scalar(std::sqrt(shape[3]))});
  if (s.random.chance(0.6)) scores = s.commute("Add", scores, s.input({shape[0], 1, s.random.chance(0.5) ? shape[2] : 1, shape[2]}));
  std::string weights = s.add("Softmax", {scores}, {{"axis", -1}});
  if (s.random.chance(0.3)) weights = s.add("Dropout", {weights});
  s.add("MatMul", {weights, s.input(shape)});
}

void feed_forward(Sketch& s) {
  const Shape shape = s.any_shape(2, 3);
  const std::int64_t width = s.size();
  write_gelu(s, s.commute("Add", s.add("MatMul", {s.input(shape), s.weight({shape.back(), width}, Domain::unit)}), s.weight({width})));
}

}  // namespace

std::string write_layer_norm(Sketch& sketch, const std::string& x) {
  const std::string wide = widened(sketch, x);
  const Shape axes = trailing_axes(sketch, x);
  const std::string mean = sketch.add("ReduceMean", {wide}, {{"axes", axes}});
  const std::string centred = sketch.add("Sub", {wide, mean});
  const std::string y = scaled_to_unit(sketch, centred, sketch.random.chance(0.2) ? sketch.add("Sub", {wide, mean}) : centred, axes);
  const Shape shape = sketch.shape(y);
  return sketch.commute("Add", y, sketch.weight(Shape(shape.end() - std::ssize(axes), shape.end())));
}

std::span<const Motif> transformer_motifs() {
  static constexpr std::array<Motif, 6> motifs{{
      {"layer normalisation", layer_norm, 2},
      {"RMS normalisation", rms_norm, 1.5},
      {"residual normalisation", residual_norm, 1},
      {"self-attention", self_attention, 0.7},
      {"scaled dot product", scaled_dot_product, 0.4},
      {"feed-forward", feed_forward, 0.3},
  }};
  return motifs;
}

}  // namespace jostle
