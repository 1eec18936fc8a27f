// ONNX Runtime's mixtures of experts: each token goes through the few two-layer networks that a router ranks
// highest for it. QMoE has their weights quantised.
#include "ops/compose.hpp"
#include "ops/families/families.hpp"
#include "ops/heads.hpp"
#include "ops/numeric.hpp"

namespace jostle {
namespace {

/// One layer of all the experts.
struct ExpertLayer {
  /// [experts, outputs, inputs]
  Shape shape;
  /// One expert's matrix. Those of a real model are too many to dequantise at once.
  std::function<at::Tensor(std::int64_t expert)> weights;
  at::Tensor bias;
};

at::Tensor expert_bias(const Call& call, std::size_t index, const Shape& shape) {
  if (!call.has(index)) return {};
  require(call[index].sizes().equals({shape[0], shape[1]}), "a bias does not suit its weights");
  return call[index];
}

at::Tensor expert_activation(const Call& call, const at::Tensor& x) {
  const FusedSteps steps(call, call.type());
  const auto silu = [&](const at::Tensor& gate, double alpha) {
    return steps.rounded(gate * apply(call, "Sigmoid", {{call.type(), steps.rounded(alpha * gate)}}).data);
  };
  const std::string& name = call.text("activation_type");
  if (name == "identity") return x;
  if (name == "relu") return x.relu();
  if (name == "silu") return silu(x, 1);
  // The documentation does not say which GELU.
  const std::string approximate = call.noise.second_reading() ? "none" : "tanh";
  if (name == "gelu") return apply(call, "Gelu", {{call.type(), x}}, {{"approximate", approximate}}).data;
  if (name != "swiglu") throw Unsupported("the reference lacks {} with {}", call.node.op, name);
  const std::vector<at::Tensor> halves =
      call.integer("swiglu_fusion") == 1 ? x.unflatten(1, {-1, 2}).unbind(2) : x.chunk(2, 1);
  const double limit = real_or(call, "swiglu_limit", HUGE_VAL);
  return steps.rounded(silu(halves[0].clamp_max(limit), call.real("activation_alpha")) *
                       (halves[1].clamp(-limit, limit) + call.real("activation_beta")));
}

Results mix_experts(const Call& call, const ExpertLayer& first, const ExpertLayer& second) {
  for (const char* name : {"use_sparse_mixer", "swiglu_limit_after_activation"}) {
    if (call.flag(name)) throw Unsupported("the reference lacks {} with {}", call.node.op, name);
  }
  require(call[0].dim() == 2 || call[0].dim() == 3, "the input must have rank 2 or 3");
  if (call[0].numel() == 0 || checked_size(second.shape, INT64_MAX) == 0)
    throw Unspecified("an operand is empty");
  const bool is_gated = call.text("activation_type") == "swiglu";
  const std::int64_t fusion = call.integer("swiglu_fusion");
  if (is_gated != (fusion == 1 || fusion == 2))
    throw Unspecified("swiglu_fusion does not suit the activation");
  const at::Tensor tokens = call[0].flatten(0, -2);
  const std::int64_t experts = second.shape[0];
  const std::int64_t k = call.integer("k");
  require(first.shape == Shape{experts, (is_gated ? 2 : 1) * second.shape[2], tokens.size(1)} &&
              second.shape[1] == tokens.size(1),
          "the weights do not suit the input");
  require(call[1].sizes().equals({tokens.size(0), experts}) && k >= 1 && k <= experts,
          "router_probs and k do not suit the experts");
  call.reserve({tokens.size(0), first.shape[1]});

  // Despite its name, router_probs holds logits, as the model builder and every kernel agree.
  const auto [ranked, ranking] = softmax_of(call, call[1], 1, call.type()).sort(1, /*descending=*/true);
  at::Tensor shares = ranked.slice(1, 0, k);
  if (call.flag("normalize_routing_weights")) shares = shares / shares.sum(1, true);
  if (k < experts) shares = nan_where(ranked.narrow(1, k - 1, 1) == ranked.narrow(1, k, 1), shares);

  const FusedSteps steps(call, call.type());
  const Summation sum(call, k);
  at::Tensor y = at::zeros_like(tokens);
  for (std::int64_t expert = 0; expert < experts; ++expert) {
    const std::vector<at::Tensor> routes = at::where(ranking.slice(1, 0, k) == expert);
    if (routes[0].numel() == 0) continue;
    const auto through = [&](const ExpertLayer& layer, const at::Tensor& x) {
      return steps.product(x, layer.weights(expert).t(),
                           layer.bias.defined() ? layer.bias[expert] : layer.bias);
    };
    const at::Tensor result =
        through(second, expert_activation(call, through(first, tokens.index({routes[0]}))));
    y = y.index_add(0, routes[0], sum.term(result * shares.index({routes[0], routes[1]}).unsqueeze(1)));
  }
  return sum.result(y).reshape_as(call[0]);
}

Results mixture_of_experts(const Call& call) {
  if (call.has(6) || call.has(7))
    throw Unsupported("the reference lacks {} with a third layer", call.node.op);
  const auto layer = [&](std::size_t index) -> ExpertLayer {
    require(call[index].dim() == 3, "the weights must have rank 3");
    const Shape shape = call.operand(index).shape();
    return {shape, [&call, index](std::int64_t expert) { return call[index][expert]; },
            expert_bias(call, index + 1, shape)};
  };
  return mix_experts(call, layer(2), layer(4));
}

/// The numbers of `bits` bits in the last axis of `bytes`, the lowest first.
at::Tensor expert_codes(const at::Tensor& bytes, std::int64_t bits) {
  return bytes.unsqueeze(-1)
      .bitwise_right_shift(at::arange(0, 8, bits))
      .bitwise_and((1 << bits) - 1)
      .flatten(-2);
}

/// The layer whose weights, scales and bias are the inputs from `index` on.
ExpertLayer quantized_expert_layer(const Call& call, std::size_t index, std::size_t zeros,
                                   std::int64_t bits) {
  if (call.type(index) != Type::uint8 || (bits != 2 && bits != 4 && bits != 8))
    throw Unsupported("the reference has {} only with integers of 2, 4 or 8 bits", call.node.op);
  require(call[index].dim() == 3, "the weights must have rank 3");
  const Shape shape{call[index].size(0), call[index].size(1), call[index].size(2) * 8 / bits};
  const std::int64_t block = call.integer_or("block_size", 0);
  require(block == 0 || (block >= 16 && std::has_single_bit<std::uint64_t>(block) && shape[2] % block == 0),
          "block_size must be a power of two from 16 on, and divide the rows");
  // These blocks are multiplied with the activations rounded to 8 bits, in a way that is not documented.
  if (block > 0 && (bits == 8 || call.integer("accuracy_level") == 4))
    throw Unsupported("the reference lacks {} with 8-bit activations", call.node.op);
  Shape scales{shape[0], shape[1]};
  if (block > 0) scales.push_back(shape[2] / block);
  require(call[index + 1].sizes().equals(scales), "the scales do not suit their weights");
  const std::int64_t per_row = std::exchange(scales.back(), (scales.back() * bits + 7) / 8);
  require(!call.has(zeros) || call[zeros].sizes().equals(scales),
          "the zero points do not suit their weights");
  const auto weights = [=, &call](std::int64_t expert) {
    const Shape by_block{shape[1], -1, 1};
    const at::Tensor scale = call[index + 1][expert].reshape(by_block);
    const at::Tensor codes = expert_codes(call[index][expert], bits).unflatten(1, {scale.size(1), -1});
    const at::Tensor centred =
        call.has(zeros)
            ? codes - expert_codes(call[zeros][expert], bits).slice(-1, 0, per_row).reshape(by_block)
            : codes - (1 << (bits - 1));
    return FusedSteps(call, call.type(index + 1)).rounded(centred * scale).flatten(1);
  };
  return {shape, weights, expert_bias(call, index + 2, shape)};
}

Results quantized_mixture_of_experts(const Call& call) {
  for (std::size_t index = 8; index < call.operands.size(); ++index) {
    if (call.has(index) && index != 11 && index != 12)
      throw Unsupported("the reference lacks {} with {}", call.node.op, call.schema.input(index).name);
  }
  // By default the layout is the provider's own, and the CPU's is the plain one.
  if (call.text("quant_type") != "int" || call.integer("weights_prepacked") == 1)
    throw Unsupported("the reference has {} only with integers in the plain layout", call.node.op);
  const std::int64_t bits = call.integer("expert_weight_bits");
  return mix_experts(call,
                     quantized_expert_layer(call, 2, 11, call.integer_or("fc1_expert_weight_bits", bits)),
                     quantized_expert_layer(call, 5, 12, call.integer_or("fc2_expert_weight_bits", bits)));
}

/// Adds the input and the router's logits, and returns the shapes of the two layers, whose rows are multiples
/// of `multiple` long.
std::array<Shape, 2> draw_routing(Draft& draft, std::int64_t multiple, bool is_gated) {
  Random& random = draft.random;
  const auto width = [&] {
    return (std::max<std::int64_t>(draft.size(), 1) + multiple - 1) / multiple * multiple;
  };
  Shape shape = draft.subject_shape();
  if (shape.size() < 2 || shape.size() > 3 || checked_size(shape) == 0 || shape.back() % multiple != 0)
    shape = {std::max<std::int64_t>(draft.size(), 1), width()};
  subject_or_operand(draft, shape);
  const std::int64_t experts = random.between(1, multiple < 16 ? 5 : 3);
  draft.operand({checked_size(shape) / shape.back(), experts}, Domain::unit);
  draft.maybe("k", random.between(1, experts));
  if (random.chance(0.6)) draft.set("normalize_routing_weights", 1);
  if (is_gated) {
    draft.set("activation_type", std::string("swiglu"));
    draft.set("swiglu_fusion", 1);
    draft.maybe("activation_alpha", 1.702);
    draft.maybe("activation_beta", 1.0);
    draft.maybe("swiglu_limit", random.one_of({1.0, 7.0}));
  } else {
    draft.choice("activation_type", {"relu", "gelu", "silu", "identity"});
  }
  const std::int64_t inner = width();
  return {Shape{experts, (is_gated ? 2 : 1) * inner, shape.back()}, Shape{experts, shape.back(), inner}};
}

void draw_mixture_of_experts(Draft& draft) {
  for (const Shape& layer : draw_routing(draft, 1, draft.random.chance(0.5))) {
    draft.operand(layer, Domain::unit);
    optional_operand(draft, 0.5, {layer[0], layer[1]});
  }
}

void draw_quantized_mixture_of_experts(Draft& draft) {
  Random& random = draft.random;
  const std::int64_t bits = random.one_of({2, 4, 4, 4, 8});
  const std::int64_t block = bits < 8 && random.chance(0.5) ? random.one_of({16, 16, 32}) : 0;
  draft.set("expert_weight_bits", bits);
  if (block > 0) draft.set("block_size", block);
  draft.bind(2, Type::uint8);
  for (const std::size_t index : {0, 3}) draft.bind_subject(index);
  std::vector<Shape> zero_points;
  for (const Shape& layer : draw_routing(draft, std::max(block, 8 / bits), random.chance(0.8))) {
    draft.positions({layer[0], layer[1], layer[2] * bits / 8}, 256);
    Shape scales{layer[0], layer[1]};
    if (block > 0) scales.push_back(layer[2] / block);
    draft.parameter(generate_elements<double>(scales, [&] { return random.uniform(0.5, 2) / (1 << bits); }));
    optional_operand(draft, 0.5, {layer[0], layer[1]});
    scales.back() = (scales.back() * bits + 7) / 8;
    zero_points.push_back(scales);
  }
  if (random.chance(0.6)) return;
  for (int third_layer = 0; third_layer < 3; ++third_layer) draft.omit();
  for (const Shape& shape : zero_points) draft.positions(shape, 256);
}

}  // namespace

Operators expert_operators() {
  using enum Rounding;
  return {
      {"com.microsoft.MoE", own, mixture_of_experts, draw_mixture_of_experts, "", 0.25},
      {"com.microsoft.QMoE", own, quantized_mixture_of_experts, draw_quantized_mixture_of_experts, "", 0.25},
  };
}

}  // namespace jostle
