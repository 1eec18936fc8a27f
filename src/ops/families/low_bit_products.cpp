// ONNX Runtime's products of floats with weights of 2 to 8 bits.
#include "ops/compose.hpp"
#include "ops/families/families.hpp"
#include "ops/numeric.hpp"
#include "ops/packing.hpp"

namespace jostle {
namespace {

/// So many weights are dequantised at a time, which keeps them in the cache.
constexpr std::int64_t slab_weights = 1 << 16;

Packing packing_of(const Call& call) {
  const Packing packing{call.integer("K"), call.integer("N"), call.integer_or("bits", 4),
                        block_size_of(call)};
  require(packing.bits == 2 || packing.bits == 4 || packing.bits == 8, "bits must be 2, 4 or 8");
  if (checked_size({packing.k, packing.n}, 4 * max_elements) == 0) throw Unspecified("K or N is 0");
  return packing;
}

/// The shape of A with `columns` on its last axis, which must have had `inner`.
Shape shape_of_product(const Call& call, std::int64_t inner, std::int64_t columns) {
  Shape shape = call.operand(0).shape();
  require(!shape.empty() && shape.back() == inner, "the last axis of A does not match the weights");
  shape.back() = columns;
  call.reserve(shape);
  return shape;
}

/// The operand at `index` in this `shape`. Older models store it flat.
at::Tensor block_parameter(const Call& call, std::size_t index, const Shape& shape) {
  if (!call[index].sizes().equals(shape) && !call[index].sizes().equals({shape[0] * shape[1]}))
    throw Invalid("{} has the wrong shape", call.schema.input(index).name);
  return call[index].detach().cpu().reshape(shape);
}

/// MatMulNBits' weights. They are never dequantised whole, since a language model has too many.
class BlockWeights {
 public:
  BlockWeights(const Call& call, const Packing& packing, const Summation& sum)
      : packing_(packing),
        bytes_(call.operand(1)),
        scales_(sum.factor(block_parameter(call, 2, packing.scales()).to(at::kDouble)).contiguous()),
        zero_points_(read_zero_points(call, sum).contiguous()),
        groups_(read_groups(call).contiguous()) {}

  /// The product of a matrix with the transposed weights.
  at::Tensor multiply(const at::Tensor& a) const {
    const std::int64_t slab = std::max<std::int64_t>(slab_weights / packing_.k, 64);
    std::vector<at::Tensor> parts;
    for (std::int64_t first = 0; first < packing_.n; first += slab)
      parts.push_back(a.mm(rows(first, std::min(slab, packing_.n - first)).to(a.options()).t()));
    return at::cat(parts, 1);
  }

  /// For each element of that product, about the root of its terms' summed squares. A kernel may multiply the
  /// codes and the zero point apart, so the terms are those before they cancel.
  at::Tensor term_sizes(const at::Tensor& a) const {
    const at::Tensor squares =
        at::zeros({a.size(0), packing_.blocks()}, at::kDouble).index_add_(1, groups_, a.square());
    return squares.mm((zero_points_.abs().add_(middle()).mul_(scales_) / 2).square_().t()).sqrt_();
  }

 private:
  double middle() const { return 1 << (packing_.bits - 1); }

  at::Tensor read_zero_points(const Call& call, const Summation& sum) const {
    if (!call.has(3)) return at::full(packing_.scales(), middle(), at::kDouble);
    const at::Tensor given = block_parameter(call, 3, packing_.zero_points(call.type(3)));
    if (call.type(3) == Type::uint8)
      return unpacked(given, packing_.bits).narrow(1, 0, packing_.blocks()).to(at::kDouble);
    require(call.type(3) == call.type(), "unpacked zero points must have the type of A");
    return sum.factor(given.to(at::kDouble));
  }

  /// The block whose scale each of the K weights of a row takes.
  at::Tensor read_groups(const Call& call) const {
    if (!call.has(4)) return at::arange(packing_.k).div(packing_.block, "floor");
    const at::Tensor& given = call[4];
    require(given.sizes().equals({packing_.k}) || given.sizes().equals({packing_.blocks() * packing_.block}),
            "g_idx has the wrong shape");
    require(!any_set((given < 0) | (given >= packing_.blocks())), "g_idx is out of range");
    return given.narrow(0, 0, packing_.k);
  }

