// Activation functions.
#include <numbers>

#include "ops/families/families.hpp"
#include "ops/numeric.hpp"

namespace jostle {
namespace {

// Each `where` asks whether x is in the part that is replaced, so that NaN takes the other and propagates.

Results leaky_relu(const Call& call) { return at::where(call[0] < 0, call[0] * call.real("alpha"), call[0]); }

Results prelu(const Call& call) {
  require(broadcasts_into(call[1].sizes(), call[0].sizes()), "slope does not broadcast to X");
  return is_unsigned(call.type()) ? call[0] : at::where(call[0] < 0, call[0] * call[1], call[0]);
}

/// alpha (e^x - 1), where the subtraction leaves an absolute error that alpha then scales.
at::Tensor exponential_part(const Call& call, const at::Tensor& x) {
  return call.real("alpha") * call.noise.approximated(x.clamp_max(0).expm1());
}

Results elu(const Call& call) { return at::where(call[0] < 0, exponential_part(call, call[0]), call[0]); }

Results selu(const Call& call) {
  return call.real("gamma") * at::where(call[0] <= 0, exponential_part(call, call[0]), call[0]);
}

Results celu(const Call& call) {
  if (call.real("alpha") < 0)
    return call[0].relu() + (call.real("alpha") * (call[0] / call.real("alpha")).expm1()).clamp_max(0);
  return at::where(call[0] < 0, exponential_part(call, call[0] / call.real("alpha")), call[0]);
}

/// x times a gate in [0, 1]. The gate's absolute error grows with x.
at::Tensor gated(const Call& call, const at::Tensor& gate) { return call[0] * call.noise.approximated(gate); }

Results gelu(const Call& call) {
  const at::Tensor& x = call[0];
  const std::string& approximate = call.text("approximate");
  require(approximate == "none" || approximate == "tanh", "unknown approximate");
  if (call.native) return at::gelu(x, approximate);
  if (approximate == "none") return gated(call, 0.5 * (1 + (x / std::numbers::sqrt2).erf()));
  return gated(call, 0.5 * (1 + (std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x.pow(3))).tanh()));
}

at::Tensor soft_relu(const at::Tensor& x) { return at::softplus(x, 1, 40); }

Results softplus(const Call& call) {
  // The function body takes the exponential first, which may overflow.
  const at::Tensor y = soft_relu(call[0]);
  return call.noise.crude() ? at::where(call[0].exp() > format_of(call.type()).max, HUGE_VAL, y) : y;
}

Results hard_sigmoid(const Call& call) {
  const at::Tensor scaled = call.noise.unless_exact(call[0] * call.real("alpha"), call.type());
  return (scaled + call.real("beta")).clamp(0, 1);
}

Results softsign(const Call& call) { return call[0] / (1 + call[0].abs()); }

/// An attribute that is compared with x, which an implementation may first round to x's type.
double threshold(const Call& call, std::string_view name) {
  const bool rounded = call.noise.second_reading() && is_float(call.type());
  return rounded ? format_of(call.type()).round(call.real(name)) : call.real(name);
}

Results thresholded_relu(const Call& call) {
  return at::where(call[0] <= threshold(call, "alpha"), 0, call[0]);
}

Results shrink(const Call& call) {
  const at::Tensor x = call.operand(0).as_real();
  const double limit = threshold(call, "lambd");
  const double bias = threshold(call, "bias");
  const at::Tensor y = at::where(x < -limit, x + bias, at::where(x <= limit, 0, x - bias));
  if (is_float(call.type())) return y;
  if (bias < 0 && !fits(-1, call.type()))
    throw Unspecified("its function body casts a negative bias to an unsigned type");
  // The attributes are float32, so the arithmetic may be too.
  const at::Tensor inexact = (y != y.trunc()) | (x.abs() > 0x1p24);
  return call.noise.undefined(truncate_to(y, call.type(), call.noise), inexact, call.type());
}

Results clip(const Call& call) {
  // A missing bound is the largest finite value by the text, and no bound at all by the function body.
  if (call.schema.version < 11) {
    const bool unbounded = call.noise.second_reading();
    const auto limit = [&](const char* name, double none) {
      return unbounded && !call.node.attributes.contains(name) ? none : call.real(name);
    };
    return call[0].clamp_min(limit("min", -INFINITY)).clamp_max(limit("max", INFINITY));
  }
  at::Tensor y = sortable(call.operand(0));
  const auto bound = [&](std::size_t index) {
    require(call[index].dim() == 0 || call[index].sizes().equals({1}), "min and max must be scalars");
    return sortable(call.operand(index)).reshape({});
  };
  if (call.native && is_float(call.type()) && call.has(1) && call.has(2))
    return y.clamp(bound(1).item(), bound(2).item());
  const bool finite = is_float(call.type()) && call.noise.second_reading();
  if (call.has(1)) y = at::maximum(y, bound(1));
  if (!call.has(1) && finite) y = y.clamp_min(-format_of(call.type()).max);
  if (call.has(2)) y = at::minimum(y, bound(2));
  if (!call.has(2) && finite) y = y.clamp_max(format_of(call.type()).max);
  return from_sortable(y, call.type());
}

void draw_clip(Draft& draft) {
  draft.subject();
  if (draft.schema.version < 11) {
    draft.maybe("min", draft.random.one_of({-1.0, 0.0, 0.0, 0.5}));
    draft.maybe("max", draft.random.one_of({1.0, 6.0, 0.75}));
    return;
  }
  const bool crossed = draft.random.chance(0.1);
  for (const bool upper : {crossed, !crossed}) {
    if (draft.random.chance(0.25)) {
      draft.omit();
    } else if (draft.random.chance(0.4)) {
      draft.operand({});
    } else {
      draft.scalar(upper ? draft.random.one_of({1.0, 2.0, 6.0, 100.0})
                         : draft.random.one_of({-1.0, 0.0, 0.0, 1.0}));
    }
  }
}

/// The `draw` of an operator whose attributes are all plain coefficients.
void draw_with_coefficients(Draft& draft) {
  draft.subject();
  for (const auto& [name, fallback] : draft.schema.attributes) {
    const double magnitude = draft.random.one_of({0.1, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0});
    const bool may_be_negative = draft.schema.op != "Celu" && name != "lambd";
    draft.maybe(name, may_be_negative && draft.random.chance(0.15) ? -magnitude : magnitude);
  }
}

void draw_gelu(Draft& draft) {
  draft.subject();
  draft.choice("approximate", {"none", "tanh", "tanh"});
}

void check_gated_unit(const Call& call) {
  require(call[0].sizes() == call[1].sizes(), "the gate and the value differ in shape");
  require(contains(std::array{"none", "tanh"}, call.text_or("approximate", "none")), "unknown approximate");
}

void draw_gated_unit(Draft& draft) {
  draft.operand(draft.subject());
  draft.choice("approximate", {"none", "tanh"});
  draft.maybe("alpha", draft.random.one_of({0.5, 1.702, -1.0}));
}

}  // namespace

