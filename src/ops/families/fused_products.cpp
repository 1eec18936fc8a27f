// The products of floats into which ONNX Runtime's optimiser fuses transposes, sums and activations.
#include "ops/compose.hpp"
#include "ops/families/families.hpp"
#include "ops/numeric.hpp"
#include "ops/products.hpp"

namespace jostle {
namespace {

/// The activations that can be fused, each with its coefficients in the order in which FusedConv lists them.
using FusedActivations = std::map<std::string, Names>;
const FusedActivations conv_activations{{"Relu", {}},
                                        {"Tanh", {}},
                                        {"Sigmoid", {}},
                                        {"LeakyRelu", {"alpha"}},
                                        {"HardSigmoid", {"alpha", "beta"}},
                                        {"Clip", {"min", "max"}}};
const FusedActivations gemm_activations{{"Relu", {}},
                                        {"Tanh", {}},
                                        {"Sigmoid", {}},
                                        {"Softplus", {}},
                                        {"Softsign", {}},
                                        {"LeakyRelu", {"alpha"}},
                                        {"Elu", {"alpha"}},
                                        {"ThresholdedRelu", {"alpha"}},
                                        {"HardSigmoid", {"alpha", "beta"}},
                                        {"Selu", {"alpha", "gamma"}}};

const Names& coefficients_of(const std::string& activation, const FusedActivations& known) {
  if (!known.contains(activation)) throw Unsupported("the reference lacks the activation {}", activation);
  return known.at(activation);
}

const FusedActivations::value_type& pick_activation(Random& random, const FusedActivations& known) {
  return *std::next(known.begin(), random.between(0, std::ssize(known) - 1));
}

/// The standard operator `op` with the node's own attributes and operands.
Tensor unfused(const Call& call, const std::string& op) {
  const Results results = find_operator(op)->evaluate(call);
  return {call.type(), results.values.front().data};
}

Tensor with_conv_activation(const Call& call, const Tensor& y) {
  const std::string& activation = call.text("activation");
  if (activation == "Silu") return apply(call, "Mul", {y, apply(call, "Sigmoid", {y})});
  const Names& names = coefficients_of(activation, conv_activations);
  if (names.empty()) return apply(call, activation, {y});
  const auto& given = call.attribute<std::vector<double>>("activation_params");
  require(given.size() == names.size(), "activation_params has the wrong length");
  if (activation == "Clip")
    return apply(call, activation, {y, make_scalar(y.type, given[0]), make_scalar(y.type, given[1])});
  Attributes coefficients;
  for (std::size_t i = 0; i < names.size(); ++i) coefficients[names[i]] = given[i];
  return apply(call, activation, {y}, coefficients);
}

Results fused_conv(const Call& call) {
  Tensor y = unfused(call, "Conv");
  if (call.has(3)) {
    require(call[3].sizes() == y.data.sizes(), "Z must have the shape of the result");
    const Summation sum(call, call[1].numel() / call[1].size(0));
    y.data = sum.result(y.data + sum.factor(call[3]));
  }
  return call.find_attribute("activation") == nullptr ? y : with_conv_activation(call, y);
}

void draw_fused_conv(Draft& draft) {
  Random& random = draft.random;
  const Filters filters = draw_filters(draft, /*transposed=*/false);
  draft.operand(filters.weights);
  random.chance(0.5) ? draft.operand({filters.output_channels}) : draft.omit();
  Shape result = column(filters.window, &WindowAxis::output);
  result.insert(result.begin(), {draft.subject_shape().front(), filters.output_channels});
  if (random.chance(0.4)) draft.operand(result);
  if (random.chance(0.15)) return;
  const auto& [activation, names] = pick_activation(random, conv_activations);
  draft.set("activation", activation);
  std::vector coefficients{random.one_of({0.0, 0.125, 0.25, -1.0}), random.one_of({0.5, 1.0, 6.0})};
  coefficients.resize(names.size());
  if (!names.empty()) draft.set("activation_params", coefficients);
}

Results fused_gemm(const Call& call) {
  if (!is_float(call.type())) throw Unsupported("the reference lacks FusedGemm on integers");
  const Tensor y = unfused(call, "Gemm");
  const std::string activation = call.text_or("activation", "");
  if (activation.empty()) return y;
  Attributes coefficients;
  for (const std::string& name : coefficients_of(activation, gemm_activations)) {
    if (call.find_attribute("activation_" + name) == nullptr)
      throw Unspecified("activation_{} has no default", name);
    coefficients[name] = call.real("activation_" + name);
  }
  return apply(call, activation, {y}, coefficients);
}

void draw_fused_gemm(Draft& draft) {
  find_operator("Gemm")->draw(draft);
  const auto& [activation, names] = pick_activation(draft.random, gemm_activations);
  draft.set("activation", activation);
  for (const std::string& name : names)
    draft.set("activation_" + name, draft.random.one_of({0.1, 0.25, 0.5, 1.0, 2.0}));
}

/// The order in which FusedMatMul takes the axes of a factor. A vector stays as it is.
Shape order_of_axes(std::int64_t rank, bool moves_batch, bool transposes) {
  Shape order = all_axes(rank);
  if (moves_batch) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  if (transposes && rank > 1) std::swap(order[rank - 1], order[rank - 2]);
  return order;
}

Results fused_mat_mul(const Call& call) {
  std::vector<Tensor> factors;
  for (const std::string name : {"A", "B"}) {
    const Tensor& factor = call.operand(factors.size());
    const bool moves_batch = call.flag("transBatch" + name);
    require(!moves_batch || (factor.rank() > 2 && call[0].dim() == call[1].dim()),
            "with transBatch, A and B must have one rank, of 3 or more");
    const Shape order = order_of_axes(factor.rank(), moves_batch, call.flag("trans" + name));
    factors.push_back({factor.type, factor.data.permute(order)});
  }
  return apply(call, "MatMul", factors).data * call.real("alpha");
}

void draw_fused_mat_mul(Draft& draft) {
  const Shape stored = draft.subject(1);
  const std::int64_t rank = std::ssize(stored);
  const bool may_move = rank > 2 && draft.random.chance(0.6);
  const bool moves_batch = may_move && draft.flag("transBatchA");
  const Shape a = map_to_vector(order_of_axes(rank, moves_batch, draft.flag("transA")),
                                [&](std::int64_t axis) { return stored[axis]; });
  Shape b = a;
  if (may_move) {
    b[rank - 2] = std::exchange(b.back(), draft.size());
  } else {
    b = draw_factor(draft, a, /*on_right=*/true);
  }
  const bool moves_other = may_move && draft.flag("transBatchB");
  const Shape order = order_of_axes(std::ssize(b), moves_other, draft.flag("transB"));
  Shape other(b.size());
  for (std::size_t i = 0; i < b.size(); ++i) other[order[i]] = b[i];
  draft.operand(other);
  draft.maybe("alpha", draft.random.one_of({0.125, 0.3, 1.0, 2.0, -1.0}));
}

}  // namespace

Operators fused_product_operators() {
  using enum Rounding;
  return {
      {"com.microsoft.FusedConv", own, fused_conv, draw_fused_conv, "Conv", 0.8},
      {"com.microsoft.FusedGemm", own, fused_gemm, draw_fused_gemm, "Gemm", 0.6},
      {"com.microsoft.FusedMatMul", basic, fused_mat_mul, draw_fused_mat_mul, "MatMul", 0.6},
      {"com.microsoft.TransposeMatMul", basic, fused_mat_mul, draw_fused_mat_mul, "MatMul", 0.1},
  };
}

}  // namespace jostle
