// Linear quantisation, per tensor, per axis or per block.
#include "ops/families/families.hpp"
#include "ops/low_bit.hpp"
#include "ops/numeric.hpp"

namespace jostle {
namespace {

/// The scale or the zero point, shaped to broadcast with the first operand.
at::Tensor spread(const Call& call, std::size_t index) {
  const at::Tensor& x = call[0];
  const at::Tensor& parameter = call[index];
  const std::int64_t block = call.integer_or("block_size", 0);
  require(parameter.numel() == call[1].numel(), "the scale and the zero point differ in shape");
  if (parameter.sizes() != call[1].sizes() && !call.inlined) call.noise.allow_refusal();
  if (block == 0 && parameter.numel() == 1 && parameter.dim() <= 1) return parameter.reshape({});
  require(call.schema.version >= 13, "the scale must be a scalar before opset 13");
  const std::int64_t axis = call.axis(x.dim());
  if (block == 0) {
    require(parameter.sizes().equals({x.size(axis)}), "the scale must have one entry for each slice");
    return along_axis(parameter, axis, x.dim());
  }
  require(block > 0, "block_size is negative");
  Shape blocks = call.operand(0).shape();
  blocks[axis] = blocks[axis] / block + (blocks[axis] % block > 0 ? 1 : 0);
  require(parameter.sizes().equals(blocks), "the scale must have one entry for each block");
  return parameter.index_select(axis, at::arange(x.size(axis)).div(block, "floor"));
}

Type type_attribute(const Call& call, std::string_view name, Type fallback) {
  return call.integer_or(name, 0) == 0 ? fallback : type_from_onnx(call.integer(name));
}

/// The formula holds for floats too, but their zero point is "usually not used". Only +0 is sure to be taken
/// for none.
void check_float_zero_point(const Call& call) {
  if (call.has(2) && is_float(call.type(2)) && any_set((call[2] != 0) | call[2].signbit()))
    call.noise.allow_refusal();
}

/// The steps as floats. A gradient passes through the rounding, so that a quantised model has one.
at::Tensor quantize_in_floats(const Call& call, Type type) {
  at::Tensor steps = call[0] / spread(call, 1);
  steps.detach().round_();
  if (call.has(2)) steps = steps + spread(call, 2).to(steps.options());
  return saturated(steps, type);
}

Results quantize(const Call& call) {
  const Type type = call.has(2) ? call.type(2) : type_attribute(call, "output_dtype", Type::uint8);
  require(contains(call.schema.output(0).types, type) && type == type_attribute(call, "output_dtype", type),
          "output_dtype does not suit the operator or the zero point");
  check_float_zero_point(call);
  // No division is done in powers of two alone.
  const Type precision =
      type_attribute(call, "precision", call.type(1) == Type::float8e8m0 ? Type::float32 : call.type(1));
  if (!is_float(precision)) throw Unspecified("an integer scale leaves the rounding of the division open");
  if (call.native && precision == Type::float32 && is_float(call.type()) && !is_float(type))
    return Tensor{type, quantize_in_floats(call, type)};
  const at::Tensor scale = spread(call, 1).to(at::kDouble);
  if (any_set(scale == 0)) call.noise.allow_refusal();
  const auto in_precision = [&](const at::Tensor& real) { return call.noise.used(real, precision); };
  const at::Tensor x = in_precision(call.operand(0).as_real());
  at::Tensor steps = in_precision(call.noise.relative(x / scale, format_of(precision).relative_error));
  if (call.rounds) steps = make_tensor(precision, steps).data;
  if (is_float(type)) {
    // ONNX's own code ignores the zero point of a float8.
    const bool shifts = call.has(2) && (bit_width(type) != 8 || !call.noise.second_reading());
    const Tensor y = to_low_bit_float(call, shifts ? steps + spread(call, 2) : steps, type);
    return any_low_bit_float_where(call, scale == 0, y);
  }
  steps = nan_where(scale == 0, steps.round() + (call.has(2) ? spread(call, 2) : at::zeros({}, at::kLong)));
  return Tensor{type, truncate_to(saturated(steps, type), type, call.noise)};
}

Results dequantize(const Call& call) {
  require(call.type() != Type::int32 || !call.has(2) || !any_set(call[2] != 0), "int32 has no zero point");
  const Type type = type_attribute(call, "output_dtype", call.type(1));
  require(is_float(type) && !is_low_bit(type), "the output must be a float type");
  check_float_zero_point(call);
  const at::Tensor shifted = call.has(2) ? call[0] - spread(call, 2).to(call[0].device()) : call[0];
  const at::Tensor steps = call.native ? shifted.to(call[1].options()) : shifted.to(at::kDouble);
  return Tensor{type, call.noise.used(steps, type) * spread(call, 1)};
}

void draw_quantization(Draft& draft) {
  const Shape shape = draft.subject();
  const bool quantizes = draft.schema.op == "QuantizeLinear";
  Shape parameters;
  if (draft.has("axis") && shape.size() > 1 && draft.random.chance(0.35)) {
    const std::int64_t axis = draft.axis(std::ssize(shape));
    const std::int64_t block = draft.random.chance(0.7) ? draft.random.between(1, 4) : 16;
    parameters = {shape[axis]};
    if (draft.maybe("block_size", block)) {
      parameters = shape;
      parameters[axis] = (shape[axis] + block - 1) / block;
    }
  }
  const Type scale = draft.next_type();
  draft.operand(parameters, draft.random.chance(0.9) ? Domain::small_positive : Domain::nonzero);
  const Type stored = draft.next_type();
  if (draft.random.chance(0.35) || stored == Type::int32) {
    if (quantizes) draft.maybe("output_dtype", onnx_code(stored));
  } else if (is_float(stored)) {
    draft.parameter(at::zeros(parameters));
  } else {
    draft.operand(parameters, draft.random.chance(0.7) ? Domain::small_natural : Domain::any);
  }
  if (quantizes && is_float(stored)) draft.flag("saturate");
  if (!quantizes && is_low_bit(scale)) draft.set("output_dtype", onnx_code(Type::float32));
}

void check_dynamic_quantization(const Call& call) {
  if (call[0].numel() == 0) throw Unspecified("an empty input has no range");
}

void draw_dynamic_quantization(Draft& draft) {
  draft.filled_subject();
  draft.outputs(3);
}

}  // namespace

Operators quantization_operators() {
  return {
      {"QuantizeLinear", Rounding::own, quantize, draw_quantization, "", 1.5},
      {"DequantizeLinear", Rounding::function, dequantize, draw_quantization, "", 6},
      with_check("DynamicQuantizeLinear", check_dynamic_quantization, draw_dynamic_quantization, "", 0.4),
  };
}

}  // namespace jostle
