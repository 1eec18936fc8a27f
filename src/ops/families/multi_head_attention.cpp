// ONNX Runtime's Attention and QAttention, which project their input, and MultiHeadAttention, which is given
// the projections.
#include "ops/families/families.hpp"
#include "ops/heads.hpp"
#include "ops/numeric.hpp"
#include "ops/readings.hpp"

namespace jostle {
namespace {

struct Projections {
  at::Tensor queries, keys, values;
  /// How many of the keys are from earlier steps.
  std::int64_t past = 0;

  void prepend(const at::Tensor& past_keys, const at::Tensor& past_values) {
    past = past_keys.dim() == 4 ? past_keys.size(2) : 0;
    require(past_keys.sizes().equals({keys.size(0), keys.size(1), past, keys.size(3)}) &&
                past_values.sizes().equals({keys.size(0), keys.size(1), past, values.size(3)}),
            "the past does not suit the keys and values");
    keys = at::cat({past_keys, keys}, 2);
    values = at::cat({past_values, values}, 2);
  }
};

/// Which keys each query attends, by a mask of ones and zeros, or by where each sequence ends and starts.
at::Tensor unpadded_keys(const Call& call, const at::Tensor& mask, at::IntArrayRef scores) {
  const std::int64_t batch = scores[0];
  const std::int64_t keys = scores[3];
  if (mask.dim() == 4) throw Unsupported("the reference lacks {} with a mask of rank 4", call.node.op);
  if (any_set(mask < 0)) throw Unspecified("the mask has a negative element");
  if (mask.dim() != 1) {
    require(mask.sizes().equals({batch, keys}) || mask.sizes().equals({batch, scores[2], keys}),
            "the mask does not suit the scores");
    return (mask > 0).reshape({batch, 1, -1, keys});
  }
  const bool has_starts = mask.size(0) == 2 * batch && bare_name(call.node.op) != "MultiHeadAttention";
  // The longest form goes on with offsets, for kernels that pack the sequences.
  require(mask.size(0) == batch || has_starts || mask.size(0) == 3 * batch + 2,
          "the mask has the wrong length");
  const at::Tensor bounds = mask.slice(0, 0, has_starts ? 2 * batch : batch).reshape({-1, batch, 1, 1, 1});
  if (any_set(bounds > keys)) throw Unspecified("a sequence is longer than the keys");
  const at::Tensor before_end = at::arange(keys) < bounds[0];
  return has_starts ? before_end & (at::arange(keys) >= bounds[1]) : before_end;
}

struct Attended {
  at::Tensor output;
  /// What the softmax was taken of. Those of masked keys are open.
  at::Tensor logits;
};

Attended attend_padded(const Call& call, Type type, const Projections& given, std::size_t mask,
                       std::optional<std::size_t> bias) {
  const FusedSteps steps(call, type);
  at::Tensor scores = steps.scores(given.queries, given.keys);
  if (bias) scores = steps.biased(scores, *bias);
  at::Tensor logits = scores;
  at::Tensor attends = at::ones({}, at::kBool);
  if (call.has(mask)) {
    attends = unpadded_keys(call, call[mask], scores.sizes());
    logits = steps.masked(logits, attends, real_or(call, "mask_filter_value", -10000));
  }
  if (call.flag("unidirectional")) {
    // With more or fewer new keys than queries, either their first or their last ones may be aligned.
    const std::int64_t first = takes_other_reading(call) ? scores.size(3) - scores.size(2) : given.past;
    const at::Tensor earlier = at::ones(scores.sizes().slice(2), at::kBool).tril(first);
    logits = steps.masked(logits, earlier);
    attends = attends & earlier;
  }
  return {steps.mixed(softmax_of(call, steps.rounded(logits), 3, type), given.values),
          call.wants(3) ? nan_where(~attends, scores) : at::Tensor()};
}

/// Attention and QAttention. The mask is input `mask`, and the past input `past`.
Results project_and_attend(const Call& call, Type type, const at::Tensor& x, const at::Tensor& weights,
                           std::size_t mask, std::size_t past, std::optional<std::size_t> bias) {
  for (const char* name : {"do_rotary", "past_present_share_buffer"}) {
    if (call.flag(name)) throw Unsupported("the reference lacks {} with {}", call.node.op, name);
  }
  require(x.dim() == 3 && weights.dim() == 2 && weights.size(0) == x.size(2),
          "the weights do not suit the input");
  if (x.numel() == 0) throw Unspecified("the input is empty");
  const std::int64_t columns = weights.size(1);
  const Shape sizes = call.list("qkv_hidden_sizes").value_or(Shape(3, columns / 3));
  require(sizes.size() == 3 && std::ranges::min(sizes) > 0 && std::ranges::max(sizes) < columns &&
              sizes[0] == sizes[1] && 2 * sizes[0] + sizes[2] == columns,
          "the weights do not divide into Q, K and V");
  require(!call.has(2) || call[2].sizes().equals({columns}), "the bias does not suit the weights");
  require(!call.has(past) || call.wants(1), "the past needs the present");
  require(!call.wants(1) || sizes[1] == sizes[2], "the present needs keys and values of one size");
  call.reserve({x.size(0), x.size(1), columns});
  const std::int64_t heads = head_count(call);
  const std::vector<at::Tensor> parts = FusedSteps(call, type)
                                            .product(x, weights, call.has(2) ? call[2] : at::Tensor())
                                            .split_with_sizes(sizes, 2);
  Projections given{unpack_heads(parts[0], heads), unpack_heads(parts[1], heads),
                    unpack_heads(parts[2], heads)};
  if (call.has(past)) {
    require(call[past].dim() == 5 && call[past].size(0) == 2, "the past must hold keys and values");
    given.prepend(call[past][0], call[past][1]);
  }
  const Tensor output{type, attend_padded(call, type, given, mask, bias).output};
  if (!call.wants(1)) return output;
  return {output, Tensor{type, at::stack({given.keys, given.values})}};
}

Results projecting_attention(const Call& call) {
  // The kernels say that they do not take both.
  if (call.has(4) && call.has(5)) call.noise.allow_refusal();
  if (call.has(6)) throw Unsupported("the reference lacks {} with past_sequence_length", call.node.op);
  return project_and_attend(call, call.type(), call[0], call[1], 3, 4, 5);
}

Results quantized_attention(const Call& call) {
  require(call[1].dim() == 2 && call.has(2), "it needs a matrix of weights and a bias");
  const auto dequantized = [&](std::size_t index, std::size_t scale, std::size_t zero) {
    const auto parameter = [&](std::size_t which) {
      const Tensor& given = call.operand(which);
      require(given.rank() <= 1 && (given.size() == 1 || (index == 1 && given.size() == call[1].size(1))),
              "a scale or a zero point has the wrong shape");
      return given.as_real();
    };
    const at::Tensor x = call.operand(index).as_real();
    return (call.has(zero) ? x - parameter(zero) : x) * parameter(scale);
  };
  return project_and_attend(call, call.type(2), dequantized(0, 3, 6), dequantized(1, 4, 7), 5, 8,
                            std::nullopt);
}

/// The projections of MultiHeadAttention, from any of its layouts, with their bias.
Projections given_projections(const Call& call) {
  const std::int64_t heads = head_count(call);
  // Those that are stacked in the operand at `index`, which is [batch, length, heads, count, width].
  const auto unstacked = [&](std::size_t index, std::int64_t count) {
    require(call[index].dim() == 5 && call[index].size(2) == heads && call[index].size(3) == count &&
                !call.has(2),
            "a packed operand has the wrong shape");
    if (call[index].numel() == 0) throw Unspecified("an operand is empty");
    return call[index].transpose(1, 2).unbind(3);
  };
  std::vector<at::Tensor> parts = call.has(1) ? std::vector{unpack_heads(call[0], heads)} : unstacked(0, 3);
  const bool is_cached = call.has(1) && call[1].dim() == 4;
  if (is_cached) {
    require(call[2].sizes() == call[1].sizes() && !call.has(6), "cached keys need such values, and no past");
    if (call[1].numel() == 0) throw Unspecified("an operand is empty");
    parts.insert(parts.end(), {call[1], call[2]});
  } else if (call.has(2)) {
    parts.insert(parts.end(), {unpack_heads(call[1], heads), unpack_heads(call[2], heads)});
  } else if (call.has(1)) {
    std::ranges::move(unstacked(1, 2), std::back_inserter(parts));
  }
  const std::int64_t width = parts[0].size(3);
  require(parts[1].sizes().equals({parts[0].size(0), heads, parts[1].size(2), width}) &&
              parts[2].sizes().slice(0, 3) == parts[1].sizes().slice(0, 3),
          "the keys and values do not suit the queries");
  if (call.has(3)) {
    require(call[3].sizes().equals({heads * (2 * width + parts[2].size(3))}), "the bias has the wrong shape");
    if (is_cached && any_set(call[3].slice(0, heads * width) != 0))
      throw Unspecified("cached keys and values may have their bias already");
    const auto biases = call[3].split_with_sizes({heads * width, heads * width, heads * parts[2].size(3)});
    for (std::size_t i = 0; i < parts.size(); ++i)
      parts[i] = FusedSteps(call, call.type()).rounded(parts[i] + biases[i].reshape({heads, 1, -1}));
  }
  return {parts[0], parts[1], parts[2]};
}

Results multi_head_attention(const Call& call) {
  if (call.has(8) || call.has(9))
    throw Unsupported("the reference lacks {} with a shared cache", call.node.op);
  require(call.has(6) == call.has(7) && call.wants(1) == call.wants(2), "keys and values go together");
  Projections given = given_projections(call);
  if (call.has(6)) given.prepend(call[6], call[7]);
  const auto [output, logits] = attend_padded(call, call.type(), given, 4, 5);
  return {Tensor{.data = output}, Tensor{.data = given.keys}, Tensor{.data = given.values},
          Tensor{call.type(), logits}};
}

/// Adds a mask for scores of this shape in one of its forms, or leaves the input out.
void draw_padding_mask(Draft& draft, const Shape& scores, bool may_have_starts) {
  Random& random = draft.random;
  if (random.chance(0.4)) return draft.omit();
  if (random.chance(0.3))
    draft.set("mask_filter_value", random.one_of({-3.4028234663852886e38, -1e9, -100.0}));
  const std::int64_t batch = scores[0];
  if (random.chance(0.55)) {
    const Shape shape = random.chance(0.6) ? Shape{batch, scores[3]} : Shape{batch, scores[2], scores[3]};
    return draft.parameter(generate_elements<std::int64_t>(shape, [&] { return random.chance(0.7); }));
  }
  Shape bounds(batch);
  for (std::int64_t& end : bounds) end = random.between(1, scores[3]);
  if (may_have_starts && random.chance(0.4)) {
    for (std::int64_t i = 0; i < batch; ++i) bounds.push_back(random.between(0, bounds[i] - 1));
  } else if (random.chance(0.2)) {
    for (const std::int64_t length : {scores[2], scores[3]}) {
      for (std::int64_t i = 0; i <= batch; ++i) bounds.push_back(i * length);
    }
  }
  draft.parameter(integer_list(bounds));
}

void draw_scoring(Draft& draft, std::int64_t heads) {
  draft.set("num_heads", heads);
  draft.flag("unidirectional");
  if (draft.random.chance(0.3)) draft.set("scale", draft.random.one_of({0.125, 0.3, 1.0}));
}

/// Adds the input of an operator that projects it, and returns the sizes of a projection and its own width.
std::pair<PackedHeads, std::int64_t> draw_projected_input(Draft& draft) {
  Random& random = draft.random;
  Shape shape = draft.subject_shape();
  if (shape.size() != 3 || checked_size(shape) == 0)
    shape = {random.between(1, 3), std::max<std::int64_t>(draft.size(), 1), random.between(1, 17)};
  subject_or_operand(draft, shape);
  const PackedHeads heads{
      shape[0], shape[1], random.between(1, 3),
      random.chance(0.5) ? std::max<std::int64_t>(draft.size(), 1) : random.one_of({8, 16})};
  draw_scoring(draft, heads.count);
  return {heads, shape[2]};
}

void draw_stacked_past(Draft& draft, const PackedHeads& heads, std::int64_t past) {
  if (past == 0) return draft.omit();
  draft.operand({2, heads.batch, heads.count, past, heads.width});
  draft.outputs(2);
}

void draw_projecting_attention(Draft& draft) {
  Random& random = draft.random;
  const auto [heads, input_width] = draw_projected_input(draft);
  const std::int64_t past = random.chance(0.35) ? draft.size() : 0;
  Shape sizes(3, heads.count * heads.width);
  if (random.chance(0.3)) {
    if (past == 0) sizes[2] = heads.count * random.between(1, 17);
    draft.set("qkv_hidden_sizes", sizes);
  }
  draft.operand({input_width, 2 * sizes[0] + sizes[2]}, Domain::unit);
  optional_operand(draft, 0.95, {2 * sizes[0] + sizes[2]});
  const Shape scores{heads.batch, heads.count, heads.length, past + heads.length};
  draw_padding_mask(draft, scores, /*may_have_starts=*/true);
  draw_stacked_past(draft, heads, past);
  draw_score_bias(draft, past == 0 ? 0.4 : 0, scores);
}

void draw_quantized_attention(Draft& draft) {
  Random& random = draft.random;
  const auto [heads, input_width] = draw_projected_input(draft);
  const std::int64_t columns = 3 * heads.count * heads.width;
  draft.operand({input_width, columns});
  draft.operand({columns});
  const Shape per_weight = random.chance(0.5) ? Shape{columns} : Shape{};
  for (const Shape& shape : {Shape{}, per_weight})
    draft.parameter(generate_elements<double>(shape, [&] { return random.uniform(0.005, 0.1); }));
  const std::int64_t past = random.chance(0.3) ? draft.size() : 0;
  draw_padding_mask(draft, {heads.batch, heads.count, heads.length, past + heads.length},
                    /*may_have_starts=*/false);
  optional_operand(draft, 0.7, {});
  optional_operand(draft, 0.7, per_weight);
  draw_stacked_past(draft, heads, past);
}

void draw_multi_head_attention(Draft& draft) {
  Random& random = draft.random;
  const PackedHeads query = draw_packed_heads(draft);
  draw_scoring(draft, query.count);
  PackedHeads key = query;
  if (random.chance(0.4)) key.length = std::max<std::int64_t>(draft.size(), 1);
  const bool is_cached = random.chance(0.15);
  const std::int64_t past = !is_cached && random.chance(0.35) ? draft.size() : 0;
  PackedHeads value = key;
  if (!is_cached && past == 0 && random.chance(0.3)) value.width = random.between(1, 17);
  const Shape cached{key.batch, key.count, key.length, key.width};
  draft.operand(is_cached ? cached : key.shape(), Domain::unit);
  draft.operand(is_cached ? cached : value.shape());
  optional_operand(draft, is_cached ? 0 : 0.4, {query.count * (2 * query.width + value.width)}, Domain::unit);
  const Shape scores{query.batch, query.count, query.length, past + key.length};
  draw_padding_mask(draft, scores, /*may_have_starts=*/false);
  draw_score_bias(draft, 0.3, scores);
  for (int part = 0; past > 0 && part < 2; ++part) draft.operand({key.batch, key.count, past, key.width});
  if (random.chance(past > 0 ? 0.9 : 0.25)) draft.outputs(random.chance(0.8) ? 3 : 4);
}

}  // namespace

Operators multi_head_attention_operators() {
  using enum Rounding;
  return {
      {"com.microsoft.Attention", own, projecting_attention, draw_projecting_attention, "", 0.4},
      {"com.microsoft.QAttention", own, quantized_attention, draw_quantized_attention, "", 0.4},
      {"com.microsoft.MultiHeadAttention", own, multi_head_attention, draw_multi_head_attention, "", 0.5},
  };
}

}  // namespace jostle
