// ONNX Runtime's GroupQueryAttention: one step of a decoder, which appends its tokens to a cache of keys and
// values in which each sequence of the batch has its own length.
#include "ops/families/families.hpp"
#include "ops/heads.hpp"
#include "ops/numeric.hpp"

namespace jostle {
namespace {

namespace gqa {
enum Input : std::uint8_t {
  query,
  key,
  value,
  past_key,
  past_value,
  seqlens_k,
  total_sequence_length,
  cos_cache,
  sin_cache,
  position_ids,
  attention_bias,
  head_sink,
  k_scale,
  v_scale,
  q_norm_weight,
  k_norm_weight,
  query_seqlens,
};
}  // namespace gqa

/// The new queries, keys and values.
std::vector<at::Tensor> new_tokens(const Call& call) {
  const std::int64_t heads = head_count(call);
  const std::int64_t groups = head_count(call, "kv_num_heads");
  require(heads % groups == 0, "kv_num_heads must divide num_heads");
  require(call.has(gqa::key) == call.has(gqa::value), "keys and values go together");
  if (!call.has(gqa::key))
    return unpack_heads(call[0], heads + 2 * groups).split_with_sizes({heads, groups, groups}, 1);
  const at::Tensor queries = unpack_heads(call[0], heads);
  const at::Tensor keys = unpack_heads(call[gqa::key], groups);
  require(keys.sizes().equals({queries.size(0), groups, queries.size(2), queries.size(3)}) &&
              call[gqa::value].sizes() == call[gqa::key].sizes(),
          "the keys and values do not suit the queries");
  return {queries, keys, unpack_heads(call[gqa::value], groups)};
}

/// Where the tokens of a step lie in their sequences. Each tensor has one row for each sequence.
class CacheStep {
 public:
  CacheStep(const Call& call, const at::Tensor& keys)
      : total(call.scalar(gqa::total_sequence_length)),
        length_(keys.size(2)),
        window_(call.flag("sliding_window_cache") ? call.integer("local_window_size") : 0) {
    const std::int64_t batch = keys.size(0);
    const bool has_past = call.has(gqa::past_key);
    require(has_past == call.has(gqa::past_value) && call.wants(1) == call.wants(2),
            "keys and values go together");
    capacity_ = has_past && call[gqa::past_key].dim() == 4 ? call[gqa::past_key].size(2) : 0;
    for (const gqa::Input past : {gqa::past_key, gqa::past_value}) {
      require(!has_past || (call[past].sizes().equals({batch, keys.size(1), capacity_, keys.size(3)}) &&
                            call.type(past) == call.type()),
              "the past does not suit the keys and values");
    }
    require(!call.flag("sliding_window_cache") || (window_ > 0 && window_ <= capacity_),
            "the cache must hold the window");
    // The model builder may give it a second axis.
    require(call[gqa::seqlens_k].sizes().equals({batch}) || call[gqa::seqlens_k].sizes().equals({batch, 1}),
            "seqlens_k must have one entry for each sequence");
    after = call[gqa::seqlens_k].reshape({batch, 1}) + 1;
    require(total >= length_ && !any_set((after < 1) | (after > total)),
            "a length exceeds total_sequence_length, or is not positive");
    call.reserve({batch, keys.size(1), total, keys.size(3)});
    before = after - added_tokens(call);
    require(!any_set(resident(before) > capacity_), "the past is shorter than seqlens_k says");
  }

  bool is_first_prompt(const Call& call) const { return total == length_ && !call.has(gqa::query_seqlens); }
  /// Of the new tokens. Those from `after` on are padding.
  at::Tensor positions() const { return before + at::arange(length_); }

  /// The keys or values at each position up to `total`. Those that the cache does not hold are zeros.
  at::Tensor history(const Call& call, gqa::Input past, const at::Tensor& added) const {
    const at::Tensor position = at::arange(total);
    const at::Tensor evicted = before - resident(before);
    const at::Tensor rows = at::where(position < before, position - evicted, position - before + capacity_);
    return take_rows(call.has(past) ? at::cat({call[past], added}, 2) : added, rows,
                     (position >= evicted) & (position < after), 0);
  }

