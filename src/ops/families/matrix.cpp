// Matrix products and determinants.
#include "ops/families/families.hpp"
#include "ops/numeric.hpp"
#include "ops/products.hpp"

namespace jostle {
namespace {

Results mat_mul(const Call& call) {
  check_product(call, call[0], call[1]);
  if (call.native && is_float(call.type())) return multiply_natively(call);
  const Summation sum(call, call[0].size(-1));
  const at::Tensor y = sum.result(sum.factor(call[0]).matmul(sum.factor(call[1])));
  if (is_float(call.type())) return y;
  return unless_overflow(call, y, call.operand(0).as_real().abs().matmul(call.operand(1).as_real().abs()));
}

/// Adds the subject and another factor, in either order.
void draw_mat_mul(Draft& draft) {
  const Shape shape = draft.subject_shape(1);
  const bool subject_first = draft.random.chance(0.7);
  const Shape other = draw_factor(draft, shape, subject_first);
  if (subject_first) {
    draft.subject();
    draft.operand(other);
  } else {
    draft.bind_subject(1);
    draft.operand(other);
    draft.subject();
  }
}

Results gemm(const Call& call) {
  const bool any_rank = call.schema.version >= 29;
  require((any_rank ? call[0].dim() >= 1 : call[0].dim() == 2) && call[1].dim() == 2,
          "A and B must be matrices");
  const auto oriented = [&](const at::Tensor& x, std::string_view flag) {
    return call.flag(flag) && x.dim() > 1 ? x.mT() : x;
  };
  const at::Tensor a = oriented(call[0], "transA");
  const at::Tensor b = oriented(call[1], "transB");
  check_product(call, a, b);
  Shape shape = a.sizes().vec();
  shape.back() = b.size(1);
  require(!call.has(2) || broadcasts_into(call[2].sizes(), shape), "C does not broadcast to the result");
  const double alpha = call.real("alpha");
  const double beta = call.real("beta");
  if (is_float(call.type())) {
    const Summation sum(call, a.size(-1));
    const at::Tensor product = alpha * sum.factor(a).matmul(sum.factor(b));
    // Only since opset 29 is a NaN in C sure to be ignored when beta is 0.
    return sum.result(call.has(2) && (beta != 0 || !any_rank) ? product + beta * sum.factor(call[2])
                                                              : product);
  }
  const at::Tensor product =
      oriented(call.operand(0).as_real(), "transA").matmul(oriented(call.operand(1).as_real(), "transB"));
  // alpha and beta are floats, so the arithmetic may be too, and is then exact only on small whole numbers.
  const at::Tensor y =
      alpha * product + (call.has(2) ? beta * call.operand(2).as_real() : at::zeros({}, at::kDouble));
  const bool whole = alpha == std::trunc(alpha) && beta == std::trunc(beta);
  const bool small = std::ranges::none_of(
      call.operands, [](const Tensor& x) { return x.data.defined() && any_set(x.as_real().abs() > 256); });
  return whole && small ? truncate_to(y, call.type(), call.noise) : unspecified_rounding(call, y);
}

void draw_gemm(Draft& draft) {
  Shape shape = draft.schema.version >= 29 ? draft.subject(1) : draft.subject(2, 2);
  if (draft.flag("transA") && shape.size() > 1) std::swap(shape.end()[-1], shape.end()[-2]);
  const std::int64_t inner = shape.back();
  const std::int64_t columns = shape.back() = draft.random.chance(0.3) ? inner : draft.size();
  draft.operand(draft.flag("transB") ? Shape{columns, inner} : Shape{inner, columns});
  if (!draft.schema.input(2).optional || draft.random.chance(0.6)) draft.broadcast_into(shape);
  draft.maybe("alpha", draft.random.one_of({0.5, 1.0, 2.0, -1.0}));
  draft.maybe("beta", draft.random.one_of({0.0, 0.5, 1.0, 2.0, -1.0}));
}

void check_grouped_product(const Call& call) {
  require(call[0].dim() == 2 && call[1].dim() == 3 && call[2].dim() == 2, "an operand has the wrong rank");
  const std::int64_t groups = call[1].size(0);
  const at::Tensor weights = call.flag("transB") ? call[1].mT() : call[1];
  require(weights.size(1) == call[0].size(1) && call[2].size(0) == call[0].size(0),
          "weights and group_indices do not suit the input");
  require(!call.has(3) || call[3].sizes().equals({groups, weights.size(2)}),
          "bias does not suit the weights");
  require(!any_set((call[2] < 0) | (call[2] >= groups)), "an index is out of range");
}

void draw_grouped_product(Draft& draft) {
  const Shape shape = draft.filled_subject(2, 2);
  const std::int64_t groups = draft.random.between(1, 4);
  const std::int64_t columns = draft.size();
  draft.operand(draft.flag("transB") ? Shape{groups, columns, shape[1]} : Shape{groups, shape[1], columns});
  draft.positions({shape[0], draft.random.between(1, 3)}, groups);
  if (draft.random.chance(0.5)) draft.operand({groups, columns});
}

Results det(const Call& call) {
  const at::Tensor& x = call[0];
  require(x.dim() >= 2 && x.size(-1) == x.size(-2), "the input must hold square matrices");
  if (x.size(-1) == 0) throw Unspecified("the matrices are empty");
  if (!call.noise.active()) return at::linalg_det(x);
  // Elimination's error is relative to the whole matrix, and its pivots are multiplied in any order.
  const Summation sum(call, x.size(-1));
  const at::Tensor largest = x.abs().amax({-2, -1}, true);
  const at::Tensor y = at::linalg_det(call.noise.absolute(sum.factor(x), sum.relative_error() * largest));
  const at::Tensor bound = x.abs().sum(-1).clamp_min(1).prod(-1);
  return nan_where(~(bound < format_of(call.type()).max), sum.result(y));
}

void draw_det(Draft& draft) {
  const Shape shape = draft.subject(2);
  if (shape.back() != shape[shape.size() - 2] || shape.back() > 8) throw Misfit("not a small square");
}

}  // namespace

Operators matrix_operators() {
  using enum Rounding;
  return {
      {"MatMul", own, mat_mul, draw_mat_mul, "", 4},
      {"Gemm", own, gemm, draw_gemm, "", 5},
      with_check("GroupedMatMul", check_grouped_product, draw_grouped_product, "", 1),
      {"Det", own, det, draw_det},
  };
}

}  // namespace jostle