Operators activation_operators() {
  using enum Rounding;
  return {
      {"Relu", own, [](const Call& call) { return call.may_overwrite ? call[0].relu_() : call[0].relu(); },
       draw_unary, "Min/Max", 3},
      {"Clip", own, clip, draw_clip, "Min/Max", 2.5},
      {"LeakyRelu", basic, leaky_relu, draw_with_coefficients},
      {"PRelu", basic, prelu, [](Draft& draft) { draft.broadcast_into(draft.subject()); }},
      {"Sigmoid", approximated, [](const Call& call) { return call[0].sigmoid(); }, draw_unary, "", 1.5},
      {"Elu", approximated, elu, draw_with_coefficients},
      {"Selu", approximated, selu, draw_with_coefficients},
      {"Celu", approximated, celu, draw_with_coefficients},
      {"Gelu", approximated, gelu, draw_gelu},
      {"Softplus", approximated, softplus, draw_unary},
      {"Softsign", function, softsign, draw_unary},
      {"Mish", approximated, [](const Call& call) { return gated(call, soft_relu(call[0]).tanh()); },
       draw_unary},
      {"HardSigmoid", approximated, hard_sigmoid, draw_with_coefficients},
      {"HardSwish", own, nullptr, draw_unary},
      {"Swish", own, nullptr, draw_with_coefficients},
      with_check("SwiGLU", check_gated_unit, draw_gated_unit, "", 0.5),
      with_check("GeGLU", check_gated_unit, draw_gated_unit, "", 0.5),
      {"ThresholdedRelu", own, thresholded_relu, draw_with_coefficients},
      {"Shrink", basic, shrink, draw_with_coefficients},
  };
}

}  // namespace jostle
