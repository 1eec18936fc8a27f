// ONNX Runtime's products with weights of 8 or 16 bits, most of which give floats.
#include "ops/compose.hpp"
#include "ops/eight_bit.hpp"
#include "ops/families/families.hpp"
#include "ops/numeric.hpp"
#include "ops/packing.hpp"
#include "ops/products.hpp"

namespace jostle {
namespace {

std::int64_t columns_of(const at::Tensor& b) { return b.dim() > 1 ? b.size(-1) : 1; }

/// The product of the first two operands, where `a` is the first. B has its parameters at
/// `scale` and `zero`, and the bias comes after the last.
at::Tensor product_with_integers(const Call& call, const ScaledSteps& a, std::size_t scale,
                                 std::size_t zero) {
  check_product(call, a.steps, call[1]);
  if (call[scale].dim() > 1 || (call.has(zero) && call[zero].dim() > 1))
    throw Unsupported("the reference lacks scales and zero points for each matrix of a batch");
  const std::int64_t columns = columns_of(call[1]);
  const at::Tensor b = call.operand(1).as_real() - per_tensor_or_column(call, zero, columns);
  // The sums are exact, so only the few steps after them round.
  const Summation sum(call, 1, call.type(scale));
  const at::Tensor y = sum.term(a.steps.matmul(b) * a.scale * positive_scale(call, scale, columns));
  if (!call.has(zero + 1)) return y;
  require(call[1].dim() > 1 && call[zero + 1].sizes().equals({columns}),
          "bias must have one entry for each column");
  return sum.result(y + call[zero + 1]);
}

Results dynamic_quantize_mat_mul(const Call& call) {
  return product_with_integers(call, dynamically_quantized(call, call.operand(0).as_real()), 2, 3);
}

Results mat_mul_integer_to_float(const Call& call) {
  if (call[2].numel() != 1 || (call.has(4) && call[4].numel() != 1))
    throw Unsupported("the reference lacks scales and zero points for parts of A");
  const ScaledSteps a{call.operand(0).as_real() - per_tensor_or_column(call, 4), positive_scale(call, 2)};
  return product_with_integers(call, a, 3, 5);
}

/// Adds any integers as the next input.
void draw_integer_weights(Draft& draft, const Shape& shape) {
  checked_size(shape, 1 << 16);
  if (draft.random.chance(0.25)) return draft.operand(shape);
  draft.parameter(random_codes(draft.random, draft.next_type(), shape));
}

/// Those of weights that lie within about 1.
void draw_weight_scales(Draft& draft, const Shape& shape) {
  draft.parameter(generate_elements<double>(shape, [&] { return draft.random.uniform(0.5, 1) / 128; }));
}

void draw_weight_zero_points(Draft& draft, const Shape& shape, std::int64_t spread) {
  const std::int64_t middle = static_cast<std::int64_t>(min_integer(draft.next_type())) + 128;
  draft.parameter(
      generate_elements<std::int64_t>(shape, [&] { return middle + draft.random.between(-spread, spread); }));
}

/// Columns for weights, so that the result stays small.
std::int64_t draw_columns(Draft& draft, std::int64_t inner) {
  const std::int64_t rows = draft.subject_value().size() / std::max<std::int64_t>(inner, 1);
  const bool is_tiled = draft.random.chance(inner < 16 ? 0.15 : 0.6);
  return is_tiled ? tiled_size(draft.random, 4096 / std::max({rows, inner / 8, std::int64_t{1}}))
                  : draft.size();
}

void draw_product_to_float(Draft& draft) {
  Random& random = draft.random;
  const Shape a = draft.subject(1);
  const Shape b =
      random.chance(0.8) ? Shape{a.back(), draw_columns(draft, a.back())} : draw_factor(draft, a, true);
  draw_integer_weights(draft, b);
  const Shape each = b.size() > 1 && random.chance(0.4) ? Shape{b.back()} : Shape(random.between(0, 1), 1);
  if (draft.has("a_scale")) draft.scalar(random.uniform(0.01, 0.1));
  draw_weight_scales(draft, each);
  if (draft.has("a_scale")) random.chance(0.7) ? draft.operand({}) : draft.omit();
  random.chance(0.7)
      ? draw_weight_zero_points(draft, random.chance(0.8) ? each : Shape(), random.one_of({0, 20}))
      : draft.omit();
  if (b.size() > 1 && random.chance(0.5)) draft.operand({b.back()});
}

Results mat_mul_integer_16(const Call& call) {
  check_product(call, call[0], call[1]);
  if (is_unsigned(call.type(0)) && is_unsigned(call.type(1)))
    throw Unspecified("the result is uint32 by the text, and int32 by type inference");
  return Tensor{Type::int32, truncate_to(call.operand(0).as_real().matmul(call.operand(1).as_real()),
                                         Type::int32, call.noise)};
}

Results quantized_gemm(const Call& call) {
  require(call[0].dim() == 2 && call[3].dim() == 2, "A and B must be matrices");
  require(call.has(2) && call.has(5), "A and B need their zero points");
  if (call.has(7) != call.has(8)) throw Unspecified("only one of y_scale and y_zero_point is given");
  const auto oriented = [&](std::size_t index, std::string_view flag) {
    return call.flag(flag) ? call.operand(index).as_real().t() : call.operand(index).as_real();
  };
  const at::Tensor a = oriented(0, "transA") - per_tensor_or_column(call, 2);
  const at::Tensor b = oriented(3, "transB");
  check_product(call, a, b);
  // The kernel wants as many zero points as scales.
  if (call[4].sizes() != call[5].sizes()) call.noise.allow_refusal();
  at::Tensor sums = a.mm(b - per_tensor_or_column(call, 5, b.size(1)));
  if (call.has(6)) {
    require(broadcasts_into(call[6].sizes(), sums.sizes()), "C does not broadcast to (M, N)");
    sums = sums + call[6];
  }
  const at::Tensor y = nan_where(sums.abs() > INT32_MAX, sums) * call.real("alpha") *
                       positive_scale(call, 1) * positive_scale(call, 4, b.size(1));
  if (call.has(7)) return quantized_result(call, y, 7, call.type(8));
  return Tensor{Type::float32, Summation(call, 1, Type::float32).term(y)};
}

void draw_quantized_gemm(Draft& draft) {
  Random& random = draft.random;
  Shape a = draft.subject(2, 2);
  if (draft.flag("transA")) std::swap(a[0], a[1]);
  const double reach = draw_operand_grid(draft, draft.subject_value());
  const std::int64_t columns = draw_columns(draft, a[1]);
  if (random.chance(0.6)) draft.bind(3, Type::int8);
  draw_integer_weights(draft, draft.flag("transB") ? Shape{columns, a[1]} : Shape{a[1], columns});
  const Shape each(random.between(0, 1), columns);
  draw_weight_scales(draft, each);
  draw_weight_zero_points(draft, each, random.one_of({0, 0, 20}));
  random.chance(0.6) ? draft.broadcast_into({a[0], columns}) : draft.omit();
  draft.maybe("alpha", random.one_of({0.5, 1.0, 2.0, -1.0}));
  if (random.chance(0.6)) draw_result_grid(draft, reach * std::sqrt(a[1] + 1) / 2);
}

/// DynamicQuantizeLSTM's weights at `index` as LSTM takes them. Their parameters start at `scale`.
Tensor lstm_weights(const Call& call, std::size_t index, std::size_t scale) {
  require(call[index].dim() == 3, "W and R must have rank 3");
  const std::int64_t directions = call[index].size(0);
  const auto spread = [&](std::size_t parameter) {
    const at::Tensor given = call.operand(parameter).as_real();
    if (given.sizes().equals({directions})) return given.reshape({directions, 1, 1});
    require(given.sizes().equals({directions, call[index].size(2)}),
            "a scale or zero point has the wrong shape");
    // The kernel takes one zero point for each direction.
    if (parameter > scale && any_set(given != given.narrow(1, 0, 1))) call.noise.allow_refusal();
    return given.unsqueeze(1);
  };
  const bool is_signed_and_shifted = call.type(index) == Type::int8 && any_set(call[scale + 1] != 0);
  if (call[scale].sizes() != call[scale + 1].sizes() || (is_signed_and_shifted && call[scale].dim() == 2))
    call.noise.allow_refusal();
  return {Type::float32,
          ((call.operand(index).as_real() - spread(scale + 1)) * spread(scale)).mT().contiguous()};
}

/// The hidden state of one `direction`, quantised, in the place of each. Each of several `threads` quantises
/// its share of the batch by itself.
at::Tensor rounded_state(const Call& call, const at::Tensor& hidden, std::int64_t direction,
                         std::int64_t threads) {
  require(hidden.dim() == 3 && hidden.size(0) > direction, "initial_h has the wrong shape");
  std::vector<at::Tensor> shares = hidden[direction].chunk(threads);
  for (at::Tensor& share : shares) share = dynamically_quantized(call, share).real();
  return at::cat(shares).expand_as(hidden).contiguous();
}

/// LSTM, one step at a time, on an input and hidden states that are quantised dynamically. The cell state is
/// not.
Results dynamic_quantize_lstm(const Call& call) {
  require(call[0].dim() == 3, "X must have rank 3");
  if (call[0].numel() == 0) throw Unspecified("the input is empty");
  const std::int64_t steps = call[0].size(0);
  require(!call.has(4) || call[4].sizes().equals({call[0].size(1)}), "sequence_lens has the wrong shape");
  if (call.has(4) && any_set(call[4] != steps))
    throw Unsupported("the reference lacks shorter sequences here");
  std::vector<Tensor> operands = call.operands;
  operands.resize(8);
  operands[1] = lstm_weights(call, 1, 8);
  operands[2] = lstm_weights(call, 2, 10);
  operands[4] = {};
  const at::Tensor x = dynamically_quantized(call, call[0]).real();
  const bool is_reversed = call.text("direction") == "reverse";
  std::int64_t threads = 1;
  while (call.noise.crude() && call.noise.second_reading()) ++threads;
  std::vector<at::Tensor> sequences;
  std::vector<at::Tensor> last_hidden;
  std::vector<at::Tensor> last_cell;
  // Each direction is at another place of the input, so it takes its part of a pass of its own.
  for (std::int64_t direction = 0; direction < std::max<std::int64_t>(call[1].size(0), 1); ++direction) {
    std::vector<Tensor> state = operands;
    std::vector<at::Tensor> outputs(steps);
    for (std::int64_t i = 0; i < steps; ++i) {
      const std::int64_t t = direction == 1 || is_reversed ? steps - 1 - i : i;
      state[0].data = x.narrow(0, t, 1);
      if (state[5].data.defined()) state[5].data = rounded_state(call, state[5].data, direction, threads);
      const std::vector<Tensor> next = apply_all(call, "LSTM", state, call.node.attributes, 3);
      std::tie(state[5], state[6]) = std::pair(next[1], next[2]);
      outputs[t] = state[5].data[direction];
    }
    sequences.push_back(at::stack(outputs));
    last_hidden.push_back(state[5].data[direction]);
    last_cell.push_back(state[6].data[direction]);
  }
  return std::vector{at::stack(sequences, 1), at::stack(last_hidden), at::stack(last_cell)};
}

void draw_dynamic_quantize_lstm(Draft& draft) {
  Random& random = draft.random;
  const Shape x = draft.filled_subject(3, 3);
  if (x[0] > 4) throw Misfit("too long");
  const std::int64_t directions =
      draft.choice("direction", {"forward", "reverse", "bidirectional"}) == "bidirectional" ? 2 : 1;
  const std::int64_t hidden = random.one_of({1, 2, 3, 4, 5, 8, 17});
  draft.set("hidden_size", hidden);
  const auto optional = [&](const Shape& shape) {
    random.chance(0.5) ? draft.operand(shape, Domain::unit) : draft.omit();
  };
  draw_integer_weights(draft, {directions, x[2], 4 * hidden});
  draw_integer_weights(draft, {directions, hidden, 4 * hidden});
  optional({directions, 8 * hidden});
  draft.omit();
  optional({directions, x[1], hidden});
  optional({directions, x[1], hidden});
  optional({directions, 3 * hidden});
  const Shape each = random.chance(0.5) ? Shape{directions} : Shape{directions, 4 * hidden};
  for (int weights = 0; weights < 2; ++weights) {
    draw_weight_scales(draft, each);
    draw_weight_zero_points(draft, each, each.size() == 1 ? 20 : 0);
  }
  draft.outputs(random.between(1, 3));
}

}  // namespace

Operators integer_product_operators() {
  using enum Rounding;
  return {
      {"com.microsoft.DynamicQuantizeMatMul", own, dynamic_quantize_mat_mul, draw_product_to_float,
       "MatMulToFloat", 0.4},
      {"com.microsoft.MatMulIntegerToFloat", own, mat_mul_integer_to_float, draw_product_to_float,
       "MatMulToFloat", 0.6},
      {"com.microsoft.MatMulInteger16", own, mat_mul_integer_16,
       [](Draft& draft) { draft.operand(draw_factor(draft, draft.subject(1), /*on_right=*/true)); }, "", 0.4},
      {"com.microsoft.QGemm", own, quantized_gemm, draw_quantized_gemm, "", 1.2},
      {"com.microsoft.DynamicQuantizeLSTM", own, dynamic_quantize_lstm, draw_dynamic_quantize_lstm,
       "GRU/LSTM", 0.2},
  };
}

}  // namespace jostle
