// Weights and inner values that are kept in fewer bits than they are computed in.
#include "compiler/generate/jostle/motifs.hpp"

namespace jostle {
namespace {

/// One that QuantizeLinear can give. The 4-bit ones are the most common in models.
Type storage_type(Sketch& s) {
  const std::vector<Type> types = s.result_types("QuantizeLinear");
  const Type usual = s.random.one_of({Type::int4, Type::uint4, Type::uint4, Type::int8, Type::uint8});
  return contains(types, usual) && s.random.chance(0.7) ? usual : s.random.pick(types);
}

/// A constant that uses the whole of `type`, or a few dozen around zero of a wider one.
std::string stored_steps(Sketch& s, Type type, const Shape& shape) {
  if (is_float(type)) return s.constant(uniform_values(s.random, type, shape, -6, 6));
  const std::int64_t low = std::max<Integer>(min_integer(type), -128);
  const std::int64_t high = std::min<Integer>(max_integer(type), 255);
  return s.constant(
      {type, generate_elements<std::int64_t>(shape, [&] { return s.random.between(low, high); })});
}

/// With a scale for each `block` along `axis`, or for each slice or the whole if `block` is 0.
std::string dequantized_weights(Sketch& s, const Shape& shape, std::int64_t axis, std::int64_t block) {
  Shape each = shape;
  Attributes attributes{{"axis", axis}, {"block_size", block}};
  if (block > 0) {
    each[axis] = (shape[axis] + block - 1) / block;
  } else {
    each.assign(s.random.between(0, 1), shape[1 - axis]);
    attributes = each.empty() ? Attributes() : Attributes{{"axis", 1 - axis}};
  }
  const Type type = storage_type(s);
  Names operands{stored_steps(s, type, shape), s.weight(each, Domain::small_positive)};
  if (is_integer(type) && s.random.chance(0.6)) operands.push_back(stored_steps(s, type, each));
  return s.add("DequantizeLinear", operands, attributes);
}

/// A product whose weights alone are quantised. Tools store them by rows, by columns or block by block.
void compressed_weights(Sketch& s) {
  const std::int64_t width = s.random.one_of({16, 16, 32, 32, 64, 128, 256});
  const std::int64_t block = s.opset() >= 21 && s.random.chance(0.8) ? width : 0;
  const std::int64_t blocks = s.random.between(1, width > 32 ? 2 : 3);
  const std::int64_t depth = width * blocks - (s.random.chance(0.25) ? s.random.between(1, width - 1) : 0);
  const std::int64_t columns = s.size(width > 32 ? 8 : 33);
  const bool is_gemm = s.random.chance(0.3);
  Shape shape{s.size(4), depth};
  if (!is_gemm && s.random.chance(0.3)) shape.insert(shape.begin(), s.random.between(1, 2));
  Names operands{s.input(shape)};
  Attributes attributes;
  if (s.random.chance(0.6)) {
    operands.push_back(dequantized_weights(s, {depth, columns}, 0, block));
  } else {
    const std::string rows =
        block > 0 && depth % block == 0 && s.random.chance(0.6)
            ? s.add("Reshape", {dequantized_weights(s, {columns, blocks, block}, 2, block),
                                s.list({columns, s.random.chance(0.7) ? depth : -1})})
            : dequantized_weights(s, {columns, depth}, 1, block);
    if (is_gemm && s.random.chance(0.5)) attributes["transB"] = 1;
    operands.push_back(attributes.empty() ? s.transpose(rows, {1, 0}) : rows);
  }
  if (s.random.chance(0.1)) operands[1] = s.cast(operands[1], s.type);
  if (is_gemm && s.random.chance(0.7)) operands.push_back(s.weight({columns}));
  const std::string y = s.add(is_gemm ? "Gemm" : "MatMul", operands, attributes);
  if (s.random.chance(0.25)) s.commute("Add", y, s.weight({columns}));
}

/// `x` on its way through a narrow type, in which it may be moved.
std::string round_trip(Sketch& s, const std::string& x, bool may_move) {
  const Type type = storage_type(s);
  const bool casts = is_float(type) && s.random.chance(0.5);
  const Names grid = casts ? Names()
                           : Names{s.scalar(s.random.one_of({0.11, 0.3, 0.7})),
                                   s.constant(make_scalar(type, is_unsigned(type) ? 2 : 0))};
  std::string narrow = casts ? s.cast(x, type) : s.add("QuantizeLinear", {x, grid[0], grid[1]});
  if (may_move && s.random.chance(0.5))
    narrow = s.draw(narrow, {"Transpose", "Transpose", "Reshape", "Unsqueeze", "Flatten", "Identity", "Pad"});
  return casts || s.random.chance(0.15) ? s.cast(narrow, s.type)
                                        : s.add("DequantizeLinear", {narrow, grid[0], grid[1]});
}

/// Values of one shape and several widths, of which a memory planner may keep one in the place of another.
void mixed_widths(Sketch& s) {
  Shape shape = s.any_shape(1, 3);
  // Allocators round small sizes up, which hides the difference between two widths.
  if (s.random.chance(0.6)) shape = {s.size(4), s.random.between(256, 1024)};
  const std::string first = round_trip(s, s.input(shape), /*may_move=*/s.random.chance(0.5));
  const std::string changed = s.draw(first, {"Abs", "Neg", "Relu", "Sin", "Tanh", "Softsign"});
  s.commute(s.random.one_of({"Add", "Sub", "Mul"}), round_trip(s, changed, /*may_move=*/false), first);
}

}  // namespace

std::vector<Motif> storage_motifs() {
  return {
      {"compressed weights", compressed_weights, 2},
      {"mixed widths", mixed_widths, 1.2},
  };
}

}  // namespace jostle
