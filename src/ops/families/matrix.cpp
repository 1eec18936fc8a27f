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
  require(call[0].dim() == 2 && call[1].dim() == 2, "A and B must be matrices");
  const auto oriented = [&](const at::Tensor& x, std::string_view flag) {
    return call.flag(flag) ? x.t() : x;
  };
  const at::Tensor a = oriented(call[0], "transA");
  const at::Tensor b = oriented(call[1], "transB");
  check_product(call, a, b);
  require(!call.has(2) || broadcasts_into(call[2].sizes(), {a.size(0), b.size(1)}),
          "C does not broadcast to (M, N)");
  const double alpha = call.real("alpha");
  const double beta = call.real("beta");
  if (is_float(call.type())) {
    const Summation sum(call, a.size(1));
    const at::Tensor product = alpha * sum.factor(a).matmul(sum.factor(b));
    return sum.result(call.has(2) ? product + beta * sum.factor(call[2]) : product);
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
  const Shape a = draft.subject(2, 2);
  const bool transposed = draft.flag("transA");
  const std::int64_t rows = a[transposed ? 1 : 0];
  const std::int64_t inner = a[transposed ? 0 : 1];
  const std::int64_t columns = draft.random.chance(0.3) ? inner : draft.size();
  draft.operand(draft.flag("transB") ? Shape{columns, inner} : Shape{inner, columns});
  if (!draft.schema.input(2).optional || draft.random.chance(0.6)) draft.broadcast_into({rows, columns});
  draft.maybe("alpha", draft.random.one_of({0.5, 1.0, 2.0, -1.0}));
  draft.maybe("beta", draft.random.one_of({0.0, 0.5, 1.0, 2.0, -1.0}));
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
      {"Det", own, det, draw_det},
  };
}

}  // namespace jostle
