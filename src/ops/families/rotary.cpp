// ONNX Runtime's rotary embeddings. MRotaryEmbedding gives a token three positions, each for some of the
// pairs.
#include "ops/families/families.hpp"
#include "ops/heads.hpp"

namespace jostle {
namespace {

/// The position by which each pair of each token turns: [batch or 1, length, pairs or 1].
at::Tensor pair_positions(const Call& call, std::int64_t batch, std::int64_t length, std::int64_t pairs) {
  const at::Tensor& given = call[1];
  const std::optional<Shape> sections = call.list("mrope_section");
  if (!call.schema.attributes.contains("mrope_section")) {
    if (given.dim() <= 1) return along_axis(at::arange(length) + call.scalar(1), 1, 3);
    require(given.sizes().equals({batch, length}), "position_ids does not suit the input");
    return given.unsqueeze(2);
  }
  require(given.sizes().equals({3, batch, length}), "position_ids does not suit the input");
  const Shape sizes = sections.value_or(Shape());
  require(sizes.size() == 3 && std::ranges::min(sizes) >= 0 && std::ranges::max(sizes) <= pairs &&
              sizes[0] + sizes[1] + sizes[2] == pairs,
          "mrope_section must divide the pairs in three");
  const std::int64_t layout = call.integer_or("mrope_layout", 0);
  require(layout == 0 || layout == 1, "unknown mrope_layout");
  Shape streams;
  for (std::int64_t pair = 0; pair < pairs; ++pair) {
    if (layout == 0) streams.push_back(pair < sizes[0] ? 0 : (pair < sizes[0] + sizes[1] ? 1 : 2));
    if (layout == 1) streams.push_back(pair / 3 < sizes[pair % 3] ? pair % 3 : 0);
  }
  return given.index_select(0, integer_list(streams)).permute({1, 2, 0});
}

Results runtime_rotary_embedding(const Call& call) {
  if (real_or(call, "scale", 1) != 1)
    throw Unspecified("the documentation does not say what scale multiplies");
  const at::Tensor& cos = call[2];
  require(cos.dim() == 2 && cos.sizes() == call[3].sizes() && cos.numel() > 0,
          "cos_cache and sin_cache have the wrong shape");
  require(call[0].dim() == 3 || call[0].dim() == 4, "the input must have rank 3 or 4");
  if (call[0].numel() == 0) throw Unspecified("the input is empty");
  const bool is_packed = call[0].dim() == 3;
  const std::int64_t given_heads = call.integer_or("num_heads", 0);
  const std::int64_t given_width = call.integer_or("rotary_embedding_dim", 0);
  require(given_heads >= 0 && (given_heads > 0 || given_width == 0), "rotary_embedding_dim needs num_heads");
  // The kernel of MRotaryEmbedding says that it does not infer the heads.
  if (is_packed && given_heads == 0 && call.find_attribute("mrope_section") != nullptr)
    call.noise.allow_refusal();
  const std::int64_t implied_heads =
      is_packed ? std::max<std::int64_t>(call[0].size(2) / (2 * cos.size(1)), 1) : call[0].size(1);
  const std::int64_t heads = given_heads > 0 ? given_heads : implied_heads;
  const at::Tensor x = is_packed ? unpack_heads(call[0], heads) : call[0];
  const std::int64_t width = given_width == 0 ? x.size(3) : given_width;
  require(x.size(1) == heads && width > 0 && width % 2 == 0 && width <= x.size(3),
          "the rotated width must be even, and fit the heads");
  require(2 * cos.size(1) == width || 2 * cos.size(1) == x.size(3), "the caches do not suit the heads");
  if (2 * cos.size(1) != width) throw Unspecified("the documentation does not say how wider caches are read");
  // The kernel says that it cannot extend the caches.
  if (x.size(2) > cos.size(0) && !call.flag("is_packed_batching")) call.noise.allow_refusal();
  const at::Tensor positions = pair_positions(call, x.size(0), x.size(2), width / 2);
  require(!any_set((call[1] < 0) | (call[1] >= cos.size(0))) && !any_set(positions >= cos.size(0)),
          "a position is out of range");
  const at::Tensor pairs = at::arange(width / 2);
  const at::Tensor y = FusedSteps(call, call.type())
                           .rotated(x, cos.index({positions, pairs}), call[3].index({positions, pairs}),
                                    call.flag("interleaved"));
  return is_packed ? pack_heads(y) : y;
}

void draw_runtime_rotary_embedding(Draft& draft) {
  Random& random = draft.random;
  const Shape shape = draft.subject_shape();
  const bool is_packed = shape.size() != 4 || shape[3] % 2 != 0 || checked_size(shape) == 0;
  if (!is_packed) draft.subject();
  const PackedHeads heads =
      is_packed ? draw_packed_heads(draft, 2) : PackedHeads{shape[0], shape[2], shape[1], shape[3]};
  const bool is_partial = random.chance(0.4);
  const std::int64_t pairs = is_partial ? random.between(1, heads.width / 2) : heads.width / 2;
  if (is_partial) draft.set("rotary_embedding_dim", 2 * pairs);
  if (is_partial || draft.has("mrope_section") || random.chance(0.5)) draft.set("num_heads", heads.count);
  draft.flag("interleaved");
  if (random.chance(0.1)) draft.set("is_packed_batching", 1);
  const std::int64_t spare = random.between(0, 4);
  if (draft.has("mrope_section")) {
    const std::int64_t first = random.between(0, pairs);
    const std::int64_t second = random.between(0, pairs - first);
    draft.set("mrope_section", Shape{first, second, pairs - first - second});
    draft.flag("mrope_layout");
    draft.positions({3, heads.batch, heads.length}, heads.length + spare);
  } else if (random.chance(0.3)) {
    draft.positions({1}, spare + 1);
  } else {
    draft.positions({heads.batch, heads.length}, heads.length + spare);
  }
  const Shape angles{heads.length + spare, pairs};
  for (int cache = 0; cache < 2; ++cache) draft.operand(angles, Domain::unit);
}

}  // namespace

Operators rotary_operators() {
  using enum Rounding;
  const std::string kin = "com.microsoft.RotaryEmbedding";
  return {
      {kin, own, runtime_rotary_embedding, draw_runtime_rotary_embedding, kin, 0.3},
      {"com.microsoft.MRotaryEmbedding", own, runtime_rotary_embedding, draw_runtime_rotary_embedding, kin,
       0.15},
  };
}

}  // namespace jostle