  /// The cache after the step. Rows past its tokens are open.
  at::Tensor present(const at::Tensor& history) const {
    const at::Tensor row = at::arange(present_rows());
    return take_rows(history, row + after - resident(after), row < resident(after), NAN);
  }

  std::int64_t total;
  /// How many tokens each sequence has before and after the step.
  at::Tensor before, after;

 private:
  std::int64_t present_rows() const { return window_ > 0 ? capacity_ : std::max(total, capacity_); }

  /// How many of the new tokens of each sequence are not padding.
  at::Tensor added_tokens(const Call& call) const {
    const at::Tensor most = after.clamp_max(length_);
    if (!call.has(gqa::query_seqlens)) {
      require(window_ > 0 || total == capacity_ + length_ || total <= capacity_,
              "the cache must grow by the new tokens, or have room for them");
      require(length_ == 1 || total == length_ || (after.size(0) == 1 && !any_set(after < length_)),
              "several tokens after a past need a batch of one without padding");
      // With a windowed cache, the kernel asks for query_seqlens to know the padding.
      if (window_ > 0 && any_set(after < length_)) call.noise.allow_refusal();
      return most;
    }
    require(call.flag("causal") && call.has(gqa::past_key) && call.wants(1) &&
                call[gqa::query_seqlens].sizes().equals({after.size(0)}),
            "query_seqlens needs causal attention, a cache, and one entry for each sequence");
    const at::Tensor added = call[gqa::query_seqlens].unsqueeze(1);
    require(!any_set((added < 0) | (added > most)), "query_seqlens is out of range");
    require(window_ > 0 || !any_set(after - added + length_ > present_rows()),
            "the cache has no room for the padding");
    return added;
  }

  /// How many of a sequence's `tokens` the cache holds. A full windowed one drops all that it can spare.
  at::Tensor resident(const at::Tensor& tokens) const {
    if (window_ == 0) return tokens;
    return at::where(tokens <= capacity_, tokens,
                     window_ + (tokens - window_).remainder(capacity_ - window_ + 1));
  }

  static at::Tensor take_rows(const at::Tensor& x, const at::Tensor& rows, const at::Tensor& held,
                              double rest) {
    const Shape shape{x.size(0), 1, rows.size(1), 1};
    const at::Tensor taken = x.take_along_dim(rows.clamp(0, x.size(2) - 1).reshape(shape).to(x.device()), 2);
    return taken.masked_fill(~held.reshape(shape).to(x.device()), rest);
  }

