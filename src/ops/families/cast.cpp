// Conversions between element types.
#include "ops/families/families.hpp"
#include "ops/low_bit.hpp"
#include "ops/numeric.hpp"

namespace jostle {
namespace {

bool is_float8(Type type) { return is_float(type) && bit_width(type) == 8; }

at::Tensor float_to_bool(const Call& call) {
  at::Tensor y = call[0] != 0;
  if (call.noise.active()) {
    const at::Tensor was_zero = call.rounded_operands[0]->data == 0;
    y &= was_zero | ~call.may_reach_zero([](const auto& operands) { return operands[0].data; });
  }
  return call.noise.undefined(y, call[0].isnan(), Type::boolean);
}

Tensor to_float(const Call& call, Type to) {
  const Tensor& x = call.operand(0);
  // A cast to the same type may be dropped, and with it the rounding of a value that was kept wide.
  if (x.type == to) return x;
  if (call.native && to == Type::float32) return {to, x.data.to(at::kFloat)};
  // A wider number may be rounded to float32 on the way.
  if (is_low_bit(to)) return to_low_bit_float(call, call.noise.unless_exact(x.as_real(), Type::float32), to);
  if (call.inlined && is_float(x.type) && call.noise.second_reading()) return {to, x.data};
  const bool widens = is_float(x.type) && x.type != Type::float8e8m0 && byte_width(to) > byte_width(x.type);
  if (widens) return {to, x.data};
  at::Tensor y = x.as_real();
  // Storage has already rounded a large 64-bit integer, so it only looks exact.
  if (is_integer(x.type) && byte_width(x.type) == 8 && call.noise.active()) {
    y = at::where(y.abs() > 0x1p53, call.noise.relative(y, format_of(to).relative_error), y);
  }
  return make_tensor(to, call.noise.unless_exact(y, to));
}

at::Tensor float_to_integer(const Call& call, Type to) {
  // ONNX's notes on the 4-bit and 2-bit types round to nearest, while its tests truncate.
  if (!is_low_bit(to)) return truncate_to(call[0], to, call.noise);
  return truncate_to(call.noise.second_reading() ? call[0].round() : call[0].trunc(), to, call.noise);
}

Results cast(const Call& call) {
  const Type to = call.node.op == "Cast" ? type_from_onnx(call.integer("to")) : call.type(1);
  // `saturate` "only applies" to the float8 types, and `round_mode` to one of them.
  if (call.integer_or("saturate", 1) == 0 && !is_float8(to)) call.noise.allow_refusal();
  if (call.find_attribute("round_mode") != nullptr && call.text("round_mode") != "up") {
    if (to != Type::float8e8m0) call.noise.allow_refusal();
    if (to == Type::float8e8m0 && call.node.op == "CastLike")
      throw Unspecified("the function body ignores round_mode");
  }
  if (call.recorded) return Tensor{to, call[0].to(layout_of(to))};
  if (is_float(to)) return to_float(call, to);
  if (!is_float(call.type())) return make_tensor(to, call[0]);
  return Tensor{to, to == Type::boolean ? float_to_bool(call) : float_to_integer(call, to)};
}

void draw_conversion(Draft& draft, Type to) {
  if (!is_float8(to)) return;
  draft.flag("saturate");
}

void draw_cast(Draft& draft) {
  draft.subject();
  Type to = draft.type_of(draft.schema.output(0));
  if ((!is_low_bit(to) || to == draft.subject_value().type) && draft.random.chance(0.7)) {
    std::vector<Type> ordinary = draft.schema.output(0).types;
    std::erase_if(ordinary, is_low_bit);
    to = draft.random.pick(ordinary);
  }
  draft.set("to", onnx_code(to));
  draw_conversion(draft, to);
  if (to == Type::float8e8m0) draft.choice("round_mode", {"up", "down", "nearest"});
}

void draw_cast_like(Draft& draft) {
  draft.subject();
  draw_conversion(draft, draft.next_type());
  draft.operand(Shape(draft.random.between(0, 1), 1));
}

Results bit_cast(const Call& call) {
  const Tensor& x = call.operand(0);
  const Type to = type_from_onnx(call.integer("to"));
  require(bit_width(to) == bit_width(x.type), "the types differ in width");
  if (is_float(x.type) && (x.computed || any_set(x.data.isnan())))
    throw Unspecified("the exact bits of a computed float or a NaN are open");
  at::Tensor bits = x.data.to(at::kCPU, storage_of(x.type)).contiguous();
  if (is_float(x.type) && call.noise.active()) {
    // Noise flushes subnormal numbers, which no target does while it only moves them.
    const at::Tensor& rounded = call.rounded_operands[0]->data;
    bits = at::where(rounded.abs() < format_of(x.type).tiny, rounded, bits);
  }
  const std::string bytes = to_bytes({x.type, bits});
  if (to == Type::boolean && std::ranges::any_of(bytes, [](char byte) { return byte != 0 && byte != 1; }))
    throw Unspecified("a bool holds neither 0 nor 1");
  return from_bytes(to, x.shape(), bytes);
}

void draw_bit_cast(Draft& draft) {
  draft.subject();
  const Type from = draft.subject_value().type;
  std::vector<Type> types = draft.schema.output(0).types;
  std::erase_if(types, [&](Type to) {
    return bit_width(to) != bit_width(from) || (is_low_bit(to) && !is_low_bit(from));
  });
  draft.set("to", onnx_code(draft.random.pick(types)));
}

}  // namespace

Operators cast_operators() {
  return {
      {"Cast", Rounding::own, cast, draw_cast, "Cast", 4},
      {"CastLike", Rounding::own, cast, draw_cast_like, "Cast", 0.5},
      {"BitCast", Rounding::own, bit_cast, draw_bit_cast, "", 0.5},
  };
}

}  // namespace jostle
