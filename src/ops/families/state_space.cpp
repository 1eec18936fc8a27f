// The layers that take the place of attention in recurrent language models. Their function bodies define
// them.
#include "ops/families/families.hpp"

namespace jostle {
namespace {

void check_causal_convolution(const Call& call) {
  require(call[0].dim() == 3 && call[1].dim() == 3, "input and weight must have rank 3");
  const std::int64_t channels = call[0].size(1);
  const std::int64_t kernel = call[1].size(2);
  const std::int64_t dilation = call.integer_or("dilation", 1);
  require(kernel >= 1 && dilation >= 1 && call[1].sizes().equals({channels, 1, kernel}),
          "weight does not suit the input");
  call.reserve({kernel, dilation});
  require(!call.has(2) || call[2].sizes().equals({channels}), "bias must have one entry for each channel");
  require(!call.has(3) || call[3].sizes().equals({call[0].size(0), channels, (kernel - 1) * dilation}),
          "past_state does not suit the kernel");
  require(contains(std::array{"none", "silu", "swish"}, call.text("activation")), "unknown activation");
  if (call[0].numel() == 0 && call.schema.version < 29) throw Unspecified("the input is empty");
}

void draw_causal_convolution(Draft& draft) {
  Random& random = draft.random;
  const Shape shape = draft.filled_subject(3, 3);
  const std::int64_t kernel = random.one_of({1, 2, 3, 4, 4, 5});
  std::int64_t dilation = random.between(1, 3);
  if (!draft.maybe("dilation", dilation)) dilation = 1;
  draft.operand({shape[1], 1, kernel});
  random.chance(0.5) ? draft.operand({shape[1]}) : draft.omit();
  if (random.chance(0.6)) draft.operand({shape[0], shape[1], (kernel - 1) * dilation});
  draft.choice("activation", {"none", "silu", "swish"});
  draft.outputs(2);
}

void check_linear_attention(const Call& call) {
  require(call[0].dim() == 3 && call[2].dim() == 3, "query and value must have rank 3");
  const std::int64_t query_heads = call.integer("q_num_heads");
  const std::int64_t key_heads = call.integer("kv_num_heads");
  const std::int64_t own_heads = call.integer_or("v_num_heads", 0);
  const std::int64_t value_heads = own_heads != 0 ? own_heads : key_heads;
  require(std::min({query_heads, key_heads, value_heads}) > 0 && query_heads % key_heads == 0 &&
              value_heads % key_heads == 0 && (own_heads == 0 || query_heads == key_heads),
          "the numbers of heads do not suit each other");
  const std::int64_t key_width = call[0].size(2) / query_heads;
  const std::int64_t value_width = call[2].size(2) / value_heads;
  const auto has_width = [&](std::size_t index, std::int64_t width) {
    return call[index].sizes().equals({call[0].size(0), call[0].size(1), width});
  };
  require(key_width > 0 && value_width > 0 && has_width(0, query_heads * key_width) &&
              has_width(1, key_heads * key_width) && has_width(2, value_heads * value_width),
          "query, key and value do not suit the heads");
  require(!call.has(3) || call[3].sizes().equals({call[0].size(0), value_heads, key_width, value_width}),
          "past_state does not suit the heads");
  const std::string& rule = call.text("update_rule");
  require(contains(std::array{"linear", "gated", "delta", "gated_delta"}, rule), "unknown update_rule");
  require(call.has(4) == rule.starts_with("gated") && call.has(5) == rule.ends_with("delta"),
          "decay and beta do not suit update_rule");
  require(!call.has(4) || has_width(4, value_heads) || has_width(4, value_heads * key_width),
          "decay has the wrong shape");
  require(!call.has(5) || has_width(5, value_heads) || has_width(5, 1), "beta has the wrong shape");
  if (call[0].numel() == 0 && call.schema.version < 29) throw Unspecified("the input is empty");
}

void draw_linear_attention(Draft& draft) {
  Random& random = draft.random;
  const Shape shape = draft.filled_subject(3, 3);
  // Each token costs the reference a run of the body.
  if (shape[1] > 17) throw Misfit("too many tokens");
  std::int64_t query_heads = random.between(1, 4);
  while (shape[2] % query_heads != 0) --query_heads;
  const std::int64_t key_heads = random.chance(0.6) ? query_heads : (query_heads == 4 ? 2 : 1);
  std::int64_t value_heads = key_heads * random.between(1, 2);
  if (key_heads != query_heads || !draft.maybe("v_num_heads", value_heads)) value_heads = key_heads;
  draft.set("q_num_heads", query_heads);
  draft.set("kv_num_heads", key_heads);
  const std::int64_t key_width = shape[2] / query_heads;
  const std::int64_t value_width = random.chance(0.5) ? key_width : random.between(1, 8);
  const auto tokens = [&](std::int64_t width) { return Shape{shape[0], shape[1], width}; };
  const auto rates = [&](std::int64_t width, double low, double high) {
    draft.parameter(generate_elements<double>(tokens(width), [&] { return random.uniform(low, high); }));
  };
  draft.operand(tokens(key_heads * key_width), Domain::unit);
  draft.operand(tokens(value_heads * value_width));
  random.chance(0.5) ? draft.operand({shape[0], value_heads, key_width, value_width}) : draft.omit();
  const std::string rule = draft.choice("update_rule", {"linear", "gated", "delta", "gated_delta"});
  rule.starts_with("gated") ? rates(value_heads * random.one_of<std::int64_t>({1, key_width}), -2, 0)
                            : draft.omit();
  if (rule.ends_with("delta")) rates(random.one_of<std::int64_t>({1, value_heads, value_heads}), 0, 1);
  draft.maybe("scale", random.one_of({0.0, 0.25, 1.0}));
  draft.maybe("chunk_size", random.one_of({1, 4, 64}));
  draft.outputs(random.between(2, std::ssize(draft.schema.outputs)));
}

}  // namespace

Operators state_space_operators() {
  return {
      with_check("CausalConvWithState", check_causal_convolution, draw_causal_convolution, "", 0.5),
      with_check("LinearAttention", check_linear_attention, draw_linear_attention, "", 0.3),
  };
}

}  // namespace jostle
