// Language models in ONNX Runtime's own operators, with heads as wide as real ones.
#include "compiler/generate/jostle/motifs.hpp"

namespace jostle {
namespace {

/// The widths for which kernels are tuned, and some that leave a tail.
std::int64_t real_head_width(Random& random) {
  return random.one_of({16, 16, 32, 32, 64, 64, 24, 48, 80, 128});
}

/// A prompt, or the one token of a decoding step.
std::int64_t step_length(Sketch& s, std::int64_t most) {
  return s.random.chance(0.4) ? 1 : s.size(std::max<std::int64_t>(most, 1));
}

void fused_attention(Sketch& s) {
  const std::int64_t batch = s.random.one_of({1, 1, 2, 3});
  const std::int64_t hidden = s.random.one_of({1, 2, 3, 4, 6}) * real_head_width(s.random);
  const std::string x = s.input({batch, step_length(s, 4096 / (batch * hidden)), hidden}, Domain::unit);
  s.draw(x, {"com.microsoft.GroupQueryAttention", "com.microsoft.GroupQueryAttention",
             "com.microsoft.GroupQueryAttention", "com.microsoft.MultiHeadAttention",
             "com.microsoft.MultiHeadAttention", "com.microsoft.RotaryEmbedding",
             "com.microsoft.LinearAttention"});
}

/// Writes a layer as ONNX Runtime's model builder does. Where it has a choice, so has this.
class DecoderLayer {
 public:
  explicit DecoderLayer(Sketch& sketch)
      : s_(sketch),
        groups_(s_.random.between(1, 2)),
        heads_(groups_ * s_.random.between(1, 2)),
        width_(s_.random.one_of({16, 16, 32})),
        hidden_(s_.random.one_of({8, 12, 16})),
        length_(step_length(s_, 9)),
        past_(length_ == 1 || s_.random.chance(0.3) ? s_.size(9) : 0),
        batch_(length_ > 1 && past_ > 0 ? 1 : s_.random.between(1, 2)) {}

  std::string hidden_states() { return s_.input({batch_, length_, hidden_}); }

  /// From the normalised input to the normalised sum with the residual, and that sum.
  Names attention_block(const std::string& residual) {
    const std::string x =
        s_.add("onnxruntime.SimplifiedLayerNormalization", {residual, s_.weight({hidden_}, Domain::unit)});
    return add_and_normalize(residual, projected(attention(x), hidden_));
  }

  Names feed_forward_block(const std::string& x, const std::string& residual) {
    const std::int64_t inner = s_.size(33);
    const std::string gate = projected(x, inner);
    const std::string activated = s_.random.chance(0.7) ? s_.add("Mul", {gate, s_.add("Sigmoid", {gate})})
                                                        : s_.add("com.microsoft.FastGelu", {gate});
    return add_and_normalize(residual, projected(s_.add("Mul", {activated, projected(x, inner)}), hidden_));
  }

 private:
  std::string projected(const std::string& x, std::int64_t columns) {
    return s_.add("MatMul", {x, s_.weight({s_.shape(x).back(), columns}, Domain::unit)});
  }

  Names add_and_normalize(const std::string& residual, const std::string& x) {
    return s_.add_many("com.microsoft.SkipSimplifiedLayerNormalization", {residual, x, s_.weight({hidden_})},
                       {{"epsilon", double{1e-5F}}}, {"", omitted_output, omitted_output, ""});
  }

  /// seqlens_k and total_sequence_length, given or else read from the attention mask.
  Names lengths() {
    const std::int64_t total = past_ + length_;
    if (s_.random.chance(0.7)) {
      return {s_.input({Type::int32, at::full({batch_}, total - 1)}),
              s_.constant(make_scalar(Type::int32, total))};
    }
    const std::string mask = s_.input({Type::int64, at::ones({batch_, total}, at::kLong)});
    const std::string counts = s_.add("ReduceSum", {mask}, {{"axes", Shape{1}}, {"keepdims", 0}});
    return {s_.cast(s_.add("Sub", {counts, s_.list({1})}), Type::int32),
            s_.cast(s_.add("Gather", {s_.add("Shape", {mask}), s_.index(1)}), Type::int32)};
  }

  std::string attention(const std::string& x) {
    const bool is_packed = s_.random.chance(0.5);
    Names inputs = is_packed ? Names{projected(x, (heads_ + 2 * groups_) * width_), "", ""}
                             : Names{projected(x, heads_ * width_), projected(x, groups_ * width_),
                                     projected(x, groups_ * width_)};
    for (int cache = 0; cache < 2; ++cache)
      inputs.push_back(s_.input({batch_, groups_, past_, width_}, Domain::unit));
    std::ranges::move(lengths(), std::back_inserter(inputs));
    Attributes attributes{{"num_heads", heads_}, {"kv_num_heads", groups_}};
    const at::Tensor positions = at::arange(past_ + length_);
    const at::Tensor angles = positions.outer(at::logspace(0, -4, width_ / 2, 10, at::kDouble));
    const Names caches{s_.constant(make_tensor(s_.type, angles.cos())),
                       s_.constant(make_tensor(s_.type, angles.sin()))};
    if (is_packed || s_.random.chance(0.3)) {
      inputs.insert(inputs.end(), caches.begin(), caches.end());
      attributes["do_rotary"] = 1;
    } else {
      const std::string ids = s_.input({Type::int64, positions.slice(0, past_).repeat({batch_, 1})});
      for (std::string& each : std::span(inputs).first(2))
        each = s_.add("com.microsoft.RotaryEmbedding", {each, ids, caches[0], caches[1]});
    }
    if (s_.random.chance(0.3)) attributes["local_window_size"] = s_.random.between(1, past_ + length_);
    return s_.add_many("com.microsoft.GroupQueryAttention", inputs, attributes, 3).front();
  }

  Sketch& s_;
  std::int64_t groups_, heads_, width_, hidden_, length_, past_, batch_;
};

/// Either half of a layer, which fits a case of the usual size, or both.
void built_decoder_layer(Sketch& s) {
  DecoderLayer layer(s);
  if (s.random.chance(0.25)) {
    const std::string x = layer.hidden_states();
    layer.feed_forward_block(x, layer.hidden_states());
    return;
  }
  const Names results = layer.attention_block(layer.hidden_states());
  if (s.random.chance(0.2)) layer.feed_forward_block(results.front(), results.back());
}

}  // namespace

std::vector<Motif> language_model_motifs() {
  const std::string attention = "com.microsoft.GroupQueryAttention";
  return {
      {.name = "fused attention", .write = fused_attention, .weight = 1.5, .extension = attention},
      {.name = "built decoder layer", .write = built_decoder_layer, .weight = 0.7, .extension = attention},
  };
}

}  // namespace jostle
