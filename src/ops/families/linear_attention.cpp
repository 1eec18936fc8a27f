// The layers of ONNX Runtime that carry a state of a fixed size from step to step, in place of a growing
// cache.
#include "ops/compose.hpp"
#include "ops/families/families.hpp"
#include "ops/heads.hpp"

namespace jostle {
namespace {

/// These attributes choose forms that only its CUDA kernels have.
void require_defaults(const Call& call, const Names& names) {
  for (const std::string& name : names) {
    if (call.integer(name) != std::get<std::int64_t>(call.schema.attributes.at(name).value_or(0)))
      throw Unsupported("the reference lacks {} with {}", call.node.op, name);
  }
}

Results runtime_linear_attention(const Call& call) {
  require_defaults(call, {"state_window"});
  const std::string& rule = call.text("update_rule");
  const bool decays = rule == "gated" || rule == "gated_delta";
  const bool corrects = rule == "delta" || rule == "gated_delta";
  require(decays || corrects || rule == "linear", "unknown update_rule");
  if ((call.has(4) && !decays) || (call.has(5) && !corrects))
    throw Unspecified("the rule has no use for a gate");
  const std::int64_t query_heads = head_count(call, "q_num_heads");
  const std::int64_t heads = head_count(call, "kv_num_heads");
  const std::int64_t output_heads = std::max(query_heads, heads);
  require(output_heads % std::min(query_heads, heads) == 0, "one number of heads must divide the other");
  const at::Tensor queries =
      unpack_heads(call[0], query_heads).repeat_interleave(output_heads / query_heads, 1);
  const at::Tensor values = unpack_heads(call[2], heads);
  const std::int64_t batch = queries.size(0);
  const std::int64_t length = queries.size(2);
  const std::int64_t width = queries.size(3);
  const auto has_tokens = [&](std::size_t index) {
    return call[index].dim() == 3 && call[index].sizes().slice(0, 2).equals({batch, length});
  };
  // The model builder gives the keys as few heads as the queries, which groups of values then share.
  const std::int64_t key_heads = has_tokens(1) ? call[1].size(2) / width : 0;
  require(key_heads > 0 && call[1].size(2) == key_heads * width && heads % key_heads == 0 && has_tokens(2),
          "the keys and values do not suit the queries");
  require(!decays || (has_tokens(4) && (call[4].size(2) == heads || call[4].size(2) == heads * width)),
          "decay has the wrong shape");
  require(!corrects || (has_tokens(5) && (call[5].size(2) == heads || call[5].size(2) == 1)),
          "beta has the wrong shape");
  const Shape shape{batch, heads, width, values.size(3)};
  require(!call.has(3) || call[3].sizes().equals(shape), "past_state has the wrong shape");
  call.reserve({batch, output_heads, width, values.size(3)});

  const at::Tensor keys = unpack_heads(call[1], key_heads).repeat_interleave(heads / key_heads, 1);
  const Type state_type = call.has(3) ? call.type(3) : call.type();
  const FusedSteps steps(call, format_of(state_type).relative_error > format_of(call.type()).relative_error
                                   ? state_type
                                   : call.type());
  const at::Tensor kept =
      decays ? steps.rounded(steps.rounded(unpack_heads(call[4], heads)).exp()) : at::Tensor();
  const at::Tensor rates = corrects ? unpack_heads(call[5], call[5].size(2)) : at::Tensor();
  at::Tensor state = call.has(3) ? call[3] : at::zeros(shape, values.options());
  std::vector<at::Tensor> outputs;
  for (std::int64_t t = 0; t < length; ++t) {
    const at::Tensor key = keys.narrow(2, t, 1);
    at::Tensor update = values.narrow(2, t, 1);
    if (decays) state = state * kept.select(2, t).unsqueeze(3);
    if (corrects) update = rates.narrow(2, t, 1) * (steps.rounded(update) - steps.product(key, state));
    state = steps.product(key.transpose(2, 3), update, state);
    outputs.push_back(
        steps.product(queries.narrow(2, t, 1),
                      output_heads == heads ? state : state.repeat_interleave(output_heads / heads, 1)));
  }
  const double scale =
      call.real("scale") != 0 ? call.real("scale") : 1 / std::sqrt(static_cast<double>(width));
  return {Tensor{call.type(), steps.rounded(scale * pack_heads(at::cat(outputs, 2)))},
          Tensor{state_type, state}};
}

void draw_runtime_linear_attention(Draft& draft) {
  Random& random = draft.random;
  const PackedHeads query = draw_packed_heads(draft);
  PackedHeads key = query;
  key.count = random.chance(0.2) ? 2 * query.count : draw_divisor(random, query.count);
  PackedHeads value = key;
  if (random.chance(0.6)) value.width = std::max<std::int64_t>(draft.size(), 1);
  draft.set("q_num_heads", query.count);
  draft.set("kv_num_heads", key.count);
  const std::string rule = draft.choice("update_rule", {"linear", "gated", "delta", "gated_delta"});
  // Keys of about unit length and gates below one keep the state from growing without bound.
  const auto uniform = [&](const Shape& shape, double low, double high) {
    draft.parameter(generate_elements<double>(shape, [&] { return random.uniform(low, high); }));
  };
  const double reach = std::sqrt(3.0 / static_cast<double>(key.width));
  uniform(key.shape(), -reach, reach);
  draft.operand(value.shape());
  draft.bind_subject(3);
  optional_operand(draft, 0.6, {key.batch, key.count, key.width, value.width});
  if (rule.starts_with("gated")) {
    uniform({key.batch, key.length, random.chance(0.5) ? key.count : key.count * key.width}, -2, 0);
  } else {
    draft.omit();
  }
  if (rule.ends_with("delta")) uniform({key.batch, key.length, random.chance(0.7) ? key.count : 1}, 0, 1);
  draft.maybe("scale", random.one_of({0.25, 1.0}));
  if (random.chance(0.2)) draft.set("chunk_size", random.one_of({1, 4, 16}));
  draft.outputs(2);
}

Results runtime_causal_conv(const Call& call) {
  require_defaults(call, {"ndim", "state_window", "state_update_capacity", "state_channels_last",
                          "state_length", "input_channel_offset", "input_channels"});
  const std::string& activation = call.text("activation");
  require(activation == "none" || activation == "silu" || activation == "swish", "unknown activation");
  const bool channels_last = call.flag("channels_last");
  require(call[0].dim() == 3 || (channels_last && call[0].dim() > 3), "the input has the wrong rank");
  if (call[0].numel() == 0) throw Unspecified("the input is empty");
  const std::int64_t time = channels_last ? 1 : 2;
  const std::int64_t length = call[0].size(time);
  const std::int64_t channels = call[0][0].numel() / length;
  const std::int64_t dilation = call.integer("dilation");
  require(call[1].dim() == 3 && call[1].size(0) == channels && call[1].size(1) == 1 && call[1].size(2) > 0 &&
              dilation > 0 && dilation <= max_elements,
          "the kernel does not suit the input");
  Shape shape = call.operand(0).shape();
  shape[time] = (call[1].size(2) - 1) * dilation;
  call.reserve(shape);
  require(!call.has(3) || call[3].sizes().equals(shape), "past_state has the wrong shape");
  const at::Tensor whole =
      at::cat({call.has(3) ? call[3] : at::zeros(shape, call[0].options()), call[0]}, time);
  Tensor y = apply(call, "Conv",
                   {{call.type(), channels_last ? whole.flatten(2).transpose(1, 2) : whole},
                    call.operand(1),
                    call.has(2) ? call.operand(2) : Tensor()},
                   {{"group", channels}, {"dilations", Shape{dilation}}});
  if (activation != "none") y = apply(call, "Mul", {y, apply(call, "Sigmoid", {y})});
  return std::vector{channels_last ? y.data.transpose(1, 2).reshape_as(call[0]) : y.data,
                     whole.slice(time, length)};
}

void draw_runtime_causal_conv(Draft& draft) {
  Random& random = draft.random;
  const bool channels_last = random.chance(0.2);
  Shape shape = draft.filled_subject(3, channels_last ? 4 : 3);
  if (channels_last) draft.set("channels_last", 1);
  const std::int64_t time = channels_last ? 1 : 2;
  const std::int64_t channels = checked_size(shape) / shape[0] / shape[time];
  const std::int64_t taps = random.one_of({1, 2, 3, 4, 4, 4, 5});
  const std::int64_t dilation = random.chance(0.2) ? random.between(2, 3) : 1;
  if (dilation > 1) draft.set("dilation", dilation);
  draft.operand({channels, 1, taps});
  optional_operand(draft, 0.6, {channels});
  shape[time] = (taps - 1) * dilation;
  optional_operand(draft, 0.7, shape);
  draft.choice("activation", {"none", "silu", "swish"});
  draft.outputs(2);
}

}  // namespace

Operators linear_attention_operators() {
  using enum Rounding;
  return {
      {"com.microsoft.LinearAttention", own, runtime_linear_attention, draw_runtime_linear_attention, "",
       0.2},
      {"com.microsoft.CausalConvWithState", own, runtime_causal_conv, draw_runtime_causal_conv, "", 0.4},
  };
}

}  // namespace jostle
