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
  std::string y = s.add(
      "Div",
      {numerator, s.add("Sqrt", {s.commute("Add", mean, s.scalar(s.random.one_of({1e-5, 1e-6, 1e-2})))})});
  s.type = outer;
  if (s.value(y).type != outer) y = s.cast(y, outer);
  const Shape shape = s.shape(y);
  return s.commute("Mul", y, s.weight(Shape(shape.end() - std::ssize(axes), shape.end())));
}

/// Half-precision models compute their statistics in float32.
std::string widened(Sketch& s, const std::string& x) {
  return s.type != Type::float32 && s.random.chance(0.5) ? s.cast(x, Type::float32) : x;
}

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
  return s.input(
      {type, generate_elements<std::int64_t>(shape, [&] { return s.random.between(0, count - 1); })});
}

std::string listed(Sketch& s, const std::string& x) { return s.unsqueeze(x, 0); }

/// Read at run time. An axis from the back is sliced out of the shape, as `x.size(-1)` was exported.
std::string size_of(Sketch& s, const std::string& x, std::int64_t axis) {
  const std::string shape = s.add("Shape", {x});
  if (axis >= 0) return s.add("Gather", {shape, s.index(axis)}, {{"axis", 0}});
  const Attributes one{
      {"starts", Shape{axis}}, {"ends", Shape{axis == -1 ? INT64_MAX : axis + 1}}, {"axes", Shape{0}}};
  return s.squeeze(s.add("Slice", {shape}, one), 0);
}

/// The sum of word, position and maybe segment embeddings.
std::string embedding(Sketch& s, const Shape& shape, Type id_type) {
  const Shape tokens{shape[0], shape[1]};
  const std::string ids = token_ids(s, tokens, 6, id_type);
  std::string positions = s.constant({Type::int64, at::arange(shape[1]).expand(tokens).contiguous()});
  if (s.random.chance(0.7)) {
    const std::string length = size_of(s, ids, 1);
    std::string steps;
    if (s.random.chance(0.5)) {
      steps = s.add("Range", {s.index(0), s.cast(length, Type::int64), s.index(1)});
    } else {
      // Before ONNX had Range, exporters counted the ones in a list of ones.
      const std::string ones = s.add("ConstantOfShape", {listed(s, length)},
                                     {{"value", Tensor{Type::int64, at::ones({1}, at::kLong)}}});
      steps = s.cast(s.squeeze(s.transpose(s.add("NonZero", {ones}), {1, 0}), 1), Type::int64);
    }
    const std::string sizes = s.random.chance(0.6)
                                  ? s.add("Shape", {ids})
                                  : s.concat({listed(s, size_of(s, ids, 0)), listed(s, length)}, 0);
    positions = s.add("Expand", {listed(s, steps), sizes});
  }
  positions = s.random.chance(0.15)
                  ? s.weight({shape[0], shape[1], shape[2]})
                  : s.add("Gather", {s.weight({shape[1] + s.random.between(0, 2), shape[2]}), positions});
  const std::string sum = s.add("Add", {s.add("Gather", {s.weight({6, shape[2]}), ids}), positions});
  return s.random.chance(0.4)
             ? sum
             : s.add("Add",
                     {sum, s.add("Gather", {s.weight({2, shape[2]}), token_ids(s, tokens, 2, id_type)})});
}

/// A mask of ones and zeros, as a term to add to the scores.
std::string additive_mask(Sketch& s, const Shape& tokens, Type type) {
  std::string mask = token_ids(s, tokens, 2, type);
  for (const std::int64_t axis : {1, 2}) mask = s.unsqueeze(mask, axis);
  return s.add("Mul", {s.add("Sub", {s.scalar(1), s.cast(mask, s.type)}), s.scalar(-10000)});
}

struct AttentionSizes {
  explicit AttentionSizes(Random& random)
      : heads(random.between(1, 3)),
        width(random.one_of({1, 2, 4, 4})),
        hidden{random.between(1, 2), random.between(1, 4), heads * width} {}

