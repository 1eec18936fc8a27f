// Pooling over windows, or over whole planes.
#include "ops/families/families.hpp"
#include "ops/numeric.hpp"
#include "ops/window.hpp"

namespace jostle {
namespace {

/// `x` with its spatial axes replaced by those of the output, and a last axis that lists each window.
/// Padding holds `fill`, and what ceil_mode adds beyond the padding holds `overhang`.
at::Tensor windows_of(const at::Tensor& x, const Window& window, const at::Scalar& fill,
                      const at::Scalar& overhang) {
  const at::Tensor y =
      pad_last_axes(x, column(window, &WindowAxis::pad_begin), column(window, &WindowAxis::pad_end), fill);
  const std::int64_t first = x.dim() - std::ssize(window);
  Shape beyond;
  for (const WindowAxis& axis : window) {
    beyond.push_back((axis.output - 1) * axis.stride + axis.extent() - y.size(first + std::ssize(beyond)));
  }
  return unfolded(pad_last_axes(y, Shape(window.size(), 0), beyond, overhang), window).flatten(x.dim());
}

/// How many elements of each window are inside the input, counting padding as `padding`.
at::Tensor window_sizes(const Window& window, double padding) {
  return windows_of(at::ones(column(window, &WindowAxis::input), at::kDouble), window, padding, 0).sum(-1);
}

Window pooling_window(const Call& call) {
  const Window window = sliding_window(call, call.required_list("kernel_shape"));
  if (call[0].size(1) == 0) throw Unspecified("there are no channels");
  Shape all_windows{call[0].size(0), call[0].size(1)};
  for (const WindowAxis& axis : window) all_windows.push_back(axis.output * axis.kernel);
  checked_size(all_windows, 16 * call.element_limit);
  if (!call.native && any_set(window_sizes(window, 0) == 0)) throw Unspecified("a window holds only padding");
  // Such a pad has room for that window, even where the strides skip it.
  if (std::ranges::any_of(window, [](const WindowAxis& axis) { return axis.pad_end >= axis.extent(); }))
    call.noise.allow_refusal();
  return window;
}

/// The input with `fill` wherever a window reaches past it, so that a kernel needs no padding of its own.
at::Tensor under_windows(const at::Tensor& x, const Window& window, const at::Scalar& fill) {
  Shape end;
  for (const WindowAxis& axis : window)
    end.push_back((axis.output - 1) * axis.stride + axis.extent() - axis.input - axis.pad_begin);
  return pad_last_axes(x, column(window, &WindowAxis::pad_begin), end, fill);
}

at::Tensor max_pool_indices(const Call& call, const Window& window, const at::Tensor& windows,
                            const at::Tensor& y) {
  const at::Tensor& x = call[0];
  at::Tensor positions = at::arange(x.numel()).reshape(x.sizes());
  if (call.flag("storage_order")) {
    Shape order = all_axes(x.dim());
    std::reverse(order.begin() + 2, order.end());
    positions = positions.reshape(x.permute(order).sizes()).permute(order);
  }
  const at::Tensor candidates = windows_of(positions, window, -1, -1);
  const at::Tensor best = (windows == y.unsqueeze(-1)) & (candidates >= 0);
  const at::Tensor first = candidates.gather(-1, best.to(at::kLong).argmax(-1, true)).squeeze(-1);
  // The specification does not say which of equal elements is named.
  return call.noise.any_position(first, best.sum(-1) != 1, x.numel());
}

Results max_pool(const Call& call) {
  const Window window = pooling_window(call);
  const at::Scalar lowest = is_float(call.type()) ? at::Scalar(-HUGE_VAL) : at::Scalar(INT32_MIN);
  if (call.native && window.size() == 2 && !call.wants(1)) {
    return at::max_pool2d(under_windows(call[0], window, lowest), column(window, &WindowAxis::kernel),
                          column(window, &WindowAxis::stride), {0, 0}, column(window, &WindowAxis::dilation));
  }
  const at::Tensor windows = windows_of(call[0], window, lowest, lowest);
  const at::Tensor y = windows.amax(-1);
  if (!call.wants(1)) return y;
  return std::vector{y, max_pool_indices(call, window, windows, y)};
}

Results average_pool(const Call& call) {
  const Window window = pooling_window(call);
  const Summation sum(call, checked_size(column(window, &WindowAxis::kernel)));
  const bool tuned = call.native && column(window, &WindowAxis::dilation) == Shape{1, 1};
  const at::Tensor totals =
      tuned ? at::avg_pool2d(under_windows(call[0], window, 0), column(window, &WindowAxis::kernel),
                             column(window, &WindowAxis::stride), {0, 0}, false, true, /*divisor_override=*/1)
            : windows_of(sum.term(call[0]), window, 0, 0).sum(-1);
  return sum.result(totals /
                    window_sizes(window, call.flag("count_include_pad") ? 1 : 0).to(totals.options()));
}

/// The p-norm of the last axis.
at::Tensor norm(const Call& call, const at::Tensor& rows) {
  const std::int64_t p = call.integer("p");
  require(p > 0, "p must be positive");
  const Summation sum(call, rows.size(-1));
  const Type accumulator = call.type() == Type::float64 ? Type::float64 : Type::float32;
  const at::Tensor total = call.noise.used(sum.result(rows).abs().pow(p).sum(-1), accumulator);
  // 1/p is rounded, and the logarithm of the total scales that error.
  return sum.result(total.pow(
      call.noise.relative(at::scalar_tensor(1 / static_cast<double>(p), at::kDouble), p > 2 ? 0x1p-24 : 0)));
}

Results lp_pool(const Call& call) { return norm(call, windows_of(call[0], pooling_window(call), 0, 0)); }

Results global_pool(const Call& call) {
  require(call[0].dim() >= 3, "the input needs a spatial axis");
  const at::Tensor planes = call[0].flatten(2);
  if (planes.size(1) * planes.size(2) == 0) throw Unspecified("there are no channels, or they are empty");
  Shape shape = call.operand(0).shape();
  std::fill(shape.begin() + 2, shape.end(), 1);
  if (call.node.op == "GlobalMaxPool") return planes.amax(2).reshape(shape);
  if (call.node.op == "GlobalLpPool") return norm(call, planes).reshape(shape);
  const Summation sum(call, planes.size(2));
  return sum.result(sum.term(planes).mean(2)).reshape(shape);
}

Shape draw_planes(Draft& draft) {
  const Shape shape = draft.subject(3, 5);
  if (std::find(shape.begin() + 1, shape.end(), 0) != shape.end()) throw Misfit("empty");
  draft.maybe("p", draft.random.between(1, 3));
  return shape;
}

void draw_pool(Draft& draft) {
  draft.set("kernel_shape",
            column(draw_window(draft, draw_planes(draft), WindowUse::pooling), &WindowAxis::kernel));
  draft.flag("ceil_mode");
  draft.flag("count_include_pad");
  if (draft.schema.outputs.size() > 1 && draft.random.chance(0.25)) {
    draft.outputs(2);
    draft.flag("storage_order");
  }
}

}  // namespace

Operators pooling_operators() {
  using enum Rounding;
  return {
      {"MaxPool", own, max_pool, draw_pool, "Pool", 2.5},
      {"AveragePool", own, average_pool, draw_pool, "Pool", 2.5},
      {"LpPool", own, lp_pool, draw_pool, "Pool"},
      {"GlobalMaxPool", own, global_pool, draw_planes, "Pool", 0.6},
      {"GlobalAveragePool", own, global_pool, draw_planes, "Pool", 0.6},
      {"GlobalLpPool", own, global_pool, draw_planes, "Pool", 0.4},
  };
}

}  // namespace jostle