  at::Tensor rows(std::int64_t first, std::int64_t count) const {
    const at::Tensor slab = at::empty({count, packing_.k}, at::kDouble);
    const auto [k, n, bits, block] = packing_;
    const std::int64_t blocks = packing_.blocks();
    const auto* groups = groups_.const_data_ptr<std::int64_t>();
    auto* weight = slab.data_ptr<double>();
    for (std::int64_t row = first; row < first + count; ++row) {
      const std::int64_t* bytes = &bytes_.integers()[row * blocks * block * bits / 8];
      const double* scales = scales_.const_data_ptr<double>() + row * blocks;
      const double* zero_points = zero_points_.const_data_ptr<double>() + row * blocks;
      for (std::int64_t i = 0, bit = 0; i < k; ++i, bit += bits) {
        const std::int64_t code = (bytes[bit >> 3] >> (bit & 7)) & ((1 << bits) - 1);
        *weight++ = (static_cast<double>(code) - zero_points[groups[i]]) * scales[groups[i]];
      }
    }
    return slab;
  }

  Packing packing_;
  Tensor bytes_;
  at::Tensor scales_, zero_points_, groups_;
};

/// The matrix `a` as a kernel may see it at the node's `accuracy_level`. The members round it as the kernel
/// would, which allows far less than any error of that size.
at::Tensor at_accuracy_level(const Call& call, const at::Tensor& a, const Packing& packing) {
  const std::int64_t level = call.integer("accuracy_level");
  require(level >= 0 && level <= 4, "accuracy_level must be 0 to 4");
  // Some nodes of a graph may take the offer, and others not.
  if (level < 2 || !call.noise.active() || (call.noise.crude() && call.noise.second_reading())) return a;
  if (level < 4) return make_tensor(level == 2 ? Type::float16 : Type::bfloat16, a).data;
  const at::Tensor blocks = at::constant_pad_nd(a, {0, packing.blocks() * packing.block - packing.k})
                                .unflatten(1, {packing.blocks(), packing.block});
  const at::Tensor step = blocks.abs().amax(2, true).clamp_min(0x1p-200) / INT8_MAX;
  return (call.noise.relative(blocks / step, 0x1p-20).round() * step).flatten(1).narrow(1, 0, packing.k);
}

/// Whether B is empty, which stands for weights of zero.
bool omits_weights(const Call& call, const Packing& packing) {
  const auto suits = [](std::int64_t given, std::int64_t full) { return given == 0 || given == full; };
  require(std::ranges::equal(call[1].sizes(), packing.weights(), suits), "B has the wrong shape");
  // Only the newest releases know that form.
  if (call[1].numel() == 0) call.noise.allow_refusal();
  return call[1].numel() == 0;
}

Results mat_mul_n_bits(const Call& call) {
  if (call.flag("weight_prepacked")) throw Unsupported("the reference lacks the layouts of weight_prepacked");
  const Packing packing = packing_of(call);
  // The kernel states this limit.
  if (packing.bits == 2 && packing.block > 256) call.noise.allow_refusal();
  const Shape shape = shape_of_product(call, packing.k, packing.n);
  require(!call.has(5) || call[5].sizes().equals({packing.n}), "bias must have N entries");
  const Summation sum(call, packing.k);
  const at::Tensor a =
      sum.factor(at_accuracy_level(call, call[0].reshape({call[0].numel() / packing.k, packing.k}), packing));
  at::Tensor y;
  if (omits_weights(call, packing)) {
    y = at::zeros({a.size(0), packing.n}, a.options());
  } else {
    const BlockWeights weights(call, packing, sum);
    // A member may round as much as a kernel does, and float32 takes half the time.
    y = call.noise.active() ? call.noise.absolute(weights.multiply(a.to(at::kFloat)).to(at::kDouble),
                                                  weights.term_sizes(a).mul_(sum.relative_error()))
                            : weights.multiply(a);
  }
  return sum.result(call.has(5) ? y + sum.factor(call[5]) : y).reshape(shape);
}

/// Adds the subject as A, and returns the sizes of weights that suit it.
std::pair<std::int64_t, std::int64_t> draw_inner_and_outer(Draft& draft) {
  const Shape shape = draft.subject(1);
  if (shape.back() == 0) throw Misfit("empty");
  const std::int64_t rows = std::max<std::int64_t>(draft.subject_value().size() / shape.back(), 1);
  const std::int64_t most = std::min(4096 / rows, 32768 / shape.back());
  return {shape.back(), draft.random.chance(shape.back() < least_block ? 0.15 : 0.6)
                            ? tiled_size(draft.random, most)
                            : std::max<std::int64_t>(draft.size(), 1)};
}

void set_packing(Draft& draft, const Packing& packing) {
  draft.set("K", packing.k);
  draft.set("N", packing.n);
  draft.set("block_size", packing.block);
  packing.bits == 4 ? void(draft.maybe("bits", packing.bits)) : draft.set("bits", packing.bits);
}

/// Mostly constants of about this `size`. Quantisers give them either sign.
void draw_block_scales(Draft& draft, const Shape& shape, double size) {
  Random& random = draft.random;
  if (random.chance(0.15)) return draft.operand(shape);
  draft.parameter(generate_elements<double>(
      shape, [&] { return size * random.uniform(0.25, 2) * (random.chance(0.3) ? -1 : 1); }));
}

void draw_n_bits_zero_points(Draft& draft, const Packing& packing, bool is_packed) {
  const Type type = is_packed ? Type::uint8 : draft.subject_value().type;
  const Shape shape = packing.zero_points(type);
  draft.bind(3, type);
  const auto real = [&] { return draft.random.uniform(0, 1 << packing.bits); };
  draft.parameter(is_packed ? random_codes(draft.random, type, shape)
                            : generate_elements<double>(shape, real));
}

void draw_mat_mul_n_bits(Draft& draft) {
  Random& random = draft.random;
  const auto [k, n] = draw_inner_and_outer(draft);
  const Packing packing{
      k, n, random.one_of({2, 4, 4, 4, 8, 8}),
      random.chance(0.04) ? random.one_of({512, 1024}) : random.one_of({16, 16, 32, 32, 32, 64, 128, 256})};
  set_packing(draft, packing);
  draft.maybe("accuracy_level", random.one_of<std::int64_t>({0, 1, 2, 3, 4, 4, 4, 4, 4, 4}));
  draft.parameter(random_codes(random, Type::uint8, packing.weights()));
  draw_block_scales(draft, random.chance(0.15) ? Shape{n * packing.blocks()} : packing.scales(),
                    1.0 / (1 << packing.bits));
  // Only the kernels for 4 bits take unpacked zero points and g_idx.
  const bool has_all_forms = packing.bits == 4;
  random.chance(0.5) ? draw_n_bits_zero_points(draft, packing, !has_all_forms || random.chance(0.7))
                     : draft.omit();
  const std::int64_t indexed = random.chance(0.7) ? k : packing.blocks() * packing.block;
  has_all_forms&& random.chance(0.15) ? draft.positions({indexed}, packing.blocks()) : draft.omit();
  if (random.chance(0.35)) draft.operand({n});
}

/// What the codes of bitsandbytes' two formats stand for, in a block whose largest weight is 1.
at::Tensor bnb4_code_book(std::int64_t format) {
  // NormalFloat4 is defined by its table, in appendix E of the QLoRA paper.
  static constexpr std::array normal{
      -1.0,       -0.69619280, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.09105004, 0.0,
      0.07958030, 0.16093020,  0.24611230,  0.33791524,  0.44070983,  0.56261700,  0.72295684,  1.0};
  static constexpr std::array magnitudes{0.0, 0.0625, 8.0, 12.0, 4.0, 6.0, 2.0, 3.0};
  require(format == 0 || format == 1, "quant_type must be 0 or 1");
  return format == 1 ? real_list(normal) : at::cat({real_list(magnitudes), -real_list(magnitudes)}) / 12;
}

/// `training_mode` only forbids a kernel to keep what it derives from the weights.
Results mat_mul_bnb4(const Call& call) {
  const Packing packing = packing_of(call);
  require(call[1].sizes().equals(packing.flat_weights()) && call[2].sizes().equals(packing.flat_scales()),
          "B or absmax has the wrong shape");
  const std::int64_t count = checked_size({packing.n, packing.k});
  // Here the first of two weights is in the high bits.
  const at::Tensor codes = unpacked(call[1].unsqueeze(1), 4).flip(1).flatten().narrow(0, 0, count);
  const at::Tensor scales = call[2].index_select(0, at::arange(count).div(packing.block, "floor"));
  const at::Tensor weights =
      (bnb4_code_book(call.integer("quant_type")).index_select(0, codes).to(scales.options()) * scales)
          .reshape({packing.n, packing.k});
  return apply(call, "MatMul", {call.operand(0), {call.type(), call.flag("transB") ? weights.t() : weights}});
}

void draw_mat_mul_bnb4(Draft& draft) {
  auto [k, n] = draw_inner_and_outer(draft);
  if (!draft.flag("transB")) std::swap(k, n);
  const Packing packing{k, n, 4, least_block << draft.random.between(0, 4)};
  set_packing(draft, packing);
  draft.set("quant_type", draft.random.between(0, 1));
  draft.parameter(random_codes(draft.random, Type::uint8, packing.flat_weights()));
  draw_block_scales(draft, packing.flat_scales(), 1);
}

}  // namespace

Operators low_bit_product_operators() {
  return {
      {"com.microsoft.MatMulNBits", Rounding::own, mat_mul_n_bits, draw_mat_mul_n_bits, "", 1.2},
      {"com.microsoft.MatMulBnb4", Rounding::own, mat_mul_bnb4, draw_mat_mul_bnb4, "", 0.2},
  };
}

}  // namespace jostle
