// Operators that rearrange or repeat all the elements of a tensor, or report its shape.
#include <ATen/ExpandUtils.h>

#include "base/text.hpp"
#include "ops/families/families.hpp"

namespace jostle {
namespace {

Results dropout(const Call& call) {
  const bool training = call.has(2) && call.scalar(2) != 0;
  if (training && (!call.has(1) || any_set(call[1] != 0)))
    throw Unspecified("dropout in training mode is random");
  // The ratio must lie in [0, 1), although it is also said to be ignored.
  if (call.has(1) && (call[1].dim() > 0 || any_set(~((call[1] >= 0) & (call[1] < 1)))))
    call.noise.allow_refusal();
  const at::Tensor all = at::ones_like(call[0], at::kBool);
  if (call.schema.version >= 12 || !call.wants(1)) return {call.operand(0), Tensor{Type::boolean, all}};
  // Before opset 12 the mask is open outside training, and before opset 10 it is a float.
  if (call.schema.version >= 10)
    return {call.operand(0), Tensor{Type::boolean, call.noise.undefined(all, all, Type::boolean)}};
  return {call.operand(0), Tensor{call.type(), at::full_like(call[0], NAN), /*computed=*/true}};
}

void draw_dropout(Draft& draft) {
  draft.subject();
  if (draft.schema.version < 12) {
    draft.maybe("ratio", 0.25);
    return;
  }
  if (draft.random.chance(0.2)) draft.outputs(2);
  if (draft.random.chance(0.5)) return;
  const double ratio = draft.random.one_of({0.0, 0.25, 0.5});
  draft.scalar(ratio);
  if (draft.random.chance(0.5)) draft.scalar(ratio == 0 ? 1 : 0);
}

Results reshape(const Call& call) {
  Shape shape = call.required_list("shape");
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 0 || call.flag("allowzero")) continue;
    require(axis < call[0].dim(), "a 0 in shape has no dimension to copy");
    shape[axis] = call[0].size(axis);
  }
  Shape known = shape;
  std::erase(known, -1);
  const std::int64_t size = checked_size(known);
  const bool infers = known.size() + 1 == shape.size() && size > 0 && call[0].numel() % size == 0;
  require(infers || (known == shape && size == call[0].numel()),
          "shape does not match the number of elements");
  return call[0].reshape(shape);
}

/// The same elements in another shape: neighbouring axes merged, or the prime factors dealt out afresh.
Shape regrouped(const Shape& shape, Random& random) {
  Shape factors;
  for (std::int64_t size : shape) {
    for (std::int64_t prime = 2; prime < size; ++prime) {
      for (; size % prime == 0 && size > prime; size /= prime) factors.push_back(prime);
    }
    factors.push_back(size);
  }
  if (checked_size(shape) == 1 && random.chance(0.3)) return {};
  Shape result(random.one_of({1, 2, 2, 3, 3, 4, 4, 4, 5}), 1);
  const bool in_order = random.chance(0.5);
  for (std::size_t i = 0; i < factors.size(); ++i) {
    result[in_order ? i * result.size() / factors.size() : random.bits() % result.size()] *= factors[i];
  }
  return result;
}

void draw_reshape(Draft& draft) {
  const Shape from = draft.subject();
  Shape to = regrouped(from, draft.random);
  const bool empty = contains(from, 0);
  if (empty) draft.set("allowzero", 1);
  const bool literal_zero = empty ? draft.has("allowzero") : draft.flag("allowzero");
  for (std::size_t i = 0; i < std::min(from.size(), to.size()) && !literal_zero; ++i) {
    if (to[i] == from[i] && draft.random.chance(0.5)) to[i] = 0;
  }
  if (!to.empty() && !empty && draft.random.chance(0.4)) to[draft.random.bits() % to.size()] = -1;
  draft.list("shape", to);
}

Results flatten(const Call& call) {
  const std::int64_t rank = call[0].dim();
  const std::int64_t axis = call.integer("axis") == rank ? rank : call.axis(rank);
  const at::IntArrayRef sizes = call[0].sizes();
  return call[0].reshape(
      {c10::multiply_integers(sizes.slice(0, axis)), c10::multiply_integers(sizes.slice(axis))});
}

