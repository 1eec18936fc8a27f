// ONNX Runtime's layer normalisations, alone and fused with the sums before them or the gate after them. A
// "simplified" one divides by the root of the mean square, without centring.
#include "ops/compose.hpp"
#include "ops/families/families.hpp"
#include "ops/heads.hpp"
#include "ops/numeric.hpp"

namespace jostle {
namespace {

struct NormalizedRows {
  Tensor y, mean, inverse_deviation;
};

/// Normalises the axes of `x` from `axis` on. `shift` may be empty.
NormalizedRows normalize_centred(const Call& call, const Tensor& x, std::int64_t axis, const Tensor& scale,
                                 const Tensor& shift, Type stash = Type::float32) {
  const std::vector<Tensor> all =
      apply_all(call, "LayerNormalization", {x, scale, shift},
                {{"axis", axis}, {"epsilon", call.real("epsilon")}, {"stash_type", onnx_code(stash)}}, 3);
  return {all[0], all[1], all[2]};
}

/// The same without centring, which leaves the mean open.
NormalizedRows normalize_uncentred(const Call& call, const Tensor& x, std::int64_t axis, const Tensor& scale,
                                   Type stash = Type::float32) {
  const Shape axes = all_axes(x.rank(), front_axis(axis, x.rank()));
  const std::int64_t terms = c10::multiply_integers(x.data.sizes().slice(axes.front()));
  if (terms == 0) throw Unspecified("the mean of nothing is open");
  require(broadcasts_into(scale.data.sizes(), x.data.sizes()), "the scale must broadcast to the input");
  const Summation squares(call, terms, x.type == Type::float64 ? stash : x.type);
  const at::Tensor inverse =
      squares.result((squares.factor(x.data).square().mean(axes, true) + call.real("epsilon")).rsqrt());
  const Summation product(call, 1, x.type);
  const at::Tensor unit = call.noise.used(product.factor(x.data) * inverse, x.type);
  return {{x.type, product.result(unit * product.factor(scale.data))},
          {stash, at::full_like(inverse, NAN)},
          {stash, inverse}};
}

const Tensor& row_parameter(const Call& call, std::size_t index, const Tensor& x) {
  static const Tensor omitted;
  if (!call.has(index) && call.schema.input(index).optional) return omitted;
  require(call[index].sizes().equals({x.data.size(-1)}), "a parameter must have one entry for each column");
  return call.operand(index);
}

bool is_simplified(std::string_view op) { return mentions(op, "Simplified"); }

Results runtime_layer_normalization(const Call& call) {
  const Type stash = type_from_onnx(call.integer("stash_type"));
  require(stash == Type::float32 || stash == Type::float64, "stash_type must be float or double");
  // The result has the type of the scale, and may be computed in either.
  const Tensor x{std::ranges::max({call.type(), call.type(1)}, {},
                                  [](Type type) { return format_of(type).relative_error; }),
                 call[0]};
  const std::int64_t axis = call.integer("axis");
  if (is_simplified(call.node.op)) {
    const NormalizedRows rows = normalize_uncentred(call, x, axis, call.operand(1), stash);
    return {Tensor{call.type(1), rows.y.data}, rows.inverse_deviation};
  }
  const NormalizedRows rows =
      normalize_centred(call, x, axis, call.operand(1), call.has(2) ? call.operand(2) : Tensor(), stash);
  return {Tensor{call.type(1), rows.y.data}, rows.mean, rows.inverse_deviation};
}

void draw_fused_epsilon(Draft& draft) {
  draft.maybe("epsilon", draft.random.one_of({1e-6, 1e-5, 1e-3, 0.1}));
}

void draw_simplified_layer_normalization(Draft& draft) {
  const Shape shape = draft.filled_subject(1);
  const Shape normalized(shape.begin() + draft.axis(std::ssize(shape)), shape.end());
  draft.bind_subject(1);
  draft.random.chance(0.8) ? draft.operand(normalized) : draft.broadcast_into(shape);
  draw_fused_epsilon(draft);
  if (draft.random.chance(0.15)) draft.outputs(draft.schema.outputs.size());
}

Results skip_layer_normalization(const Call& call) {
  const at::IntArrayRef sizes = call[0].sizes();
  const at::IntArrayRef skip = call[1].sizes();
  const bool simplified = is_simplified(call.node.op);
  require(sizes.size() == 2 || sizes.size() == 3, "the input must have rank 2 or 3");
  require(skip.size() >= 2 && broadcasts_into(skip, sizes) &&
              skip.slice(skip.size() - 2) == sizes.slice(sizes.size() - 2),
          "skip may differ from the input only in the batch");
  const Tensor& scale = row_parameter(call, 2, call.operand(0));
  const Tensor& bias = row_parameter(call, simplified ? 3 : 4, call.operand(0));
  const Summation sum(call, 3);
  const at::Tensor both = sum.term(call[0]) + sum.term(call[1]);
  const Tensor x{call.type(), sum.result(bias.data.defined() ? both + sum.term(bias.data) : both)};
  const Tensor used{x.type, call.noise.used(x.data, x.type)};
  const NormalizedRows rows = simplified ? normalize_uncentred(call, used, -1, scale)
                                         : normalize_centred(call, x, -1, scale, row_parameter(call, 3, x));
  return {rows.y, rows.mean, rows.inverse_deviation, x};
}

void draw_skip_layer_normalization(Draft& draft) {
  Random& random = draft.random;
  Shape shape = draft.filled_subject(2, 3);
  if (shape.size() == 3 && !is_simplified(draft.schema.op) && random.chance(0.3)) {
    shape[0] = 1;
    if (random.chance(0.5)) shape.erase(shape.begin());
  }
  draft.operand(shape);
  draft.operand({shape.back()});
  if (draft.has("beta")) optional_operand(draft, 0.7, {shape.back()});
  optional_operand(draft, 0.5, {shape.back()});
  draw_fused_epsilon(draft);
  if (random.chance(0.5)) return;
  draft.outputs(4);
  // Only training needs the statistics.
  if (random.chance(0.1)) return;
  draft.omit_output(1);
  draft.omit_output(2);
}

/// How many words each row of the mask has. It is open unless they all come before the padding.
at::Tensor word_counts(const Call& call) {
  const at::Tensor mask = call.has(7) ? call[7] : at::full_like(call[0], -1);
  const at::Tensor counts = mask.sum(1, true);
  const at::Tensor padded_right = (at::arange(mask.size(1)) < counts).to(at::kLong);
  return call.noise.undefined(counts.squeeze(1), (mask != padded_right).any(1), Type::int32);
}

Results embed_layer_normalization(const Call& call) {
  const at::Tensor& words = call[0];
  require(words.dim() == 2 && call[2].dim() == 2, "input_ids and word_embedding must have rank 2");
  require(call.has(1) == call.has(4), "segment_ids and segment_embedding go together");
  for (const std::size_t index : {1, 7, 8}) {
    require(!call.has(index) || call[index].sizes() == words.sizes() ||
                (index == 8 && call[index].sizes().equals({1, words.size(1)})),
            "an operand does not suit input_ids");
  }
  if (words.numel() == 0) throw Unspecified("the input is empty");
  call.reserve({words.numel(), call[2].size(1)});
  const Summation sum(call, 3, call.type(2));
  const auto looked_up = [&](std::size_t table, const at::Tensor& ids) {
    require(call[table].dim() == 2 && call[table].size(1) == call[2].size(1), "the tables differ in width");
    require(!any_set((ids < 0) | (ids >= call[table].size(0))), "an id is out of range");
    return sum.term(call[table].index({ids}));
  };
  at::Tensor total = looked_up(2, words) + looked_up(3, call.has(8) ? call[8] : at::arange(words.size(1)));
  if (call.has(1)) total = total + looked_up(4, call[1]);
  // The documentation leaves the segments out of embedding_sum, but the optimiser relies on their being in.
  const Tensor x{call.type(2), sum.result(total)};
  const Tensor y = normalize_centred(call, x, -1, row_parameter(call, 5, x), row_parameter(call, 6, x)).y;
  return {y, Tensor{Type::int32, call.wants(1) ? word_counts(call) : at::Tensor()}, x};
}

void draw_embed_layer_normalization(Draft& draft) {
  Random& random = draft.random;
  const Shape table = draft.subject_shape(2, 2);
  if (checked_size(table) == 0) throw Misfit("empty");
  const Shape tokens{random.between(1, 3), std::max<std::int64_t>(draft.size(), 1)};
  const std::int64_t positions = tokens[1] + random.between(0, 2);
  const bool has_segments = random.chance(0.6);
  draft.positions(tokens, table[0]);
  has_segments ? draft.positions(tokens, 2) : draft.omit();
  draft.subject();
  draft.operand({positions, table[1]});
  optional_operand(draft, has_segments ? 1 : 0, {2, table[1]});
  for (int parameter = 0; parameter < 2; ++parameter) draft.operand({table[1]});
  const bool has_mask = random.chance(0.6);
  const at::Tensor lengths =
      generate_elements<std::int64_t>({tokens[0], 1}, [&] { return random.between(0, tokens[1]); });
  has_mask ? draft.parameter((at::arange(tokens[1]) < lengths).to(at::kLong)) : draft.omit();
  if (random.chance(0.4)) draft.positions({random.chance(0.5) ? 1 : tokens[0], tokens[1]}, positions);
  draw_fused_epsilon(draft);
  draft.outputs(random.chance(0.3) ? 3 : (has_mask ? 2 : 1));
  if (!has_mask) draft.omit_output(1);
}

Results gated_rms_normalization(const Call& call) {
  require(call[0].dim() >= 1 && call[1].dim() == 1 && call[1].numel() > 0 &&
              call[0].size(-1) % call[1].numel() == 0 && call[2].sizes() == call[0].sizes(),
          "scale and gate do not suit X");
  const std::string& activation = call.text("activation");
  require(activation == "silu" || activation == "swish" || activation == "sigmoid", "unknown activation");
  const Tensor groups{call.type(), call[0].reshape({call[0].numel() / call[1].numel(), call[1].numel()})};
  const Tensor y{call.type(),
                 normalize_uncentred(call, groups, -1, call.operand(1)).y.data.reshape_as(call[0])};
  Tensor gate = apply(call, "Sigmoid", {call.operand(2)});
  if (activation != "sigmoid") gate = apply(call, "Mul", {call.operand(2), gate});
  return apply(call, "Mul", {y, gate});
}

void draw_gated_rms_normalization(Draft& draft) {
  const Shape shape = draft.filled_subject(1);
  draft.operand({shape.back() / draw_divisor(draft.random, shape.back())});
  draft.operand(shape);
  draft.choice("activation", {"silu", "swish", "sigmoid"});
  draw_fused_epsilon(draft);
}

}  // namespace

Operators fused_normalization_operators() {
  using enum Rounding;
  const std::string skip = "com.microsoft.SkipLayerNormalization";
  return {
      {"onnxruntime.LayerNormalization", own, runtime_layer_normalization, nullptr, "LayerNormalization"},
      {"onnxruntime.SimplifiedLayerNormalization", own, runtime_layer_normalization,
       draw_simplified_layer_normalization, "", 0.3},
      {skip, own, skip_layer_normalization, draw_skip_layer_normalization, skip, 0.5},
      {"com.microsoft.SkipSimplifiedLayerNormalization", own, skip_layer_normalization,
       draw_skip_layer_normalization, skip, 0.5},
      {"com.microsoft.EmbedLayerNormalization", own, embed_layer_normalization,
       draw_embed_layer_normalization, "", 0.5, 2},
      {"com.microsoft.GatedRMSNorm", own, gated_rms_normalization, draw_gated_rms_normalization, "", 0.15},
  };
}

}  // namespace jostle
