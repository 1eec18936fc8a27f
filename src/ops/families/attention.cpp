// The operators of transformer layers. Attention follows the text of onnx 1.24, which corrects the function
// body of earlier releases in place. RotaryEmbedding is its function body.
#include "ops/families/families.hpp"
#include "ops/numeric.hpp"
#include "ops/readings.hpp"

namespace jostle {
namespace {

/// The sizes of a tensor that is [batch, heads, length, width], or packed as [batch, length, heads * width].
struct Heads {
  std::int64_t batch, count, length, width;
  bool packed;

  Shape shape() const {
    return packed ? Shape{batch, length, count * width} : Shape{batch, count, length, width};
  }
  at::Tensor unpack(const at::Tensor& x) const {
    return packed ? x.reshape({batch, length, count, width}).transpose(1, 2) : x;
  }
};

/// `count` names the attribute that says how a packed operand divides.
Heads heads_of(const Call& call, std::size_t index, std::string_view count) {
  const at::IntArrayRef sizes = call[index].sizes();
  require(sizes.size() == 3 || sizes.size() == 4, "an operand must have rank 3 or 4");
  if (call[index].numel() == 0) throw Unspecified("an operand is empty");
  const std::int64_t heads = call.integer_or(count, sizes.size() == 4 ? sizes[1] : 0);
  require(sizes.size() == 4 ? heads == sizes[1] : heads > 0 && sizes[2] % heads == 0,
          "the number of heads does not suit an operand");
  return sizes.size() == 4 ? Heads{sizes[0], heads, sizes[2], sizes[3], false}
                           : Heads{sizes[0], heads, sizes[1], sizes[2] / heads, true};
}

void check_attention(const Call& call, const Heads& query, const Heads& key, const Heads& value) {
  require(key.shape() == Heads{query.batch, key.count, key.length, query.width, query.packed}.shape() &&
              query.count % key.count == 0,
          "K does not suit Q");
  require(value.shape() == Heads{key.batch, key.count, key.length, value.width, key.packed}.shape(),
          "V does not suit K");
  // ONNX's own function body is ill-typed for these, so a target without such a kernel cannot run them.
  if (call.type(0) != call.type(2)) call.noise.allow_refusal();
  require(call.has(4) == call.has(5) && !(call.has(4) && call.has(6)),
          "past_key and past_value go together, and without nonpad_kv_seqlen");
  if (call.has(4) != call.wants(1) || call.has(4) != call.wants(2))
    throw Unspecified("the past and the present are meant to be used together");
  const std::int64_t past = call.has(4) && call[4].dim() == 4 ? call[4].size(2) : 0;
  require(!call.has(4) || (call[4].sizes().equals({key.batch, key.count, past, key.width}) &&
                           call[5].sizes().equals({key.batch, key.count, past, value.width})),
          "the past does not suit K and V");
  require(!call.has(6) ||
              (call[6].sizes().equals({key.batch}) && !any_set((call[6] < 0) | (call[6] > key.length))),
          "nonpad_kv_seqlen does not suit K");
  require(std::min(call.integer_or("left_window_size", -1), call.integer_or("right_window_size", -1)) >= -1,
          "a window's size is below -1");
  if (!call.has(3)) return;
  require(call.type(3) == Type::boolean || call.type(3) == call.type(),
          "the mask must be bool or have the type of Q");
  const std::int64_t total = past + key.length;
  const std::int64_t covered =
      call.schema.version >= 24 && call[3].dim() > 0 ? std::min(call[3].size(-1), total) : total;
  require(broadcasts_into(call[3].sizes(), {query.batch, query.count, query.length, covered}),
          "the mask does not broadcast to the scores");
  if (call.has(6) && any_set(call[6] > covered)) call.noise.allow_refusal();
}

/// What is added to the `scores`: the mask, and minus infinity for each key that a query does not attend.
at::Tensor attention_bias(const Call& call, const at::Tensor& scores) {
  const std::int64_t queries = scores.size(2);
  const std::int64_t keys = scores.size(3);
  at::Tensor bias = at::zeros({queries, keys}, scores.options());
  const auto bias_of = [&](const at::Tensor& attends) {
    return at::zeros(attends.sizes(), scores.options()).masked_fill(~attends, -HUGE_VAL);
  };
  if (call.has(3)) {
    at::Tensor mask = call.type(3) == Type::boolean ? bias_of(call[3].to(scores.device())) : call[3];
    // A short mask is padded, but by the same text one of length 1 broadcasts.
    const std::int64_t covered = mask.dim() > 0 ? mask.size(-1) : keys;
    if (call.schema.version >= 24 && covered < keys && (covered != 1 || !takes_other_reading(call)))
      mask = at::constant_pad_nd(mask, {0, keys - covered}, -HUGE_VAL);
    bias = bias + mask;
  }
  const auto positions = [&](std::int64_t count) { return at::arange(count, at::kLong).to(scores.device()); };
  const at::Tensor valid = call.has(6) ? along_axis(call[6], 0, 4).to(scores.device()) : at::Tensor();
  if (call.has(6)) bias = bias + bias_of(positions(keys) < valid);
  const std::int64_t left = call.integer_or("left_window_size", -1);
  const std::int64_t right = call.flag("is_causal") ? 0 : call.integer_or("right_window_size", -1);
  if (left < 0 && right < 0) return bias;
  // The queries come after the past, or else end at the last valid key, as onnx 1.24 corrects the text.
  const at::Tensor rows = positions(queries).unsqueeze(1);
  const at::Tensor own = call.has(6) ? rows + valid - queries : rows + (call.has(4) ? call[4].size(2) : 0);
  const at::Tensor ahead = positions(keys) - own;
  if (left >= 0) bias = bias + bias_of(ahead >= -left);
  return right >= 0 ? bias + bias_of(ahead <= right) : bias;
}

/// A value between two steps, which a target may round to `type`, and so let overflow.
at::Tensor between_steps(const Call& call, const at::Tensor& x, Type type) {
  return call.noise.used(call.noise.relative(x, format_of(type).relative_error), type);
}

at::Tensor attention_weights(const Call& call, const at::Tensor& logits, const at::Tensor& bias) {
  const Type precision = type_from_onnx(call.integer_or("softmax_precision", onnx_code(call.type())));
  require(is_float(precision), "softmax_precision must be a float type");
  // A query that attends no key gets zeros. Its row is cleared first, so that no NaN enters the gradient.
  const at::Tensor is_blind = (bias == -HUGE_VAL).all(-1, true);
  const at::Tensor cleared = between_steps(call, at::where(is_blind, 0, logits), precision);
  const at::Tensor weights = softmax_of(call, cleared, cleared.dim() - 1, precision);
  return at::where(is_blind, 0, between_steps(call, weights, call.type()));
}

Results attention(const Call& call) {
  const Heads query = heads_of(call, 0, "q_num_heads");
  const Heads key = heads_of(call, 1, "kv_num_heads");
  const Heads value = heads_of(call, 2, "kv_num_heads");
  check_attention(call, query, key, value);
  const at::Tensor keys = call.has(4) ? at::cat({call[4], key.unpack(call[1])}, 2) : key.unpack(call[1]);
  const at::Tensor values =
      call.has(5) ? at::cat({call[5], value.unpack(call[2])}, 2) : value.unpack(call[2]);
  call.reserve({query.batch, query.count, keys.size(2), std::max({query.length, key.width, value.width})});
  const auto for_each_query = [&](const at::Tensor& x) {
    return query.count == key.count ? x : x.repeat_interleave(query.count / key.count, 1);
  };
  const auto product = [&](const at::Tensor& a, const at::Tensor& b) {
    const Summation sum(call, a.size(-1));
    return sum.result(sum.factor(a).matmul(sum.factor(b)));
  };
  const auto step = [&](const at::Tensor& x) { return between_steps(call, x, call.type()); };

  // The scale is a float32, whatever the operands are.
  const double root =
      std::sqrt(call.find_attribute("scale") != nullptr ? call.real("scale")
                                                        : 1 / std::sqrt(static_cast<double>(query.width)));
  const auto scaled = [&](const at::Tensor& x) { return step(call.noise.relative(x * root, 0x1p-22)); };
  const at::Tensor scores =
      step(product(scaled(query.unpack(call[0])), scaled(for_each_query(keys)).transpose(2, 3)));
  const double cap = call.real("softcap");
  const at::Tensor capped =
      cap == 0 ? scores : step(call.noise.approximated(step(step(scores / cap).tanh())) * cap);
  const at::Tensor bias = attention_bias(call, scores);
  const at::Tensor logits = step(capped + bias);
  const at::Tensor weights = attention_weights(call, logits, bias);
  const at::Tensor y = product(weights, for_each_query(values));
  const std::int64_t shown = call.integer("qk_matmul_output_mode");
  require(shown >= 0 && shown <= 3, "unknown qk_matmul_output_mode");
  // Kernels mask with the lowest number, so that a row of them does not give NaN.
  const at::Tensor masked = call.noise.crude() ? logits.clamp_min(-format_of(call.type()).max) : logits;
  return std::vector{query.packed ? y.transpose(1, 2).flatten(2) : y, keys, values,
                     std::array{scores, capped, masked, weights}[shown]};
}

void check_rotary_embedding(const Call& call) {
  const Heads heads = heads_of(call, 0, "num_heads");
  const std::int64_t rotated =
      call.integer_or("rotary_embedding_dim", 0) == 0 ? heads.width : call.integer("rotary_embedding_dim");
  require(heads.width % 2 == 0 && rotated % 2 == 0 && rotated > 0 && rotated <= heads.width,
          "the widths must be even, and fit");
  const bool looks_up = call.has(3) && call[1].dim() == 2;
  require(call[1].sizes() == call[2].sizes() &&
              call[1].sizes().equals(looks_up ? Shape{call[1].size(0), rotated / 2}
                                              : Shape{heads.batch, heads.length, rotated / 2}),
          "a cache has the wrong shape");
  require(!call.has(3) ||
              (looks_up && call[3].sizes().equals({heads.batch, heads.length}) && !any_set(call[3] < 0)),
          "position_ids does not suit X");
}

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
  // A cache is kept inside the operator, as the past, or outside it, as keys with padding after them.
  const bool is_padded = draft.has("nonpad_kv_seqlen") && random.chance(0.35);
  if (random.chance(0.5)) key.length = random.between(1, 5);
  if (is_padded && random.chance(0.7)) key.length = query.length + random.between(1, 6);
  Heads value = key;
  if (random.chance(0.3)) value.width = random.between(1, 8);
  draft.operand(key.shape());
  draft.bind_subject(2);
  draft.operand(value.shape());
  if (query.packed) {
    draft.set("q_num_heads", query.count);
    draft.set("kv_num_heads", key.count);
  }
  const std::int64_t past = !is_padded && random.chance(0.35) ? random.between(1, 3) : 0;
  if (random.chance(0.5)) {
    Shape mask{query.length, past + key.length};
    if (random.chance(0.6)) mask.insert(mask.begin(), random.chance(0.5) ? query.count : 1);
    if (mask.size() == 3 && random.chance(0.7))
      mask.insert(mask.begin(), random.chance(0.5) ? query.batch : 1);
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
  } else if (is_padded) {
    Shape lengths(query.batch);
    const std::int64_t least = random.chance(0.7) ? std::min(query.length, key.length) : 1;
    for (std::int64_t& length : lengths) length = random.between(least, key.length);
    draft.list("nonpad_kv_seqlen", lengths);
  }
  const bool is_causal = draft.flag("is_causal");
  if (random.chance(0.5)) {
    draft.maybe("left_window_size", random.between(-1, 3));
    draft.maybe("right_window_size", random.between(-1, is_causal ? 0 : 3));
  }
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
    draft.operand(positions > 0 ? Shape{positions, pairs} : Shape{heads.batch, heads.length, pairs},
                  Domain::unit);
  if (positions > 0) draft.positions({heads.batch, heads.length}, positions);
}

Results tensor_scatter(const Call& call) {
  const std::int64_t rank = call[0].dim();
  const std::int64_t axis = call.axis(rank);
  const bool circular = call.text("mode") == "circular";
  require(circular || call.text("mode") == "linear", "unknown mode");
  require(axis > 0 && call[1].dim() == rank,
          "axis cannot be the batch, and update must have the cache's rank");
  Shape shape = call.operand(1).shape();
  const std::int64_t written = std::exchange(shape[axis], call[0].size(axis));
  require(call[0].sizes().equals(shape) && written <= shape[axis], "update does not fit the cache");
  require(!call.has(2) || call[2].sizes().equals({shape[0]}),
          "write_indices must have one entry for each sample");
  if (call[1].numel() == 0) throw Unspecified("the update is empty");
  at::Tensor places = along_axis(at::arange(written), axis, rank);
  if (call.has(2)) {
    if (any_set((call[2] < 0) | (call[2] > max_elements)))
      throw Unspecified("a write index is negative or huge");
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
      {"Attention", own, attention, draw_attention, "", 1.5},
      with_check("RotaryEmbedding", check_rotary_embedding, draw_rotary_embedding, "", 0.5),
      {"TensorScatter", moved, tensor_scatter, draw_tensor_scatter, "", 0.5},
  };
}

}  // namespace jostle
