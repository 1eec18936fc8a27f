// ONNX Runtime's own forms of what ONNX came to have later or still lacks, which exporters write.
#include "ops/compose.hpp"
#include "ops/families/families.hpp"
#include "ops/numeric.hpp"

namespace jostle {
namespace {

/// One whose inputs and attributes are those of the oldest version of the `standard` operator, or fewer.
Operator forerunner_of(const std::string& standard, Rounding rounding) {
  return {"com.microsoft." + standard,
          rounding,
          [standard](const Call& call) {
            if (call.has(1) && !find_schema(standard, max_opset())->input(1).accepts(call.operand(1)))
              throw Unsupported("the reference lacks {} as {}", call.schema.input(1).name, call.type(1));
            return Tensor{call.type(), find_operator(standard)->evaluate(call).values.front().data};
          },
          [standard](Draft& draft) { find_operator(standard)->draw(draft); },
          standard,
          0.05};
}

Results runtime_quantization(const Call& call) {
  const bool has_axis = call.find_attribute("axis") != nullptr;
  require(!call.has(2) || call[2].numel() == call[1].numel(), "the scale and the zero point differ in shape");
  // ONNX Runtime's own quantiser pairs a list of one with a scalar.
  if (call.has(2) && call[2].sizes() != call[1].sizes()) call.noise.allow_refusal();
  if (!has_axis && call[1].numel() != 1) throw Unspecified("there are several scales, but no axis");
  if (has_axis && call[1].dim() == 0) call.noise.allow_refusal();
  return apply(call, call.node.op.ends_with("DequantizeLinear") ? "DequantizeLinear" : "QuantizeLinear",
               call.operands, call.node.attributes);
}

void draw_runtime_quantization(Draft& draft) {
  const Shape shape = draft.subject();
  Shape each;
  if (!shape.empty() && draft.random.chance(0.4)) each = {shape[draft.axis(std::ssize(shape))]};
  draft.operand(each, Domain::small_positive);
  if (draft.subject_value().type != Type::int32 && draft.random.chance(0.8)) draft.operand(each);
}

Results expand_dims(const Call& call) {
  return call[0].unsqueeze(front_axis(call.scalar(1), call[0].dim() + 1));
}

void draw_expand_dims(Draft& draft) {
  const std::int64_t rank = std::ssize(draft.subject());
  draft.scalar(static_cast<double>(draft.random.between(-rank - 1, rank)));
}

Results runtime_range(const Call& call) {
  const std::vector<Tensor> operands{call.operand(0), call.operand(1),
                                     call.has(2) ? call.operand(2) : make_scalar(call.type(), 1)};
  require(std::ranges::max(operands, {}, &Tensor::rank).rank() <= 1,
          "start, limit and delta must be scalars");
  return apply(call, "Range", operands);
}

Results matrix_inverse(const Call& call) {
  const at::Tensor& x = call[0];
  require(x.dim() >= 2 && x.size(-1) == x.size(-2), "the input must hold square matrices");
  if (x.numel() == 0) throw Unspecified("the matrices are empty");
  // Elimination's error is relative to the whole matrix.
  const Summation sum(call, x.size(-1));
  const auto error_of = [&](const at::Tensor& matrices) {
    return sum.relative_error() * matrices.abs().amax({-2, -1}, true);
  };
  const at::Tensor y = std::get<0>(at::linalg_inv_ex(call.noise.absolute(sum.factor(x), error_of(x))));
  if (!call.noise.active() && any_set(~(error_of(x) * y.abs() < 0.05)))
    throw Unspecified("a matrix is singular, or nearly so");
  return call.noise.absolute(y, error_of(y));
}

void draw_matrix_inverse(Draft& draft) {
  const Shape shape = draft.subject_shape();
  if (shape.size() >= 2 && shape.back() == shape[shape.size() - 2]) return void(draft.subject());
  draft.bind_subject(0);
  Shape square(draft.random.between(2, 3), draft.random.between(1, 9));
  if (square.size() == 3) square.front() = draft.random.between(1, 3);
  draft.operand(square, Domain::unit);
}

}  // namespace

Operators forerunner_operators() {
  using enum Rounding;
  return {
      forerunner_of("Trilu", moved),
      forerunner_of("GatherND", moved),
      forerunner_of("GridSample", own),
      {"com.microsoft.QuantizeLinear", own, runtime_quantization, draw_runtime_quantization, "QuantizeLinear",
       0.1},
      {"com.microsoft.DequantizeLinear", own, runtime_quantization, draw_runtime_quantization,
       "DequantizeLinear", 0.3},
      {"com.microsoft.ExpandDims", moved, expand_dims, draw_expand_dims, "", 0.05},
      {"com.microsoft.Range", own, runtime_range, [](Draft& draft) { find_operator("Range")->draw(draft); },
       "Range", 0.03},

      {"com.microsoft.Inverse", own, matrix_inverse, draw_matrix_inverse, "", 0.1},
  };
}

}  // namespace jostle