  std::int64_t length_;
  /// 0 unless the cache holds only a window.
  std::int64_t window_;
  std::int64_t capacity_ = 0;
};

void rotate_new_tokens(const Call& call, const CacheStep& step, at::Tensor& queries, at::Tensor& keys) {
  require(call.has(gqa::cos_cache) == call.has(gqa::sin_cache), "cos_cache and sin_cache go together");
  at::Tensor positions = step.positions();
  if (call.has(gqa::position_ids)) {
    const at::Tensor& given = call[gqa::position_ids];
    require(given.sizes() == positions.sizes(), "position_ids does not suit the queries");
    positions = step.is_first_prompt(call) ? positions + given[0][0] : given;
  }
  if (!call.flag("do_rotary") && !call.has(gqa::cos_cache)) return;
  const at::Tensor& cos = call[gqa::cos_cache];
  const at::Tensor& sin = call[gqa::sin_cache];
  require(cos.dim() == 2 && cos.sizes() == sin.sizes() && cos.numel() > 0 && 2 * cos.size(1) <= keys.size(3),
          "cos_cache and sin_cache have the wrong shape");
  // The kernels state these limits.
  if (keys.size(3) % 16 != 0 || cos.size(1) % 8 != 0 || cos.size(0) < step.total) call.noise.allow_refusal();
  if (!call.flag("do_rotary")) return;
  require(!any_set((positions < 0) | (positions >= cos.size(0))), "a position is out of range");
  for (at::Tensor* x : {&queries, &keys}) {
    *x = FusedSteps(call, call.type())
             .rotated(*x, cos.index({positions}), sin.index({positions}), call.flag("rotary_interleaved"));
  }
}

/// [batch, 1, queries, total]: which positions each new token attends.
at::Tensor visible_positions(const Call& call, const CacheStep& step) {
  const std::int64_t window = call.integer("local_window_size");
  require(call.integer("causal") == 1 || (call.integer("causal") == 0 && window == -1),
          "causal must be 1, or else 0 without a window");
  if (window == 0 || window < -1) throw Unspecified("the window is empty");
  const at::Tensor last = step.after.unsqueeze(2) - 1;
  const at::Tensor position = at::arange(step.total);
  if (!call.flag("causal")) return (position <= last).unsqueeze(1);
  const at::Tensor distance = at::minimum(step.positions().unsqueeze(2), last) - position;
  return ((distance >= 0) & (distance < (window > 0 ? window : step.total))).unsqueeze(1);
}

/// The softmax, in which a sink may take a share that goes to no key.
at::Tensor weights_beside_sink(const Call& call, const at::Tensor& logits) {
  if (!call.has(gqa::head_sink) && call.integer("smooth_softmax") != 1)
    return softmax_of(call, logits, 3, call.type());
  const at::Tensor sink =
      call.has(gqa::head_sink) ? call[gqa::head_sink] : at::zeros({logits.size(1)}, logits.options());
  require(sink.sizes().equals({logits.size(1)}), "head_sink must have one entry for each head");
  const at::Tensor column = along_axis(sink, 1, 4).expand({logits.size(0), -1, logits.size(2), 1});
  return softmax_of(call, at::cat({logits, column}, 3), 3, call.type()).slice(3, 0, -1);
}

Results group_query_attention(const Call& call) {
  if (call.has(gqa::k_scale) || call.has(gqa::v_scale) || call.text("k_quant_type") != "NONE" ||
      call.text("v_quant_type") != "NONE" || call.flag("kv_cache_bit_width"))
    throw Unsupported("the reference lacks {} with a quantised cache", call.node.op);
  if (call.has(gqa::q_norm_weight) || call.has(gqa::k_norm_weight))
    throw Unsupported("the reference lacks {} with normalised heads", call.node.op);
  if (call.has(gqa::key) && call[gqa::key].dim() == 3 && call[0].dim() == 3 &&
      call[gqa::key].size(1) != call[0].size(1))
    throw Unsupported("the reference lacks {} with more or fewer new keys than queries", call.node.op);
  const std::int64_t shown = call.integer("qk_output");
  require(shown >= 0 && shown <= 2 && (shown > 0) == call.wants(3), "qk_output does not suit the outputs");
  const double cap = real_or(call, "softcap", 0);
  if (cap < 0) throw Unspecified("softcap is negative");

  std::vector<at::Tensor> added = new_tokens(call);
  if (added[0].size(3) % 8 != 0) call.noise.allow_refusal();
  const CacheStep step(call, added[1]);
  rotate_new_tokens(call, step, added[0], added[1]);
  const at::Tensor keys = step.history(call, gqa::past_key, added[1]);
  const at::Tensor values = step.history(call, gqa::past_value, added[2]);

  const FusedSteps steps(call, call.type());
  at::Tensor scores = steps.scores(added[0], keys);
  if (cap > 0) scores = cap * call.noise.approximated(steps.rounded(steps.rounded(scores / cap).tanh()));
  scores = steps.rounded(steps.biased(scores, gqa::attention_bias));
  const at::Tensor visible = visible_positions(call, step);
  const at::Tensor weights = weights_beside_sink(call, steps.masked(scores, visible));
  const at::Tensor is_padding = (step.positions() >= step.after).unsqueeze(2);
  Results results = nan_where(is_padding, steps.mixed(weights, values));
  for (const at::Tensor& history : {keys, values})
    results.values.push_back({call.type(), step.present(history)});
  if (shown > 0) {
    const at::Tensor is_open = shown == 1 ? ~visible : at::arange(step.total) >= along_axis(step.after, 0, 4);
    results.values.push_back(
        {.data = nan_where(is_open | is_padding.unsqueeze(1), shown == 1 ? scores : weights)});
  }
  return results;
}

/// The lengths of a step: a first prompt, one more token, or a further chunk of a prompt.
struct DrawnStep {
  std::int64_t total = 0;
  std::int64_t capacity = 0;
  Shape last_positions, counts;
};

DrawnStep draw_step(Draft& draft, const PackedHeads& heads, bool has_counts) {
  Random& random = draft.random;
  const bool may_continue = has_counts || heads.length == 1 || heads.batch == 1;
  const std::int64_t past = may_continue && random.chance(0.75) ? draft.size() : 0;
  DrawnStep step{past + heads.length, past};
  // A cache of a fixed size has room for the tokens to come.
  if (random.chance(0.3)) step.capacity = step.total + random.between(0, 3);
  for (std::int64_t sequence = 0; sequence < heads.batch; ++sequence) {
    const bool is_ragged = sequence > 0 && random.chance(0.5);
    const std::int64_t before = is_ragged ? random.between(0, past) : past;
    const bool is_padded = has_counts ? random.chance(0.5) : is_ragged && past == 0;
    step.counts.push_back(is_padded ? random.between(before > 0 ? 0 : 1, heads.length) : heads.length);
    step.last_positions.push_back(before + step.counts.back() - 1);
  }
  return step;
}

void draw_group_query_attention(Draft& draft) {
  Random& random = draft.random;
  const bool rotates = random.chance(0.5);
  const bool is_packed = random.chance(0.4);
  PackedHeads query = draw_packed_heads(draft, rotates ? 16 : 8, is_packed ? 3 : 1);
  PackedHeads key = query;
  key.count = draw_divisor(random, query.count);
  if (is_packed) {
    while (3 * key.count > query.count || query.count % key.count != 0) --key.count;
    query.count -= 2 * key.count;
  }
  draft.set("num_heads", query.count);
  draft.set("kv_num_heads", key.count);
  optional_operand(draft, is_packed ? 0 : 1, key.shape(), Domain::unit);
  optional_operand(draft, is_packed ? 0 : 1, key.shape());

  const bool has_counts = random.chance(0.12);
  DrawnStep step = draw_step(draft, query, has_counts);
  bool slides = false;
  if (random.chance(0.35)) {
    const std::int64_t window = random.between(1, step.total + 1);
    draft.set("local_window_size", window);
    slides = random.chance(0.3);
    if (slides) draft.set("sliding_window_cache", 1);
    if (slides) step.capacity = window + random.between(0, 3);
  } else if (!has_counts && random.chance(0.1)) {
    draft.set("causal", 0);
  }
  draft.bind_subject(gqa::past_key);
  const bool has_past = step.capacity > 0 || has_counts || random.chance(0.2);
  for (const Domain domain : {Domain::unit, Domain::any})
    optional_operand(draft, has_past ? 1 : 0, {key.batch, key.count, step.capacity, key.width}, domain);
  draft.parameter(integer_list(step.last_positions));
  draft.parameter(at::full(random.chance(0.5) ? Shape{} : Shape{1}, step.total));

  const Shape angles{step.total + random.between(0, 3),
                     random.chance(0.6) || !rotates ? key.width / 2 : 8 * random.between(1, key.width / 16)};
  for (int cache = 0; cache < 2; ++cache) optional_operand(draft, rotates ? 1 : 0, angles, Domain::unit);
  if (rotates) draft.set("do_rotary", 1);
  if (rotates) draft.flag("rotary_interleaved");
  if (rotates && random.chance(0.3)) {
    draft.positions({query.batch, query.length}, angles[0] - query.length + 1);
  } else {
    draft.omit();
  }
  draw_score_bias(draft, 0.25, {query.batch, query.count, query.length, step.total});
  optional_operand(draft, 0.2, {query.count});
  if (has_counts) draft.list("query_seqlens", step.counts);
  if (random.chance(0.15)) draft.set("smooth_softmax", 1);
  if (random.chance(0.25)) draft.set("softcap", random.one_of({1.0, 5.0, 50.0}));
  if (random.chance(0.4)) draft.set("scale", random.one_of({0.125, 0.3, 1.0}));
  const bool shows_scores = !slides && random.chance(0.12);
  if (shows_scores) draft.set("qk_output", random.between(1, 2));
  draft.outputs(shows_scores ? 4 : 3);
}

}  // namespace

Operators group_query_attention_operators() {
  return {{"com.microsoft.GroupQueryAttention", Rounding::own, group_query_attention,
           draw_group_query_attention, "", 0.7}};
}

}  // namespace jostle
