// Reading and writing elements by index.
#include "ops/families/families.hpp"
#include "ops/numeric.hpp"

namespace jostle {
namespace {

/// Indices into axes of `sizes`, counted from the front.
at::Tensor front_indices(const at::Tensor& indices, const at::Tensor& sizes) {
  require(!any_set((indices < -sizes) | (indices >= sizes)), "an index is out of range");
  return at::where(indices < 0, indices + sizes, indices);
}

at::Tensor front_indices(const at::Tensor& indices, std::int64_t size) {
  return map_elements<std::int64_t>(indices, [size](std::int64_t index) {
    require(index >= -size && index < size, "an index is out of range");
    return index < 0 ? index + size : index;
  });
}

Results gather(const Call& call) {
  const std::int64_t axis = call.axis(call[0].dim());
  Shape shape = call.operand(0).shape();
  shape.insert(shape.erase(shape.begin() + axis), call[1].sizes().begin(), call[1].sizes().end());
  call.reserve(shape);
  return call[0].index_select(axis, front_indices(call[1], call[0].size(axis)).flatten()).reshape(shape);
}

void draw_gather(Draft& draft) {
  const Shape shape = draft.subject(1);
  const std::int64_t axis = draft.axis(std::ssize(shape));
  Shape index_shape(draft.random.one_of({0, 1, 1, 1, 2}));
  for (std::int64_t& size : index_shape)
    size = draft.random.chance(0.3) ? draft.size() : draft.random.between(1, 4);
  draft.indices(index_shape, shape[axis]);
}

/// For GatherElements and ScatterElements, the flat position in the data that each index stands for.
at::Tensor element_positions(const Call& call) {
  const std::int64_t rank = call[0].dim();
  const std::int64_t axis = call.axis(rank);
  require(call[1].dim() == rank, "indices and data differ in rank");
  for (std::int64_t other = 0; other < rank; ++other) {
    require(other == axis || call[1].size(other) <= call[0].size(other), "indices are larger than data");
  }
  return at::arange(call[0].numel())
      .reshape(call[0].sizes())
      .gather(axis, front_indices(call[1], call[0].size(axis)));
}

/// The same for GatherND and ScatterND, where an index stands for a whole slice.
at::Tensor slice_positions(const Call& call) {
  const std::int64_t batch_rank = call.integer_or("batch_dims", 0);
  require(batch_rank >= 0 && batch_rank < std::min(call[0].dim(), call[1].dim()),
          "batch_dims is out of range");
  const std::int64_t depth = call[1].size(-1);
  const bool may_take_whole = call.node.op == "ScatterND" && call.schema.version >= 29;
  require((depth >= 1 || may_take_whole) && batch_rank + depth <= call[0].dim(),
          "the last axis of indices does not suit the data");
  const at::IntArrayRef sizes = call[0].sizes();
  require(sizes.slice(0, batch_rank) == call[1].sizes().slice(0, batch_rank), "the batch axes differ");

  const at::IntArrayRef indexed = sizes.slice(batch_rank, depth);
  const at::IntArrayRef slice = sizes.slice(batch_rank + depth);
  Shape shape = call[1].sizes().slice(0, call[1].dim() - 1).vec();
  Shape batch_shape = sizes.slice(0, batch_rank).vec();
  batch_shape.resize(shape.size(), 1);
  shape.insert(shape.end(), slice.begin(), slice.end());
  call.reserve(shape);

  const at::Tensor indices = front_indices(call[1], integer_list(indexed));
  at::Tensor row = at::arange(c10::multiply_integers(batch_shape)).reshape(batch_shape);
  if (depth == 0) row = row.expand(call[1].sizes().slice(0, call[1].dim() - 1));
  for (std::int64_t i = 0; i < depth; ++i) row = row * indexed[i] + indices.select(-1, i);
  const std::int64_t slice_size = c10::multiply_integers(slice);
  return (row.unsqueeze(-1) * slice_size + at::arange(slice_size)).reshape(shape);
}

at::Tensor take(const Call& call, const at::Tensor& positions) {
  return call[0].flatten().index_select(0, positions.flatten()).reshape(positions.sizes());
}

at::Tensor put(const Call& call, const at::Tensor& shaped_positions) {
  require(call[2].sizes() == shaped_positions.sizes(), "updates do not match indices");
  const at::Tensor positions = shaped_positions.flatten();
  const std::string reduction = call.text_or("reduction", "none");
  const auto scatter = [&](const at::Tensor& data, const at::Tensor& updates, std::string_view how) {
    return data.flatten().scatter_reduce(0, positions, updates.flatten(), how).reshape(call[0].sizes());
  };
  if (reduction == "none") {
    if (std::get<0>(at::_unique(positions)).numel() < positions.numel())
      throw Unspecified("an index is repeated");
    return call[0].flatten().scatter(0, positions, call[2].flatten()).reshape(call[0].sizes());
  }
  if (call.type() == Type::boolean) throw Unspecified("a reduction of bools is open");
  if (reduction == "max" || reduction == "min") {
    require(call.schema.version >= 18, "max and min need opset 18");
    return from_sortable(scatter(sortable(call.operand(0)), sortable(call.operand(2)), "a" + reduction),
                         call.type());
  }
  const Summation sum(call, positions.numel());
  if (reduction == "mean" && call.schema.version >= 29) {
    const at::Tensor counts = scatter(at::ones_like(call[0]), at::ones_like(call[2]), "sum");
    const at::Tensor total = scatter(sum.term(call[0]), sum.term(call[2]), "sum");
    if (is_float(call.type())) return sum.result(total / counts);
    const at::Tensor bound = scatter(call.operand(0).as_real().abs(), call.operand(2).as_real().abs(), "sum");
    return call.noise.undefined(total.div(counts, "floor"), (counts > 1) & (bound >= 0x1p63), call.type());
  }
  require(reduction == "add" || reduction == "mul", "unknown reduction");
  if (reduction == "add") return sum.result(scatter(sum.term(call[0]), sum.term(call[2]), "sum"));
  return sum.result(scatter(sum.factor(call[0]), sum.factor(call[2]), "prod"));
}

/// A shape for indices along `axis` that is no larger than the data's on the other axes.
Shape draw_index_shape(Draft& draft, Shape shape) {
  for (std::int64_t& size : shape) {
    if (size > 0 && draft.random.chance(0.3)) size = draft.random.between(1, size);
  }
  return shape;
}

void draw_gather_elements(Draft& draft) {
  const Shape shape = draft.subject(1);
  const std::int64_t axis = draft.axis(std::ssize(shape));
  Shape index_shape = draw_index_shape(draft, shape);
  if (draft.random.chance(0.4)) index_shape[axis] = draft.size();
  draft.indices(index_shape, shape[axis]);
}

/// Whether indices may repeat.
bool draw_reduction(Draft& draft) {
  std::vector<std::string> reductions{"none", "add", "mul"};
  if (draft.schema.version >= 18) reductions.insert(reductions.end(), {"max", "min"});
  if (draft.schema.version >= 29) reductions.emplace_back("mean");
  return draft.has("reduction") && draft.choice("reduction", reductions) != "none";
}

void draw_scatter_elements(Draft& draft) {
  const Shape shape = draft.subject(1);
  const std::int64_t axis = draft.axis(std::ssize(shape));
  const Shape index_shape = draw_index_shape(draft, shape);
  if (draw_reduction(draft)) {
    draft.indices(index_shape, shape[axis]);
  } else {
    Shape distinct = draft.spelled(draft.random.permutation(shape[axis]), shape[axis]);
    distinct.resize(index_shape[axis]);
    draft.parameter(along_axis(integer_list(distinct), axis, std::ssize(shape)).expand(index_shape));
  }
  draft.operand(index_shape);
}

/// Adds `count` index tuples into axes of `sizes`, in the shape `outer`.
void draw_tuples(Draft& draft, Shape outer, const Shape& sizes, bool may_repeat) {
  const std::int64_t choices = checked_size(sizes);
  if (choices == 0) throw Misfit("nothing to index");
  const Shape distinct = may_repeat ? Shape() : draft.random.permutation(choices);
  Shape tuples(checked_size(outer) * sizes.size());
  for (std::size_t tuple = 0; tuple * sizes.size() < tuples.size(); ++tuple) {
    std::int64_t flat = may_repeat ? draft.random.between(0, choices - 1) : distinct[tuple];
    for (std::size_t i = 0; i < sizes.size(); flat /= sizes[i++]) {
      tuples[tuple * sizes.size() + i] = draft.spelled(flat % sizes[i], sizes[i]);
    }
  }
  outer.push_back(std::ssize(sizes));
  draft.parameter(integer_list(tuples).reshape(outer));
}

void draw_gather_nd(Draft& draft) {
  const Shape shape = draft.subject(1);
  std::int64_t batch_rank = draft.random.between(0, std::ssize(shape) - 1);
  if (!draft.maybe("batch_dims", batch_rank)) batch_rank = 0;
  const std::int64_t depth = draft.random.between(1, std::ssize(shape) - batch_rank);
  Shape outer(shape.begin(), shape.begin() + batch_rank);
  for (std::int64_t more = draft.random.between(0, 2); more > 0; --more)
    outer.push_back(draft.random.between(1, 4));
  draw_tuples(draft, outer, {shape.begin() + batch_rank, shape.begin() + batch_rank + depth}, true);
}

void draw_scatter_nd(Draft& draft) {
  const Shape shape = draft.subject(1);
  const std::int64_t depth = draft.random.between(1, std::ssize(shape));
  const Shape indexed(shape.begin(), shape.begin() + depth);
  const bool may_repeat = draw_reduction(draft);
  const std::int64_t count = draft.random.chance(0.4) ? draft.random.between(1, 5) : draft.size();
  Shape outer(draft.random.between(0, 2), 1);
  if (!outer.empty()) outer.back() = may_repeat ? count : std::min(count, checked_size(indexed));
  draw_tuples(draft, outer, indexed, may_repeat);
  outer.insert(outer.end(), shape.begin() + depth, shape.end());
  draft.operand(outer);
}

Results non_zero(const Call& call) {
  if (call[0].dim() == 0) throw Unspecified("the indices of a scalar have rank 0 or 1");
  if (is_float(call.type()) && any_set(call[0].isnan())) throw Unspecified("NaN may count as zero or not");
  if (is_float(call.type()) && call.noise.active()) {
    const at::Tensor crossed = call.may_reach_zero([](const auto& operands) { return operands[0].data; });
    if (any_set(crossed & (call.rounded_operands[0]->data != 0)))
      throw Unspecified("an element may round to zero");
  }
  return call[0].nonzero().t();
}

}  // namespace

Operators gather_operators() {
  using enum Rounding;
  const auto scatter_elements = [](const Call& call) { return put(call, element_positions(call)); };
  return {
      {"Gather", moved, gather, draw_gather, "", 2},
      {"GatherElements", moved, [](const Call& call) { return take(call, element_positions(call)); },
       draw_gather_elements},
      {"GatherND", moved, [](const Call& call) { return take(call, slice_positions(call)); }, draw_gather_nd},
      {"Scatter", own, scatter_elements, draw_scatter_elements, "Scatter"},
      {"ScatterElements", own, scatter_elements, draw_scatter_elements, "Scatter"},
      {"ScatterND", own, [](const Call& call) { return put(call, slice_positions(call)); }, draw_scatter_nd},
      {"NonZero", own, non_zero, [](Draft& draft) { draft.subject(1); }, "", 0.3},
  };
}

}  // namespace jostle
