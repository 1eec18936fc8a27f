// Operators whose result depends on the order of the elements' values.
#include "ops/families/families.hpp"
#include "ops/numeric.hpp"

namespace jostle {
namespace {

/// Whether each lane along `axis` holds a NaN, which has no place in the order.
at::Tensor unordered(const at::Tensor& x, std::int64_t axis) { return x.isnan().any(axis, /*keepdim=*/true); }

Results arg_extremum(const Call& call) {
  const std::int64_t axis = call.axis(call[0].dim());
  const std::int64_t length = call[0].size(axis);
  if (length == 0) throw Unspecified("an empty axis has no extreme");
  const bool last = call.flag("select_last_index");
  const at::Tensor keys = last ? sortable(call.operand(0)).flip(axis) : sortable(call.operand(0));
  at::Tensor y = call.node.op == "ArgMax" ? keys.argmax(axis, true) : keys.argmin(axis, true);
  y = call.noise.any_position(last ? length - 1 - y : y, unordered(keys, axis), length);
  return call.flag("keepdims") ? y : y.squeeze(axis);
}

void draw_arg_extremum(Draft& draft) {
  draft.axis(std::ssize(draft.subject(1)));
  draft.flag("keepdims");
  draft.flag("select_last_index");
}

Results top_k(const Call& call) {
  const std::int64_t axis = call.axis(call[0].dim());
  const std::int64_t length = call[0].size(axis);
  require(!call.has(1) || call[1].dim() == 1, "K must have rank 1");
  const std::int64_t k = call.has(1) ? call.scalar(1) : call.integer("k");
  require(k >= 0 && k <= length, "k is out of range");
  if (k == 0) throw Unspecified("k must be positive by the text, though some allow 0");
  const bool largest = call.integer_or("largest", 1) != 0;
  at::Tensor indices = sortable(call.operand(0)).argsort(/*stable=*/true, axis, largest).narrow(axis, 0, k);
  if (call.integer_or("sorted", 1) == 0 && k > 1) {
    const at::Tensor ranks = along_axis(at::arange(k), axis, indices.dim()).expand(indices.sizes());
    indices = indices.gather(axis, call.noise.any_position(ranks, at::ones({}, at::kBool), k));
  }
  at::Tensor values = call[0].gather(axis, indices);
  if (is_float(call.type())) {
    values = nan_where(unordered(call[0], axis), values);
    indices = call.noise.any_position(indices, unordered(call[0], axis), length);
  }
  return std::vector{values, indices};
}

void draw_top_k(Draft& draft) {
  const Shape shape = draft.subject(1);
  const std::int64_t length = shape[draft.axis(std::ssize(shape))];
  if (length == 0) throw Misfit("nothing to choose from");
  const std::int64_t k = draft.random.between(1, length);
  draft.set("k", k);
  if (draft.has("K")) draft.list("K", {k});
  draft.flag("largest");
  if (draft.random.chance(0.3)) draft.flag("sorted");
  draft.outputs(2);
}

Results unique(const Call& call) {
  if (is_float(call.type()) && any_set(call[0].isnan())) throw Unspecified("NaNs may be equal or not");
  if (is_float(call.type()) && call.operand(0).computed)
    throw Unspecified("computed floats may be equal or not");
  const bool flat = call.find_attribute("axis") == nullptr;
  const std::int64_t axis = flat ? 0 : call.axis(call[0].dim());
  const at::Tensor x = flat ? call[0].flatten() : call[0];
  if (x.numel() == 0 && !flat) throw Unspecified("empty slices may be equal or not");
  const at::Tensor keys = sortable({call.type(), x});
  auto [sorted, inverse, counts] =
      flat ? at::_unique2(keys, true, true, true) : at::unique_dim(keys, axis, true, true, true);
  at::Tensor first =
      at::full_like(counts, x.size(axis)).scatter_reduce(0, inverse, at::arange(x.size(axis)), "amin");
  if (!call.flag("sorted")) {
    const at::Tensor order = first.argsort();
    first = first.index_select(0, order);
    counts = counts.index_select(0, order);
    inverse = order.argsort().index_select(0, inverse);
  }
  return std::vector{x.index_select(axis, first), first, inverse, counts};
}

void draw_unique(Draft& draft) {
  const std::int64_t rank = std::ssize(draft.subject(1));
  if (draft.random.chance(0.5)) draft.axis(rank);
  draft.flag("sorted");
  draft.outputs(draft.random.between(1, 4));
}

}  // namespace

Operators ordering_operators() {
  using enum Rounding;
  return {
      {"ArgMax", own, arg_extremum, draw_arg_extremum, "Reduce", 0.5},
      {"ArgMin", own, arg_extremum, draw_arg_extremum, "Reduce", 0.5},
      {"TopK", own, top_k, draw_top_k},
      {"Unique", own, unique, draw_unique, "", 0.5},
  };
}

}  // namespace jostle
