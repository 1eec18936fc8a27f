// The operators of transformer layers. ONNX defines Attention and RotaryEmbedding by function bodies.
#include "ops/families/families.hpp"

namespace jostle {
namespace {

/// The sizes of a tensor that is [batch, heads, length, width], or packed as [batch, length, heads * width].
struct Heads {
  std::int64_t batch, count, length, width;
  bool packed;

  Shape shape() const { return packed ? Shape{batch, length, count * width} : Shape{batch, count, length, width}; }
};

Heads draw_heads(Draft& draft) {
  const Shape shape = draft.filled_subject(3, 4);
  if (shape.size() == 4) return {shape[0], shape[1], shape[2], shape[3], false};
  std::int64_t count = draft.random.between(1, 4);
  while (shape[2] % count != 0) --count;
  return {shape[0], count, shape[1], shape[2] / count, true};
}

void draw_attention(Draft& draft) {
  Random& random = draft.random;
  const Heads query = draw_heads(draft);
  Heads key = query;
  if (random.chance(0.4)) key.count = query.count % 2 == 0 ? query.count / 2 : 1;
  if (random.chance(0.5)) key.length = random.between(1, 5);
  Heads value = key;
  if (random.chance(0.3)) value.width = random.between(1, 8);
  draft.operand(key.shape());
  draft.bind_subject(2);
  draft.operand(value.shape());
  if (query.packed) {
    draft.set("q_num_heads", query.count);
    draft.set("kv_num_heads", key.count);
  }
  const std::int64_t past = random.chance(0.3) ? random.between(1, 3) : 0;
  if (random.chance(0.5)) {
    Shape mask{query.length, past + key.length};
    if (random.chance(0.6)) mask.insert(mask.begin(), random.chance(0.5) ? query.count : 1);
    if (mask.size() == 3 && random.chance(0.7)) mask.insert(mask.begin(), random.chance(0.5) ? query.batch : 1);
    draft.bind(3, random.chance(0.5) ? Type::boolean : draft.subject_value().type);
    draft.operand(mask);
  } else {
    draft.omit();
  }
  if (past > 0) {
    draft.operand({key.batch, key.count, past, key.width});
    draft.operand({value.batch, value.count, past, value.width});
    draft.outputs(random.between(3, 4));
    draft.maybe("qk_matmul_output_mode", random.between(0, 3));
  } else if (draft.has("nonpad_kv_seqlen") && random.chance(0.25)) {
    Shape lengths(query.batch);
    for (std::int64_t& length : lengths) length = random.between(1, key.length);
    draft.list("nonpad_kv_seqlen", lengths);
  }
  draft.flag("is_causal");
  draft.maybe("scale", random.one_of({0.125, 0.25, 1.0}));
  if (random.chance(0.25)) draft.set("softcap", random.one_of({1.0, 5.0}));
}

void draw_rotary_embedding(Draft& draft) {
  const Heads heads = draw_heads(draft);
  if (heads.width % 2 != 0) throw Misfit("an odd width");
  if (heads.packed) draft.set("num_heads", heads.count);
  std::int64_t pairs = draft.random.between(1, heads.width / 2);
  if (!draft.maybe("rotary_embedding_dim", 2 * pairs)) pairs = heads.width / 2;
  draft.flag("interleaved");
  const std::int64_t positions = draft.random.chance(0.6) ? heads.length + draft.random.between(0, 3) : 0;
  for (int cache = 0; cache < 2; ++cache)
    draft.operand(positions > 0 ? Shape{positions, pairs} : Shape{heads.batch, heads.length, pairs}, Domain::unit);
  if (positions > 0) draft.positions({heads.batch, heads.length}, positions);
}

Results tensor_scatter(const Call& call) {
  const std::int64_t rank = call[0].dim();
  const std::int64_t axis = call.axis(rank);
  const bool circular = call.text("mode") == "circular";
  require(circular || call.text("mode") == "linear", "unknown mode");
  require(axis > 0 && call[1].dim() == rank, "axis cannot be the batch, and update must have the cache's rank");
  Shape shape = call.operand(1).shape();
  const std::int64_t written = std::exchange(shape[axis], call[0].size(axis));
  require(call[0].sizes().equals(shape) && written <= shape[axis], "update does not fit the cache");
  require(!call.has(2) || call[2].sizes().equals({shape[0]}), "write_indices must have one entry for each sample");
  if (call[1].numel() == 0) return call[0];
  at::Tensor places = along_axis(at::arange(written), axis, rank);
  if (call.has(2)) {
    if (any_set((call[2] < 0) | (call[2] > max_elements))) throw Unspecified("a write index is negative or huge");
    places = places + along_axis(call[2], 0, rank);
  }
  require(circular || !any_set(places >= shape[axis]), "the update runs past the end of the cache");
  return call[0].scatter(axis, places.remainder(shape[axis]).expand(call[1].sizes()), call[1]);
}

void draw_tensor_scatter(Draft& draft) {
  Shape shape = draft.filled_subject(2);
  const std::int64_t axis = draft.axis(std::ssize(shape));
  const std::int64_t length = std::exchange(shape[axis], draft.random.between(1, shape[axis]));
  draft.operand(shape);
  const bool circular = draft.choice("mode", {"linear", "circular"}) == "circular";
  if (draft.random.chance(0.8)) draft.positions({shape[0]}, circular ? 2 * length : length - shape[axis] + 1);
}

}  // namespace

Operators attention_operators() {
  using enum Rounding;
  return {
      {"Attention", own, nullptr, draw_attention, "", 0.8},
      {"RotaryEmbedding", own, nullptr, draw_rotary_embedding, "", 0.6},
      {"TensorScatter", moved, tensor_scatter, draw_tensor_scatter, "", 0.5},
  };
}

}  // namespace jostle
