// Operators that make a tensor from a description of it.
#include "ops/families/families.hpp"
#include "ops/numeric.hpp"

namespace jostle {
namespace {

Results constant(const Call& call) {
  require(call.node.attributes.size() == 1, "Constant needs exactly one attribute");
  const Attribute& value = call.node.attributes.begin()->second;
  if (const auto* tensor = std::get_if<Tensor>(&value)) return *tensor;
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return make_scalar(Type::int64, *integer);
  if (const auto* real = std::get_if<double>(&value))
    return Tensor{Type::float32, at::scalar_tensor(*real, at::kDouble)};
  if (const auto* integers = std::get_if<Shape>(&value)) return Tensor{Type::int64, integer_list(*integers)};
  if (const auto* reals = std::get_if<std::vector<double>>(&value))
    return Tensor{Type::float32, real_list(*reals)};
  throw Unsupported("the reference lacks the type string");
}

Results constant_of_shape(const Call& call) {
  const Shape shape = call.required_list("input");
  call.reserve(shape);
  if (!call.find_attribute("value")) return Tensor{Type::float32, at::zeros(shape, at::kDouble)};
  const auto& value = call.attribute<Tensor>("value");
  require(value.size() == 1, "value must have one element");
  return Tensor{value.type, value.data.reshape({}).expand(shape)};
}

void draw_constant_of_shape(Draft& draft) {
  draft.list("input", draft.subject_shape());
  const at::Tensor value = at::full({1}, draft.random.one_of({0.0, 1.0, 1.0, 2.0, 7.0}), at::kDouble);
  const Type type = draft.subject_value().type;
  if (type != Type::float32 || draft.random.chance(0.8)) draft.set("value", make_tensor(type, value));
}

Results range(const Call& call) {
  for (const Tensor& operand : call.operands) {
    require(operand.size() == 1, "start, limit and delta must be scalars");
    // ONNX's own function bodies pass lists of one.
    if (operand.rank() > 0 && !call.inlined) call.noise.allow_refusal();
  }
  const at::Tensor start = call[0].reshape({});
  const at::Tensor delta = call[2].reshape({});
  require(!any_set(delta == 0), "delta is 0");
  const double steps = (call[1].reshape({}) - start).item<double>() / delta.item<double>();
  if (std::isnan(steps)) throw Unspecified("the number of elements is NaN");
  const double slack =
      is_float(call.type()) ? 4 * format_of(call.type()).relative_error * std::abs(steps) : 0;
  if (steps != std::round(steps) && std::abs(steps - std::round(steps)) < slack) {
    throw Unspecified("the number of elements depends on rounding");
  }
  const auto count = static_cast<std::int64_t>(std::clamp(std::ceil(steps), 0.0, 0x1p62));
  call.reserve({count});
  // An implementation may add delta again and again, and be off a little each time.
  const Summation sum(call, 4 * count);
  return sum.term(start.expand({count})) + sum.term(at::arange(count, start.options()) * delta);
}

void draw_range(Draft& draft) {
  draft.bind_subject(0);
  const double unit = is_float(draft.next_type()) ? draft.random.one_of({1.0, 0.5, 0.25}) : 1;
  const double start = unit * static_cast<double>(draft.random.between(-8, 8));
  const double delta = unit * draft.random.one_of({1, 1, 2, 3, -1, -2});
  const Shape shape = draft.subject_shape();
  const auto count = static_cast<double>(shape.empty() ? draft.size() : shape.back());
  draft.scalar(start);
  draft.scalar(start + delta * count - (draft.random.chance(0.3) ? std::trunc(delta / unit / 2) * unit : 0));
  draft.scalar(delta);
}

Results eye_like(const Call& call) {
  require(call[0].dim() == 2, "the input must have rank 2");
  const at::Tensor offsets = at::arange(call[0].size(1)) - at::arange(call[0].size(0)).unsqueeze(1);
  return make_tensor(type_from_onnx(call.integer_or("dtype", onnx_code(call.type()))),
                     offsets == call.integer("k"));
}

void draw_eye_like(Draft& draft) {
  const Shape shape = draft.subject(2, 2);
  draft.maybe("k", draft.random.between(-shape[0], shape[1]));
  draft.maybe("dtype", onnx_code(draft.type_of(draft.schema.output(0))));
}

at::Tensor as_int64(const Call& call, std::size_t index) {
  if (is_float(call.type(index))) return truncate_to(call[index], Type::int64, call.noise);
  if (call.type(index) == Type::uint64 && any_set(call[index] < 0))
    throw Unspecified("an index is past int64");
  return call[index];
}

Results one_hot(const Call& call) {
  require(call[1].numel() == 1 && call[1].dim() <= 1, "depth must be a scalar");
  require(call[2].sizes().equals({2}), "values must be [off_value, on_value]");
  const auto depth = as_int64(call, 1).item<std::int64_t>();
  require(depth > 0, "depth must be positive");
  const std::int64_t axis = call.axis(call[0].dim() + 1);
  Shape shape = call.operand(0).shape();
  shape.insert(shape.begin() + axis, depth);
  call.reserve(shape);
  at::Tensor indices = as_int64(call, 0).unsqueeze(axis);
  if (call.schema.version < 11 && any_set(indices < 0))
    throw Unspecified("negative indices are open before opset 11");
  indices = at::where(indices < 0, indices + depth, indices);
  return at::where(indices == along_axis(at::arange(depth), axis, std::ssize(shape)), call[2][1], call[2][0]);
}

void draw_one_hot(Draft& draft) {
  const Shape shape = draft.subject(1, 5);
  draft.parameter(at::full(Shape(draft.random.between(0, 1), 1), draft.random.between(1, 6), at::kLong));
  draft.operand({2});
  draft.axis(std::ssize(shape) + 1);
}

}  // namespace

Operators creation_operators() {
  using enum Rounding;
  return {
      {"Constant", moved, constant},
      {"ConstantOfShape", moved, constant_of_shape, draw_constant_of_shape, "", 0.4, Operator::result_type},
      {"Range", own, range, draw_range, "", 0.3},
      {"EyeLike", own, eye_like, draw_eye_like, "", 0.5},
      {"OneHot", moved, one_hot, draw_one_hot},
  };
}

}  // namespace jostle
