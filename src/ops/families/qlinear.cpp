// ONNX Runtime's layers from 8-bit integers to 8-bit integers: dequantise, compute, and quantise again.
#include "ops/compose.hpp"
#include "ops/eight_bit.hpp"
#include "ops/families/families.hpp"
#include "ops/packing.hpp"
#include "ops/products.hpp"

namespace jostle {
namespace {

/// The largest magnitude that the integers at `index` are scaled to, before their zero point is taken off.
at::Tensor reach_of(const Call& call, std::size_t index) {
  return UINT8_MAX * positive_scale(call, index + 1);
}

/// The operands at `indices` as real numbers. They are not rounded to float32, which `quantized_result`
/// allows for.
std::vector<Tensor> real_operands(const Call& call, const std::vector<std::size_t>& indices) {
  return map_to_vector(
      indices, [&](std::size_t index) { return Tensor{Type::float64, dequantized_operand(call, index)}; });
}

Results qlinear_add(const Call& call) {
  return quantized_result(call, apply(call, "Add", real_operands(call, {0, 3})).data, 6, call.type(),
                          reach_of(call, 0) + reach_of(call, 3));
}

Results qlinear_mul(const Call& call) {
  return quantized_result(call, apply(call, "Mul", real_operands(call, {0, 3})).data, 6, call.type());
}

/// Adds integers like the subject's that broadcast with `shape`, and their grid. Returns their reach.
double draw_partner(Draft& draft, Shape shape) {
  Random& random = draft.random;
  if (random.chance(0.4)) {
    draft.broadcast_with(shape);
    return 2 * draw_operand_grid(draft, draft.subject_value());
  }
  if (random.chance(0.5)) shape.erase(shape.begin(), shape.begin() + random.between(0, std::ssize(shape)));
  const Type type = draft.subject_value().type;
  const Tensor steps{type, random_codes(random, type, shape)};
  draft.typed_parameter(steps);
  return draw_operand_grid(draft, steps);
}

double draw_subject_with_grid(Draft& draft, std::int64_t lowest_rank = 0) {
  draft.subject(lowest_rank);
  return draw_operand_grid(draft, draft.subject_value());
}

/// Adds the subject and a partner in either order, and returns the reach of each.
std::pair<double, double> draw_pair(Draft& draft) {
  const bool partner_first = draft.random.chance(0.3);
  const double first =
      partner_first ? draw_partner(draft, draft.subject_shape()) : draw_subject_with_grid(draft);
  return {first, partner_first ? draw_subject_with_grid(draft) : draw_partner(draft, draft.subject_shape())};
}

void draw_qlinear_arithmetic(Draft& draft) {
  draft.bind_subject(0);
  const auto [first, second] = draw_pair(draft);
  draw_result_grid(draft, draft.schema.op.ends_with("Add") ? first + second : first * second);
}

Results qlinear_where(const Call& call) {
  std::vector<Tensor> operands = real_operands(call, {1, 4});
  operands.insert(operands.begin(), call.operand(0));
  return quantized_result(call, apply(call, "Where", operands).data, 7, call.type(1));
}

void draw_qlinear_where(Draft& draft) {
  draft.bind_subject(1);
  draft.broadcast_with(draft.subject_shape());
  const auto [first, second] = draw_pair(draft);
  draw_result_grid(draft, std::max(first, second));
}

Results qlinear_concat(const Call& call) {
  require(call.operands.size() >= 5 && call.operands.size() % 3 == 2, "the parts must come in threes");
  std::vector<std::size_t> parts;
  for (std::size_t i = 2; i < call.operands.size(); i += 3) {
    require(call.type(i) == call.type(1) && call.type(i + 2) == call.type(1), "the parts differ in type");
    parts.push_back(i);
  }
  const Tensor y = apply(call, "Concat", real_operands(call, parts), {{"axis", call.integer("axis")}});
  return quantized_result(call, y.data, 0, call.type(1));
}

void draw_qlinear_concat(Draft& draft) {
  Shape shape = draft.subject_shape(1);
  const Type type = draft.subject_value().type;
  draft.bind_subject(1);
  const std::int64_t axis = draft.axis(std::ssize(shape));
  draw_result_grid(draft, 8);
  const std::int64_t parts = draft.random.between(1, 3);
  for (std::int64_t part = 0, own = draft.random.between(0, parts - 1); part < parts; ++part) {
    shape[axis] = draft.random.between(1, 5);
    const Tensor steps =
        part == own ? draft.subject_value() : Tensor{type, random_codes(draft.random, type, shape)};
    part == own ? void(draft.subject()) : draft.typed_parameter(steps);
    draw_operand_grid(draft, steps);
  }
}

Results qlinear_sigmoid(const Call& call) {
  return quantized_result(call, apply(call, "Sigmoid", real_operands(call, {0})).data, 3, call.type());
}

Results qlinear_leaky_relu(const Call& call) {
  const Tensor y = apply(call, "LeakyRelu", real_operands(call, {0}), {{"alpha", call.real("alpha")}});
  return quantized_result(call, y.data, 3, call.type());
}

void draw_qlinear_activation(Draft& draft) {
  const double reach = draw_subject_with_grid(draft);
  draft.maybe("alpha", draft.random.one_of({0.1, 0.2, 0.5, 1.5, -0.25}));
  draw_result_grid(draft, draft.has("alpha") ? reach : 1);
}

Results qlinear_softmax(const Call& call) {
  constexpr int first_opset_with_one_axis = 13;
  const std::int64_t axis = call.axis(call[0].dim());
  at::Tensor x = dequantized_operand(call, 0);
  require(call.integer("opset") > 0, "there is no such opset");
  if (call.integer("opset") < first_opset_with_one_axis) x = x.flatten(axis);
  const Tensor y = apply(call, "Softmax", {{Type::float32, x.contiguous()}}, {{"axis", axis}});
  return quantized_result(call, y.data.reshape(call[0].sizes()), 3, call.type());
}

void draw_qlinear_softmax(Draft& draft) {
  draw_subject_with_grid(draft, 1);
  draft.axis(draft.subject_value().rank());
  draft.set("opset", draft.random.one_of<std::int64_t>({11, 13, 13}));
  if (draft.random.chance(0.2)) return draw_result_grid(draft, 1);
  // As the quantiser has it.
  draft.scalar(1.0 / 256);
  draft.scalar(static_cast<double>(min_integer(draft.subject_value().type)));
}

bool has_channels_last(std::string_view op, bool attribute) {
  return attribute || op.ends_with("NhwcMaxPool");
}

/// The standard operator `op` with the node's attributes, on `image` in place of its first operand.
Tensor over_image(const Call& call, const std::string& op, const Tensor& image) {
  require(image.rank() >= 3, "the input needs a spatial axis");
  const bool moves = has_channels_last(call.node.op, call.flag("channels_last"));
  Call standard = call;
  standard.operands[0] = {image.type, moves ? image.data.movedim(-1, 1).contiguous() : image.data};
  Tensor y = find_operator(op)->evaluate(standard).values.front();
  if (moves) y.data = y.data.movedim(1, -1).contiguous();
  return y;
}

Results qlinear_average_pool(const Call& call) {
  const bool is_global = call.node.op.ends_with("GlobalAveragePool");
  const Tensor y = over_image(call, is_global ? "GlobalAveragePool" : "AveragePool",
                              {Type::float32, dequantized_operand(call, 0)});
  // The kernel states this limit on the factor that takes a sum to the result.
  const double places = static_cast<double>(call[0].numel()) / static_cast<double>(y.size());
  if ((positive_scale(call, 1) / positive_scale(call, 3)).item<double>() / places >= 256)
    call.noise.allow_refusal();
  return quantized_result(call, y.data, 3, call.type());
}

/// Adds the subject, and returns its shape with the channels second.
Shape draw_image(Draft& draft) {
  Shape shape = draft.subject(3, 5);
  if (std::find(shape.begin() + 1, shape.end(), 0) != shape.end()) throw Misfit("empty");
  if (has_channels_last(draft.schema.op, draft.flag("channels_last")))
    std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  return shape;
}

void draw_integer_pool(Draft& draft) {
  const Shape shape = draw_image(draft);
  if (draft.has("kernel_shape"))
    draft.set("kernel_shape", column(draw_window(draft, shape, WindowUse::pooling), &WindowAxis::kernel));
  draft.flag("ceil_mode");
  draft.flag("count_include_pad");
  if (draft.has("x_scale")) draw_result_grid(draft, draw_operand_grid(draft, draft.subject_value()));
}

void draw_runtime_qlinear_conv(Draft& draft) {
  Random& random = draft.random;
  const Shape shape = draw_image(draft);
  const double reach = draw_operand_grid(draft, draft.subject_value());
  Shape weights = column(draw_window(draft, shape, WindowUse::convolution), &WindowAxis::kernel);
  const auto groups = random.one_of<std::int64_t>({1, 1, shape[1] % 2 == 0 ? 2 : 1, shape[1]});
  if (groups > 1) draft.set("group", groups);
  const std::int64_t filters = groups * (groups > 2 ? random.one_of({1, 1, 2}) : tiled_size(random, 33));
  draft.maybe("kernel_shape", weights);
  weights.insert(weights.begin(), {filters, shape[1] / groups});
  const auto terms = static_cast<double>(checked_size(weights, 1 << 15)) / static_cast<double>(filters);
  if (random.chance(0.6)) draft.bind(3, Type::int8);
  const Type type = draft.next_type();
  draft.parameter(random_codes(random, type, weights));
  const Shape each(random.between(0, 1), filters);
  draft.parameter(generate_elements<double>(each, [&] { return random.uniform(0.5, 1) / 128; }));
  const std::int64_t offset = random.chance(0.7) ? 0 : random.between(-9, 9);
  draft.parameter(at::full(each, static_cast<std::int64_t>(min_integer(type)) + 128 + offset, at::kLong));
  draw_result_grid(draft, reach * std::sqrt(terms) / 2);
  if (random.chance(0.5)) draft.operand({filters});
}

}  // namespace

Operators qlinear_operators() {
  using enum Rounding;
  const auto standard = [](const char* op) {
    return [op](const Call& call) { return over_image(call, op, call.operand(0)); };
  };
  return {
      {"com.microsoft.QLinearAdd", own, qlinear_add, draw_qlinear_arithmetic, "QLinearArithmetic", 0.6},
      {"com.microsoft.QLinearMul", own, qlinear_mul, draw_qlinear_arithmetic, "QLinearArithmetic", 0.4},
      {"com.microsoft.QLinearWhere", own, qlinear_where, draw_qlinear_where, "", 0.3, 1},
      {"com.microsoft.QLinearConcat", own, qlinear_concat, draw_qlinear_concat, "", 0.3, 1},
      {"com.microsoft.QLinearSigmoid", own, qlinear_sigmoid, draw_qlinear_activation, "QLinearLookup", 0.2},
      {"com.microsoft.QLinearLeakyRelu", own, qlinear_leaky_relu, draw_qlinear_activation, "QLinearLookup",
       0.2},
      {"com.microsoft.QLinearSoftmax", own, qlinear_softmax, draw_qlinear_softmax, "", 0.3},
      {"com.microsoft.QLinearAveragePool", own, qlinear_average_pool, draw_integer_pool, "QLinearPool", 0.6},
      {"com.microsoft.QLinearGlobalAveragePool", own, qlinear_average_pool, draw_integer_pool, "QLinearPool",
       0.3},
      {"com.microsoft.NhwcMaxPool", own, standard("MaxPool"), draw_integer_pool, "Pool", 0.5},
      {"com.microsoft.QLinearConv", own, standard("QLinearConv"), draw_runtime_qlinear_conv, "QuantizedConv",
       0.8},
  };
}

}  // namespace jostle
