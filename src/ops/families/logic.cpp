// Comparisons, and logic on bools and bits.
#include "ops/families/families.hpp"
#include "ops/numeric.hpp"

namespace jostle {
namespace {

using Combine = at::Tensor (*)(const at::Tensor&, const at::Tensor&);

Operator comparison(std::string name, Combine compare) {
  const auto evaluate = [compare](const Call& call) -> Results {
    call.broadcast_shape();
    at::Tensor y = compare(sortable(call.operand(0)), sortable(call.operand(1)));
    if (!is_float(call.type())) return y;
    if (call.noise.crude()) {
      // Operands that are close may round to the same number.
      const auto difference = [](const auto& operands) { return operands[0].data - operands[1].data; };
      const at::Tensor was_equal = call.rounded_operands[0]->data == call.rounded_operands[1]->data;
      const at::Tensor may_tie =
          call.may_reach_zero(difference) & ~was_equal & difference(call.operands).isfinite();
      y = at::where(may_tie, compare(may_tie, may_tie), y);
    }
    return call.noise.undefined(y, call[0].isnan() | call[1].isnan(), Type::boolean);
  };
  return {std::move(name), Rounding::own, evaluate, draw_binary, "comparison", 0.5};
}

Operator bitwise(std::string name, Combine combine) {
  const auto evaluate = [combine](const Call& call) {
    call.broadcast_shape();
    return combine(call[0], call[1]);
  };
  return {std::move(name), Rounding::own, evaluate, draw_binary};
}

Results invert(const Call& call) { return ~call[0]; }

Results bit_shift(const Call& call) {
  const std::string& direction = call.text("direction");
  require(direction == "LEFT" || direction == "RIGHT", "direction must be LEFT or RIGHT");
  const int bits = bit_width(call.type());
  const bool left = direction == "LEFT";
  return combine_integers(call, [&](Integer a, Integer b) -> std::optional<Integer> {
    if (b >= 0 && b < bits) return left ? a << b : a >> b;
    if (call.schema.version < 28) return std::nullopt;
    return !left && a < 0 ? -1 : 0;
  });
}

void draw_bit_shift(Draft& draft) {
  draft.two_operands(draft.schema.version >= 28 && draft.random.chance(0.3) ? Domain::any
                                                                            : Domain::small_natural);
  draft.choice("direction", {"LEFT", "RIGHT"});
}

Results where(const Call& call) {
  call.broadcast_shape();
  return at::where(call[0], call[1], call[2]);
}

void draw_where(Draft& draft) {
  if (draft.subject_value().type == Type::boolean && draft.random.chance(0.8)) {
    draft.broadcast_with(draft.broadcast_with(draft.subject()));
    return;
  }
  const Shape shape = draft.broadcast_with(draft.subject_shape());
  draft.subject();
  draft.broadcast_with(shape);
}

}  // namespace

Operators logic_operators() {
  using enum Rounding;
  return {
      comparison("Equal", at::eq),
      comparison("Less", at::lt),
      comparison("Greater", at::gt),
      comparison("LessOrEqual", at::le),
      comparison("GreaterOrEqual", at::ge),
      bitwise("And", at::bitwise_and),
      bitwise("Or", at::bitwise_or),
      bitwise("Xor", at::bitwise_xor),
      bitwise("BitwiseAnd", at::bitwise_and),
      bitwise("BitwiseOr", at::bitwise_or),
      bitwise("BitwiseXor", at::bitwise_xor),
      {"Not", own, invert, draw_unary, "", 2},
      {"BitwiseNot", own, invert, draw_unary},
      {"BitShift", own, bit_shift, draw_bit_shift},
      {"Where", moved, where, draw_where, "", 2.5, 1},
  };
}

}  // namespace jostle