  std::int64_t heads;
  std::int64_t width;
  Shape hidden;

  Shape tokens() const { return {hidden[0], hidden[1]}; }
};

const Shape by_heads{0, 2, 1, 3};
const Shape keys_by_heads{0, 2, 3, 1};

std::string split_heads(Sketch& s, const std::string& x, const AttentionSizes& sizes, const Shape& order) {
  return s.transpose(s.add("Reshape", {x, s.list({0, 0, sizes.heads, sizes.width})}), order);
}

/// The values mixed by the softmax of the scores, with the heads side by side again.
std::string attend(Sketch& s, const std::string& scores, const std::string& values,
                   const AttentionSizes& sizes) {
  const std::string mixed = s.add("MatMul", {s.add("Softmax", {scores}, {{"axis", 3}}), values});
  return s.add("Reshape", {s.transpose(mixed, by_heads), s.list({0, 0, sizes.hidden[2]})});
}

/// BERT adds its mask to the scores. DistilBERT scales the queries, and fills in the masked scores.
void encoder_attention(Sketch& s) {
  const AttentionSizes sizes(s.random);
  const std::int64_t hidden = sizes.hidden[2];
  const Type id_type = s.random.one_of({Type::int64, Type::int32});
  const std::string x =
      whole_layer_norm(s, s.random.chance(0.5) ? embedding(s, sizes.hidden, id_type) : s.input(sizes.hidden));
  const auto projected = [&](const std::string& from) {
    return s.add("Add", {s.add("MatMul", {from, s.weight({hidden, hidden}, Domain::unit)}),
                         s.weight({hidden}, Domain::unit)});
  };
  const std::string queries = split_heads(s, projected(x), sizes, by_heads);
  const std::string keys = split_heads(s, projected(x), sizes, keys_by_heads);
  const std::string scale = s.scalar(std::sqrt(sizes.width));
  std::string scores;
  if (s.random.chance(0.7)) {
    scores = s.add("Add", {s.add("Div", {s.add("MatMul", {queries, keys}), scale}),
                           additive_mask(s, sizes.tokens(), id_type)});
  } else {
    const std::string product = s.add("MatMul", {s.add("Div", {queries, scale}), keys});
    const std::string padding = s.add("Equal", {token_ids(s, sizes.tokens(), 4, Type::int64), s.index(0)});
    const std::string spread =
        s.concat({listed(s, size_of(s, x, 0)), s.list({1}), s.list({1}), listed(s, size_of(s, x, 1))}, 0);
    scores =
        s.add("Where", {s.add("Expand", {s.add("Reshape", {padding, spread}), s.add("Shape", {product})}),
                        s.scalar(-HUGE_VAL), product});
  }
  const std::string y =
      s.add("Add", {projected(attend(s, scores, split_heads(s, projected(x), sizes, by_heads), sizes)), x});
  if (s.random.chance(0.5)) whole_layer_norm(s, y);
}

/// GPT-2's linear layer, which flattens the batch and the length around a Gemm.
std::string flat_linear(Sketch& s, const std::string& x, std::int64_t width) {
  const std::string rows = s.add("Reshape", {x, s.concat({s.list({-1}), listed(s, size_of(s, x, -1))}, 0)});
  const std::string y = s.add(
      "Gemm", {rows, s.weight({s.shape(x).back(), width}, Domain::unit), s.weight({width}, Domain::unit)});
  return s.add("Reshape",
               {y, s.concat({listed(s, size_of(s, x, 0)), listed(s, size_of(s, x, 1)), s.list({width})}, 0)});
}

