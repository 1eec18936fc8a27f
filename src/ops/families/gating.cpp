// ONNX Runtime's GELUs and other gates, spelled in standard operators.
#include "ops/compose.hpp"
#include "ops/families/families.hpp"
#include "ops/heads.hpp"

namespace jostle {
namespace {

/// Gelu, BiasGelu and FastGelu.
Results biased_gelu(const Call& call) {
  Tensor x = call.operand(0);
  if (call.has(1) || bare_name(call.node.op) == "BiasGelu") {
    require(x.rank() >= 1 && call[1].sizes().equals({x.data.size(-1)}),
            "the bias must have one entry for each column");
    x = apply(call, "Add", {x, call.operand(1)});
  }
  const bool is_fast = bare_name(call.node.op) == "FastGelu";
  // Its kernel, like that of BiasGelu, says that it needs an axis.
  if (is_fast && x.rank() == 0) call.noise.allow_refusal();
  return apply(call, "Gelu", {x}, {{"approximate", std::string(is_fast ? "tanh" : "none")}});
}

void draw_biased_gelu(Draft& draft) {
  const Shape shape = draft.subject(1);
  optional_operand(draft, draft.schema.input(1).optional ? 0.6 : 1, {shape.back()});
}

Results quick_gelu(const Call& call) {
  const at::Tensor scaled = FusedSteps(call, call.type()).rounded(call.real("alpha") * call[0]);
  return apply(call, "Mul", {call.operand(0), apply(call, "Sigmoid", {Tensor{call.type(), scaled}})});
}

void draw_quick_gelu(Draft& draft) {
  draft.subject();
  draft.maybe("alpha", draft.random.one_of({1.0, 1.0, 0.5, 3.0, -1.0}));
}

Results gated_add(const Call& call) {
  if (call.has(3)) throw Unsupported("the reference lacks {} with gate_weight", call.node.op);
  Shape rows = call.operand(0).shape();
  require(!rows.empty() && call[1].sizes().equals(rows), "X and Y must have one shape, with an axis");
  if (std::exchange(rows.back(), 1) == 0) throw Unspecified("the rows are empty");
  require(call[2].sizes().equals(rows), "gate must have one entry for each row");
  return apply(call, "Add", {call.operand(0), apply(call, "Mul", {call.operand(1), call.operand(2)})});
}

void draw_gated_add(Draft& draft) {
  Shape shape = draft.subject(1);
  draft.operand(shape);
  shape.back() = 1;
  draft.operand(shape);
}

Results linear_attention_gate(const Call& call) {
  require(
      call[0].dim() == 3 && call[1].sizes().equals({call[0].size(2)}) && call[2].sizes() == call[1].sizes(),
      "dt_bias and decay_scale must have one entry for each head");
  require(call.has(3) ? call[3].sizes() == call[0].sizes() : !call.wants(1),
          "beta needs a b of the shape of a");
  if (call[0].size(2) == 0) throw Unspecified("there are no heads");
  const Tensor rate =
      apply(call, "Softplus", {apply(call, "Add", {{Type::float32, call[0]}, call.operand(1)})});
  const Tensor decay{call.type(), apply(call, "Mul", {rate, call.operand(2)}).data};
  if (!call.has(3)) return decay;
  return {decay, apply(call, "Sigmoid", {call.operand(3)})};
}

void draw_linear_attention_gate(Draft& draft) {
  const Shape shape = draft.subject(3, 3);
  for (int parameter = 0; parameter < 2; ++parameter) draft.operand({shape[2]});
  if (optional_operand(draft, 0.6, shape)) draft.outputs(2);
}

}  // namespace

Operators gating_operators() {
  using enum Rounding;
  return {
      {"com.microsoft.Gelu", own, biased_gelu, draw_unary, "Gelu", 0.15},
      {"com.microsoft.BiasGelu", own, biased_gelu, draw_biased_gelu, "Gelu", 0.2},
      {"com.microsoft.FastGelu", own, biased_gelu, draw_biased_gelu, "Gelu", 0.2},
      {"com.microsoft.QuickGelu", own, quick_gelu, draw_quick_gelu, "", 0.2},
      {"com.microsoft.GatedAdd", own, gated_add, draw_gated_add, "", 0.1},
      {"com.microsoft.LinearAttentionGate", own, linear_attention_gate, draw_linear_attention_gate, "", 0.2},
  };
}

}  // namespace jostle
