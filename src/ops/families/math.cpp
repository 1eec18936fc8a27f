// Elementwise functions of one operand.
#include "ops/families/families.hpp"
#include "ops/numeric.hpp"

namespace jostle {
namespace {

using Function = at::Tensor (*)(const at::Tensor&);

Operator real_function(std::string name, Rounding rounding, Function function) {
  const auto evaluate = [function](const Call& call) -> Results {
    const at::Tensor y = function(call.operand(0).as_real());
    return is_float(call.type()) ? y : unspecified_rounding(call, y);
  };
  return {std::move(name), rounding, evaluate, draw_unary};
}

/// A function that has a pole wherever `distance` of its operand is zero.
Operator with_pole(std::string name, Function function, Function distance) {
  const auto evaluate = [function, distance](const Call& call) {
    const at::Tensor y = function(call[0]);
    if (!call.noise.active()) return y;
    // An operand that is exactly at the pole in every run has a definite result, except that 1/0 has either
    // sign.
    const at::Tensor moved = call[0] != call.rounded_operands[0]->data;
    const at::Tensor near =
        call.may_reach_zero([&](const auto& operands) { return distance(operands[0].data); });
    return nan_where(call.node.op == "Reciprocal" ? near : near & moved, y);
  };
  return {std::move(name), Rounding::function, evaluate, draw_unary};
}

at::Tensor itself(const at::Tensor& x) { return x; }

Results abs(const Call& call) { return is_unsigned(call.type()) ? call[0] : call[0].abs(); }

Results sign(const Call& call) {
  if (is_unsigned(call.type())) return call[0] != 0;
  return is_float(call.type()) ? nan_where(call[0].isnan(), call[0].sign()) : call[0].sign();
}

/// A test of a float's class is open for a NaN that stands for any float.
at::Tensor classified(const Call& call, const at::Tensor& answer) {
  return call.operand(0).computed ? call.noise.undefined(answer, call[0].isnan(), Type::boolean) : answer;
}

Results is_inf(const Call& call) {
  at::Tensor answer = at::zeros_like(call[0], at::kBool);
  if (call.flag("detect_positive")) answer |= call[0].isposinf();
  if (call.flag("detect_negative")) answer |= call[0].isneginf();
  return classified(call, answer);
}

void draw_is_inf(Draft& draft) {
  draft.subject();
  draft.flag("detect_positive");
  draft.flag("detect_negative");
}

}  // namespace

Operators math_operators() {
  using enum Rounding;
  return {
      real_function("Sqrt", function, at::sqrt),
      real_function("Exp", function, at::exp),
      real_function("Expm1", function, at::expm1),
      with_pole("Log", at::log, itself),
      with_pole("Log1p", at::log1p, [](const at::Tensor& x) { return 1 + x; }),
      real_function("Asin", function, at::asin),
      real_function("Acos", function, at::acos),
      real_function("Atan", function, at::atan),
      real_function("Sinh", function, at::sinh),
      real_function("Cosh", function, at::cosh),
      real_function("Asinh", function, at::asinh),
      real_function("Acosh", function, at::acosh),
      with_pole("Atanh", at::atanh, [](const at::Tensor& x) { return 1 - x.abs(); }),
      real_function("Sin", approximated, at::sin),
      real_function("Cos", approximated, at::cos),
      real_function("Tanh", approximated, at::tanh),
      real_function("Erf", approximated, at::erf),
      real_function("Floor", own, at::floor),
      real_function("Ceil", own, at::ceil),
      real_function("Round", own, at::round),
      with_pole("Tan", at::tan, at::cos),
      with_pole("Reciprocal", at::reciprocal, itself),
      {"Abs", own, abs, draw_unary},
      {"Neg", own, [](const Call& call) { return call[0].neg(); }, draw_unary},
      {"Sign", own, sign, draw_unary, "Min/Max"},
      {"IsNaN", own, [](const Call& call) { return classified(call, call[0].isnan()); }, draw_unary, "", 0.5},
      {"IsInf", own, is_inf, draw_is_inf, "", 0.5},
  };
}

}  // namespace jostle