void draw_flatten(Draft& draft) {
  const std::int64_t rank = std::ssize(draft.subject());
  if (rank == 0 || draft.random.chance(0.8))
    draft.set("axis", draft.spelled(draft.random.between(0, rank), rank));
}

Results squeeze(const Call& call) {
  const std::optional<Shape> given = call.list("axes");
  if (!given) return call[0].squeeze();
  if (given->empty() && contains(call[0].sizes(), 1)) throw Unspecified("empty axes may mean none or all");
  const Shape axes = front_axes(*given, call[0].dim());
  for (const std::int64_t axis : axes) require(call[0].size(axis) == 1, "a squeezed axis is not of size 1");
  return call[0].squeeze(axes);
}

void draw_squeeze(Draft& draft) {
  const Shape shape = draft.subject();
  Shape axes = draft.random.permutation(std::ssize(shape));
  std::erase_if(axes, [&](std::int64_t axis) { return shape[axis] != 1 || draft.random.chance(0.3); });
  if (!axes.empty()) draft.list("axes", draft.spelled(axes, std::ssize(shape)));
}

Results unsqueeze(const Call& call) {
  // Function bodies in ONNX pass a scalar where the text asks for a list.
  const bool scalar = call.has(1) && call[1].dim() == 0;
  if (scalar && !call.inlined) call.noise.allow_refusal();
  const Shape given = scalar ? Shape{call.scalar(1)} : call.required_list("axes");
  Shape axes = front_axes(given, call[0].dim() + std::ssize(given));
  std::ranges::sort(axes);
  Shape shape = call.operand(0).shape();
  for (const std::int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  call.reserve(shape);
  return call[0].reshape(shape);
}

void draw_unsqueeze(Draft& draft) {
  const std::int64_t added = draft.random.one_of({1, 1, 1, 2});
  const std::int64_t rank = std::ssize(draft.subject(0, 6 - added)) + added;
  Shape axes = draft.random.permutation(rank);
  axes.resize(added);
  draft.list("axes", draft.spelled(axes, rank));
}

Results transpose(const Call& call) {
  Shape reversed = all_axes(call[0].dim());
  std::ranges::reverse(reversed);
  const Shape order = call.list("perm").value_or(reversed);
  require(std::ranges::is_permutation(order, reversed), "perm is not a permutation of the axes");
  return call[0].permute(order);
}

void draw_transpose(Draft& draft) {
  const std::int64_t rank = std::ssize(draft.subject());
  if (draft.random.chance(0.15)) return;
  Shape order = draft.random.permutation(rank);
  if (rank > 2 && draft.random.chance(0.3)) {
    order = all_axes(rank);
    std::swap(order[rank - 1], order[rank - 2]);
  }
  draft.list("perm", order);
}

Results expand(const Call& call) {
  const Shape given = call.required_list("shape");
  call.reserve(given);
  require(at::are_expandable(call[0].sizes(), given), "the input does not broadcast with shape");
  const Shape shape = at::infer_size(call[0].sizes(), given);
  call.reserve(shape);
  return call[0].expand(shape);
}

void draw_expand(Draft& draft) {
  Shape shape = draft.subject();
  for (std::int64_t& size : shape) {
    if (draft.random.chance(size == 1 ? 0.6 : 0.3)) size = size == 1 ? draft.size() : 1;
  }
  if (shape.size() < 6 && draft.random.chance(0.35)) {
    shape.insert(shape.begin(), draft.random.between(1, 3));
  } else if (!shape.empty() && draft.random.chance(0.2)) {
    shape.erase(shape.begin());
  }
  draft.list("shape", shape);
}

Results tile(const Call& call) {
  const Shape repeats = call.required_list("repeats");
  require(std::ssize(repeats) == call[0].dim(), "repeats must have one entry for each axis");
  call.reserve(repeats);
  Shape shape = call.operand(0).shape();
  for (std::size_t i = 0; i < shape.size(); ++i) shape[i] *= repeats[i];
  call.reserve(shape);
  return call[0].repeat(repeats);
}

void draw_tile(Draft& draft) {
  Shape repeats = draft.subject();
  for (std::int64_t& count : repeats)
    count = draft.random.chance(0.01) ? 0 : draft.random.one_of({1, 1, 1, 2, 2, 3});
  draft.list("repeats", repeats);
}

Results shape_of(const Call& call) {
  const std::int64_t rank = call[0].dim();
  return integer_list(call.operand(0).shape())
      .slice(0, call.integer_or("start", 0), call.integer_or("end", rank));
}

void draw_shape(Draft& draft) {
  const std::int64_t rank = std::ssize(draft.subject());
  if (draft.random.chance(0.5)) return;
  draft.maybe("start", draft.random.between(-rank - 1, rank));
  draft.maybe("end", draft.random.between(-rank, rank + 1));
}

Results depth_to_space(const Call& call) {
  const std::int64_t block = call.integer("blocksize");
  const std::string mode = call.text_or("mode", "DCR");
  require(mode == "DCR" || mode == "CRD", "unknown mode");
  require(call[0].dim() == 4 &&
              call[0].size(1) % std::max<std::int64_t>(checked_size({block, block}), 1) == 0 && block > 0,
          "the channels must be a multiple of blocksize squared");
  const at::IntArrayRef s = call[0].sizes();
  const std::int64_t channels = s[1] / (block * block);
  const at::Tensor blocks =
      mode == "DCR" ? call[0].reshape({s[0], block, block, channels, s[2], s[3]}).permute({0, 3, 4, 1, 5, 2})
                    : call[0].reshape({s[0], channels, block, block, s[2], s[3]}).permute({0, 1, 4, 2, 5, 3});
  return blocks.reshape({s[0], channels, s[2] * block, s[3] * block});
}

Results space_to_depth(const Call& call) {
  const std::int64_t block = call.integer("blocksize");
  require(call[0].dim() == 4 && block > 0 && call[0].size(2) % block == 0 && call[0].size(3) % block == 0,
          "height and width must be multiples of blocksize");
  const std::string mode = call.text_or("mode", "DCR");
  require(mode == "DCR" || mode == "CRD", "unknown mode");
  const at::IntArrayRef s = call[0].sizes();
  return call[0]
      .reshape({s[0], s[1], s[2] / block, block, s[3] / block, block})
      .permute(mode == "DCR" ? Shape{0, 3, 5, 1, 2, 4} : Shape{0, 1, 3, 5, 2, 4})
      .reshape({s[0], s[1] * block * block, s[2] / block, s[3] / block});
}

void draw_block_move(Draft& draft) {
  const Shape shape = draft.subject(4, 4);
  Shape blocks{2, 3, 4};
  std::erase_if(blocks, [&](std::int64_t block) {
    if (draft.schema.op == "DepthToSpace") return shape[1] % (block * block) != 0;
    return shape[2] % block != 0 || shape[3] % block != 0;
  });
  if (blocks.empty() && draft.random.chance(0.8)) throw Misfit("no block divides the shape");
  draft.set("blocksize", blocks.empty() ? 1 : draft.random.pick(blocks));
  draft.choice("mode", {"DCR", "CRD", "CRD"});
}

}  // namespace

Operators shape_operators() {
  using enum Rounding;
  return {
      {"Identity", moved, [](const Call& call) { return call.operand(0); }, draw_unary, "", 1.5},
      {"Dropout", moved, dropout, draw_dropout},
      {"Reshape", moved, reshape, draw_reshape, "", 3},
      {"Flatten", moved, flatten, draw_flatten},
      {"Squeeze", moved, squeeze, draw_squeeze},
      {"Unsqueeze", moved, unsqueeze, draw_unsqueeze, "", 1.5},
      {"Transpose", moved, transpose, draw_transpose, "", 4},
      {"Expand", moved, expand, draw_expand, "", 1.5},
      {"Tile", moved, tile, draw_tile},
      {"DepthToSpace", moved, depth_to_space, draw_block_move, "", 2},
      {"SpaceToDepth", moved, space_to_depth, draw_block_move, "", 2},
      {"Shape", own, shape_of, draw_shape, "", 0.3},
      {"Size", own, [](const Call& call) { return at::scalar_tensor(call[0].numel(), at::kLong); },
       draw_unary, "", 0.1},
  };
}

}  // namespace jostle