/// The scores, with those of later tokens replaced, by the corner of a stored triangle.
std::string causally_masked(Sketch& s, const std::string& scores) {
  const std::int64_t longest = s.shape(scores).back() + s.random.between(0, 2);
  const std::string triangle = s.constant(
      make_tensor(s.random.one_of({Type::float32, Type::uint8}), at::ones({1, 1, longest, longest}).tril()));
  const std::string keys = size_of(s, scores, -1);
  const std::string first = listed(s, s.add("Sub", {keys, size_of(s, scores, -2)}));
  const std::string rows = s.add("Slice", {triangle, first, listed(s, keys), s.list({2}), s.list({1})});
  const std::string corner = s.add("Slice", {rows, s.list({0}), listed(s, keys), s.list({3}), s.list({1})});
  return s.add("Where", {s.cast(corner, Type::boolean), scores, s.scalar(-10000)});
}

void decoder_attention(Sketch& s) {
  const AttentionSizes sizes(s.random);
  const std::int64_t hidden = sizes.hidden[2];
  const std::string x = s.add("Add", {s.input(sizes.hidden), s.weight({hidden})});
  const Names parts = s.add_many("Split", {flat_linear(s, whole_layer_norm(s, x), 3 * hidden)},
                                 {{"axis", 2}, {"split", Shape(3, hidden)}}, 3);
  const std::string product = s.add(
      "MatMul", {split_heads(s, parts[0], sizes, by_heads), split_heads(s, parts[1], sizes, keys_by_heads)});
  std::string scores = causally_masked(s, s.add("Div", {product, s.scalar(std::sqrt(sizes.width))}));
  if (s.random.chance(0.5)) scores = s.add("Add", {scores, additive_mask(s, sizes.tokens(), Type::int64)});
  s.add("Add",
        {x, flat_linear(s, attend(s, scores, split_heads(s, parts[2], sizes, by_heads), sizes), hidden)});
}

void scaled_dot_product(Sketch& s) {
  const Shape shape = s.any_shape(4, 4);
  const std::string keys = s.transpose(s.input(shape, Domain::unit), {0, 1, 3, 2});
  std::string scores =
      s.add(s.random.one_of({"Div", "Mul"}),
            {s.add("MatMul", {s.input(shape, Domain::unit), keys}), s.scalar(std::sqrt(shape[3]))});
  if (s.random.chance(0.6))
    scores = s.commute("Add", scores, s.input({shape[0], 1, s.random.chance(0.5) ? shape[2] : 1, shape[2]}));
  std::string weights = s.add("Softmax", {scores}, {{"axis", -1}});
  if (s.random.chance(0.3)) weights = s.add("Dropout", {weights});
  s.add("MatMul", {weights, s.input(shape)});
}

void feed_forward(Sketch& s) {
  const Shape shape = s.any_shape(2, 3);
  const std::int64_t width = s.size();
  write_gelu(
      s, s.commute("Add", s.add("MatMul", {s.input(shape), s.weight({shape.back(), width}, Domain::unit)}),
                   s.weight({width})));
}

}  // namespace

std::string write_layer_norm(Sketch& sketch, const std::string& x) {
  const std::string wide = widened(sketch, x);
  const Shape axes = trailing_axes(sketch, x);
  const std::string mean = sketch.add("ReduceMean", {wide}, {{"axes", axes}});
  const std::string centred = sketch.add("Sub", {wide, mean});
  const std::string y = scaled_to_unit(
      sketch, centred, sketch.random.chance(0.2) ? sketch.add("Sub", {wide, mean}) : centred, axes);
  const Shape shape = sketch.shape(y);
  return sketch.commute("Add", y, sketch.weight(Shape(shape.end() - std::ssize(axes), shape.end())));
}

std::vector<Motif> transformer_motifs() {
  return {
      {"layer normalisation", layer_norm, 2},
      {"RMS normalisation", rms_norm, 1.5},
      {"residual normalisation", residual_norm, 1},
      {.name = "encoder attention", .write = encoder_attention, .weight = 0.5, .traced = true},
      {.name = "decoder attention", .write = decoder_attention, .weight = 0.15, .traced = true},
      {"scaled dot product", scaled_dot_product, 0.4},
      {"feed-forward", feed_forward, 0.3},
  };
}

}  // namespace jostle
