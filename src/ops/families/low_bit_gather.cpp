// ONNX Runtime's lookup in a table that is quantised in blocks.
#include "ops/families/families.hpp"
#include "ops/packing.hpp"

namespace jostle {
namespace {

/// GatherBlockQuantized's table. Only the slices that are picked get dequantised.
class BlockTable {
 public:
  explicit BlockTable(const Call& call)
      : call_(call),
        gather_axis_(front_axis(call.integer("gather_axis"), call[0].dim())),
        block_axis_(front_axis(call.integer("quantize_axis"), call[0].dim())),
        bits_(call.type() == Type::uint8 ? call.integer("bits") : 8) {
    check_form();
    length_ = call[0].size(block_axis_) * 8 / bits_;
    const bool is_one_block = is_float(call.type()) && call.integer("block_size") == 0;
    block_ = is_one_block ? std::max<std::int64_t>(length_, 1) : block_size_of(call);
    check_parameters();
  }

  at::Tensor gather(const at::Tensor& indices) const {
    const std::int64_t size = call_[0].size(gather_axis_);
    if (call_[0].numel() == 0) throw Unspecified("the table is empty");
    Shape shape = call_.operand(0).shape();
    shape[block_axis_] = length_;
    shape.insert(shape.erase(shape.begin() + gather_axis_), indices.sizes().begin(), indices.sizes().end());
    call_.reserve(shape);

    const at::Tensor picks = indices.flatten().remainder(size);
    const at::Tensor codes = unpack(call_[0].index_select(gather_axis_, picks));
    const at::Tensor scales = spread(picked(2, picks));
    const at::Tensor y =
        (call_.has(3) ? codes - spread(unpack(picked(3, picks))) : codes - usual_zero_point())
            .to(scales.options()) *
        scales;
    const at::Tensor is_outside = ((indices < -size) | (indices >= size)).flatten();
    if (!any_set(is_outside)) return y.reshape(shape);
    // Older releases refuse such an index.
    call_.noise.allow_refusal();
    return y.masked_fill(along_axis(is_outside, gather_axis_, y.dim()), 0).reshape(shape);
  }

 private:
  void check_form() const {
    if (call_[0].dim() < 2) throw Unsupported("the table needs two axes or more");
    if (call_.type() != Type::uint8) {
      require(is_float(call_.type()) ? !call_.has(3) : call_.integer("bits") == 4,
              "floats have no zero points, and 4-bit integers must have 4 bits");
      return;
    }
    require(bits_ == 2 || bits_ == 4 || bits_ == 8, "bits must be 2, 4 or 8");
    require(gather_axis_ == 0, "bytes must be gathered on the first axis");
    if (block_axis_ != call_[0].dim() - 1) throw Unsupported("bytes can only be quantised on the last axis");
  }

  void check_parameters() const {
    Shape each = call_.operand(0).shape();
    each[block_axis_] = count_blocks(length_, block_);
    require(call_[2].dim() == std::ssize(each), "scales must have the rank of data");
    for (std::int64_t axis = 0; axis < std::ssize(each); ++axis) {
      const bool is_shared = is_float(call_.type()) && axis != block_axis_ && call_[2].size(axis) == 1;
      require(is_shared || call_[2].size(axis) == each[axis], "scales must have one entry for each block");
    }
    each[block_axis_] = count_blocks(each[block_axis_] * bits_, 8);
    require(!call_.has(3) || call_[3].sizes().equals(each), "zero_points has the wrong shape");
  }

  std::int64_t usual_zero_point() const { return call_.type() == Type::uint8 ? 1 << (bits_ - 1) : 0; }
  at::Tensor unpack(const at::Tensor& stored) const { return bits_ < 8 ? unpacked(stored, bits_) : stored; }

  /// The scales or zero points of the slices at `picks`.
  at::Tensor picked(std::size_t index, const at::Tensor& picks) const {
    const at::Tensor& all = call_[index];
    if (gather_axis_ == block_axis_) return all.index_select(gather_axis_, picks.div(block_, "floor"));
    return all.size(gather_axis_) == 1 ? all : all.index_select(gather_axis_, picks);
  }

  /// Those, once for each element of their block.
  at::Tensor spread(const at::Tensor& of_blocks) const {
    if (gather_axis_ == block_axis_) return of_blocks;
    return of_blocks.index_select(block_axis_, at::arange(length_).div(block_, "floor"));
  }

  const Call& call_;
  std::int64_t gather_axis_, block_axis_;
  /// Fewer than 8 if one stored element holds several.
  std::int64_t bits_;
  std::int64_t length_ = 0, block_ = 0;
};

void draw_gather_block_quantized(Draft& draft) {
  Random& random = draft.random;
  if (random.chance(0.7)) draft.bind(0, random.one_of({Type::uint8, Type::uint8, Type::int4, Type::uint4}));
  const Type type = draft.next_type();
  const bool is_bytes = type == Type::uint8;
  Shape shape(random.one_of({2, 2, 2, 3}));
  const std::int64_t rank = std::ssize(shape);
  for (std::int64_t& size : shape) size = random.between(1, 5);
  const std::int64_t gather_axis = is_bytes ? 0 : random.between(0, rank - 1);
  const std::int64_t block_axis = is_bytes ? rank - 1 : random.between(0, rank - 1);
  const std::int64_t bits = is_bytes ? random.one_of({2, 4, 4, 8}) : 8;
  const std::int64_t block = least_block << random.one_of({0, 0, 1, 1, 2, 3, 4});
  const bool is_one_block = is_float(type) && random.chance(0.25);
  if (gather_axis != 0 || random.chance(0.5)) draft.set("gather_axis", draft.spelled(gather_axis, rank));
  if (block_axis != 1 || random.chance(0.5)) draft.set("quantize_axis", draft.spelled(block_axis, rank));
  if (is_bytes) draft.set("bits", bits);
  draft.set("block_size", is_one_block ? 0 : block);

  shape[block_axis] = count_blocks(tiled_size(random, 200) * bits, 8);
  draft.parameter(random_codes(random, type, shape));
  Shape picks(random.between(0, 2));
  for (std::int64_t& size : picks) size = random.between(1, 3);
  draft.indices(picks, shape[gather_axis]);
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    if (axis == block_axis) shape[axis] = is_one_block ? 1 : count_blocks(shape[axis] * 8 / bits, block);
    if (axis != block_axis && is_float(type) && random.chance(0.3)) shape[axis] = 1;
  }
  draft.bind_subject(2);
  draft.operand(shape, random.chance(0.7) ? Domain::unit : Domain::any);
  shape[block_axis] = count_blocks(shape[block_axis] * bits, 8);
  if (!is_float(type) && random.chance(0.5)) draft.parameter(random_codes(random, type, shape));
}

}  // namespace

Operators low_bit_gather_operators() {
  return {{"com.microsoft.GatherBlockQuantized", Rounding::basic,
           [](const Call& call) { return BlockTable(call).gather(call[1]); }, draw_gather_block_quantized, "",
           0.4, Operator::result_type}};
}

}  // namespace jostle
