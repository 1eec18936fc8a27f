// Weights that are packed into bytes, and quantised in blocks.
#pragma once

#include "ops/call.hpp"

namespace jostle {

inline std::int64_t count_blocks(std::int64_t length, std::int64_t block) {
  return (length + block - 1) / block;
}

/// How MatMulNBits and MatMulBnb4 store `n` rows of `k` weights.
struct Packing {
  std::int64_t k, n, bits, block;

  std::int64_t blocks() const { return count_blocks(k, block); }
  /// The shapes of MatMulNBits' operands.
  Shape weights() const { return {n, blocks(), block * bits / 8}; }
  Shape scales() const { return {n, blocks()}; }
  Shape zero_points(Type type) const {
    return type == Type::uint8 ? Shape{n, count_blocks(blocks() * bits, 8)} : scales();
  }
  /// Those of MatMulBnb4's, whose blocks run on from row to row.
  Shape flat_weights() const { return {count_blocks(n * k, 2)}; }
  Shape flat_scales() const { return {count_blocks(n * k, block)}; }
};

inline constexpr std::int64_t least_block = 16;

/// The attribute `block_size`, which must be a power of two and at least `least_block`.
std::int64_t block_size_of(const Call& call);

/// The numbers of `bits` bits that the last axis of `bytes` holds, the lowest bits first.
at::Tensor unpacked(const at::Tensor& bytes, std::int64_t bits);

/// Any elements of a type of at most 8 bits, all equally likely, except NaN and infinity.
at::Tensor random_codes(Random& random, Type type, const Shape& shape);

/// A size of at most `most`, at or near a multiple of a width at which kernels tile.
std::int64_t tiled_size(Random& random, std::int64_t most);

}  // namespace jostle
