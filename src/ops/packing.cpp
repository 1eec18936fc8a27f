#include "ops/packing.hpp"

#include <bit>
#include <cmath>

namespace jostle {

std::int64_t block_size_of(const Call& call) {
  const std::int64_t block = call.integer("block_size");
  require(block >= least_block && std::has_single_bit(static_cast<std::uint64_t>(block)),
          "block_size must be a power of two, and at least 16");
  return checked_size({block});
}

at::Tensor unpacked(const at::Tensor& bytes, std::int64_t bits) {
  const at::Tensor shifts = at::arange(0, 8, bits);
  return bytes.unsqueeze(-1).bitwise_right_shift(shifts).bitwise_and((1 << bits) - 1).flatten(-2);
}

at::Tensor random_codes(Random& random, Type type, const Shape& shape) {
  if (!is_float(type))
    return generate_elements<std::int64_t>(shape, [&] { return wrap(random.bits(), type); });
  return generate_elements<double>(shape, [&] {
    const double value = decode_float(random.bits() % (1U << bit_width(type)), type);
    return std::isfinite(value) ? value : 0;
  });
}

std::int64_t tiled_size(Random& random, std::int64_t most) {
  std::int64_t width = std::int64_t{4} << random.between(0, 6);
  while (width > 1 && width > most) width /= 2;
  const std::int64_t tiles = std::min(random.one_of<std::int64_t>({1, 1, 1, 2, 3}), most / width);
  const auto tail = random.one_of<std::int64_t>({0, 0, 0, -1, 1, random.between(0, width - 1)});
  return std::max<std::int64_t>(std::min(tiles * width + tail, most), 1);
}

}  // namespace jostle
