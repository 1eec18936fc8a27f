// Reductions over axes, and running totals.
#include "base/text.hpp"
#include "ops/families/families.hpp"
#include "ops/numeric.hpp"

namespace jostle {
namespace {

/// Reduces the last axis of `rows`, which may be empty.
using Reduce = at::Tensor (*)(const Call& call, const Tensor& rows);

Results reduce(const Call& call, Reduce reduce_rows) {
  const at::Tensor& x = call[0];
  Shape axes = front_axes(call.list("axes").value_or(Shape()), x.dim());
  if (axes.empty() && !call.flag("noop_with_empty_axes")) axes = all_axes(x.dim());
  Shape order;
  Shape result_shape;
  std::int64_t terms = 1;
  for (std::int64_t axis = 0; axis < x.dim(); ++axis) {
    const bool reduced = contains(axes, axis);
    if (reduced) terms *= x.size(axis);
    if (!reduced) order.push_back(axis);
    if (!reduced || call.flag("keepdims")) result_shape.push_back(reduced ? 1 : x.size(axis));
  }
  order.insert(order.end(), axes.begin(), axes.end());
  const Tensor rows{call.type(), x.permute(order).reshape({checked_size(result_shape), terms}).contiguous()};
  return reduce_rows(call, rows).reshape(result_shape);
}

at::Tensor sum(const Call& call, const Tensor& rows) {
  if (!is_float(rows.type)) return unless_overflow(call, rows.data.sum(1), rows.as_real().abs().sum(1));
  const Summation noisy(call, rows.data.size(1));
  return noisy.result(noisy.term(rows.data).sum(1));
}

at::Tensor l1(const Call& call, const Tensor& rows) {
  return sum(call, {rows.type, is_unsigned(rows.type) ? rows.data : rows.data.abs()});
}

at::Tensor sum_square(const Call& call, const Tensor& rows) {
  if (!is_float(rows.type))
    return unless_overflow(call, rows.data.square().sum(1), rows.as_real().square().sum(1));
  const Summation noisy(call, rows.data.size(1));
  return noisy.result(call.noise.used(noisy.factor(rows.data).square(), rows.type).sum(1));
}

at::Tensor mean(const Call& call, const Tensor& rows) {
  const std::int64_t terms = rows.data.size(1);
  if (is_float(rows.type)) return sum(call, rows) / static_cast<double>(terms);
  if (terms == 0) return unspecified_rounding(call, rows.as_real().sum(1));
  const at::Tensor total = sum(call, rows);
  const at::Tensor inexact = total.fmod(terms) != 0;
  return call.noise.undefined(total.div(terms, "trunc"),
                              is_unsigned(rows.type) ? inexact | (total < 0) : inexact, rows.type);
}

at::Tensor l2(const Call& call, const Tensor& rows) {
  if (!is_float(rows.type)) return unspecified_rounding(call, rows.as_real().square().sum(1).sqrt());
  return call.noise.relative(call.noise.used(sum_square(call, rows), rows.type).sqrt(),
                             format_of(rows.type).relative_error);
}

at::Tensor log_sum(const Call& call, const Tensor& rows) {
  if (!is_float(rows.type)) return unspecified_rounding(call, rows.as_real().sum(1).log());
  return call.noise.relative(call.noise.used(sum(call, rows), rows.type).log(),
                             format_of(rows.type).relative_error);
}

at::Tensor log_sum_exp(const Call& call, const Tensor& rows) {
  if (!is_float(rows.type)) return unspecified_rounding(call, rows.as_real().logsumexp(1));
  const Summation noisy(call, rows.data.size(1));
  // The function body takes plain exponentials in float64, which may overflow or vanish.
  if (call.noise.crude()) return noisy.result(rows.data.exp().sum(1).log());
  // The sum's relative error is an absolute one in its logarithm.
  return call.noise.absolute(noisy.result(noisy.term(rows.data).logsumexp(1)), noisy.relative_error());
}

/// `y`, a product or running product of `factors`, left open where a partial product may leave the type's
/// range.
template <class Multiply>
at::Tensor product_of(const Call& call, const Tensor& factors, Multiply multiply) {
  const Summation noisy(call, factors.size());
  const at::Tensor y = multiply(
      is_float(factors.type) ? call.noise.relative(factors.data, format_of(factors.type).relative_error)
                             : factors.data);
  const at::Tensor magnitudes = factors.as_real().abs();
  if (!is_float(factors.type)) return unless_overflow(call, y, multiply(magnitudes.clamp_min(1)));
  if (!call.noise.active()) return y;
  const FloatFormat& format = format_of(factors.type);
  const at::Tensor smallest = multiply(at::where(magnitudes == 0, 1, magnitudes.clamp_max(1)));
  const at::Tensor largest = multiply(magnitudes.clamp_min(1));
  const at::Tensor lost = at::where(smallest < std::ldexp(1, format.min_exponent), format.tiny * largest, 0);
  return nan_where(largest > format.max, call.noise.absolute(noisy.result(y), lost));
}

at::Tensor product(const Call& call, const Tensor& rows) {
  return product_of(call, rows, [](const at::Tensor& x) { return x.prod(1); });
}

at::Tensor extremum(const Call& call, const Tensor& rows) {
  const bool largest = call.node.op == "ReduceMax";
  if (rows.data.size(1) > 0)
    return from_sortable(largest ? sortable(rows).amax(1) : sortable(rows).amin(1), rows.type);
  if (is_float(rows.type)) return at::full({rows.data.size(0)}, largest ? -HUGE_VAL : HUGE_VAL, at::kDouble);
  const Integer identity = largest ? min_integer(rows.type) : max_integer(rows.type);
  return at::full({rows.data.size(0)}, wrap(identity, rows.type), at::kLong);
}

void draw_reduce(Draft& draft) {
  const std::int64_t rank = std::ssize(draft.subject());
  draft.flag("keepdims");
  if (draft.random.chance(0.3)) draft.flag("noop_with_empty_axes");
  if (draft.random.chance(0.1)) return;
  draft.list("axes", draft.random.chance(0.05) ? Shape() : draft.spelled(draft.some_axes(rank), rank));
}

Operator reduction(std::string name, Reduce reduce_rows, double weight = 0.5) {
  const auto evaluate = [reduce_rows](const Call& call) { return reduce(call, reduce_rows); };
  return {std::move(name), Rounding::own, evaluate, draw_reduce, "Reduce", weight};
}

Results cumulative(const Call& call) {
  const bool adds = call.node.op == "CumSum";
  const std::int64_t axis = front_axis(call.scalar(1), call[0].dim());
  const auto run = [&](at::Tensor x) {
    if (call.flag("reverse")) x = x.flip(axis);
    if (call.flag("exclusive") && x.size(axis) > 0) {
      x = at::cat({at::full_like(x.narrow(axis, 0, 1), adds ? 0 : 1), x.narrow(axis, 0, x.size(axis) - 1)},
                  axis);
    }
    x = adds ? x.cumsum(axis) : x.cumprod(axis);
    return call.flag("reverse") ? x.flip(axis) : x;
  };
  if (!adds) return product_of(call, call.operand(0), run);
  if (!is_float(call.type()))
    return unless_overflow(call, run(call[0]), run(call.operand(0).as_real().abs()));
  // Unlike a reduction, a running sum cannot be added up in pairs, so each step's rounding stays.
  const Summation noisy(call, 4 * call[0].size(axis));
  return noisy.result(run(noisy.term(call[0])));
}

void draw_cumulative(Draft& draft) {
  const std::int64_t rank = std::ssize(draft.subject(1));
  draft.scalar(static_cast<double>(draft.spelled(draft.random.between(0, rank - 1), rank)));
  draft.flag("exclusive");
  draft.flag("reverse");
}

Results log_cumulative_sum_exp(const Call& call) {
  const std::int64_t axis = call.axis(call[0].dim());
  const Summation noisy(call, 4 * call[0].size(axis));
  return call.noise.absolute(noisy.result(call[0].logcumsumexp(axis)), noisy.relative_error());
}

}  // namespace

Operators reduction_operators() {
  return {
      reduction("ReduceSum", sum, 1),
      reduction("ReduceMean", mean, 1),
      reduction("ReduceMax", extremum),
      reduction("ReduceMin", extremum),
      reduction("ReduceProd", product),
      reduction("ReduceL1", l1),
      reduction("ReduceL2", l2),
      reduction("ReduceLogSum", log_sum),
      reduction("ReduceLogSumExp", log_sum_exp),
      reduction("ReduceSumSquare", sum_square),
      {"CumSum", Rounding::own, cumulative, draw_cumulative},
      {"CumProd", Rounding::own, cumulative, draw_cumulative, "", 0.5},
      {"LogCumSumExp", Rounding::own, log_cumulative_sum_exp,
       [](Draft& draft) { draft.axis(std::ssize(draft.subject(1))); }, "", 0.5},
  };
}

}  // namespace jostle
