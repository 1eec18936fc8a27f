// Codes of a few bits that are packed into bytes. Pack and Unpack are their function bodies.
#include <bit>

#include "ops/families/families.hpp"

namespace jostle {
namespace {

/// Each `group` codes below `radix` are the digits of one number, which is stored in `width` bits.
struct Digits {
  std::int64_t radix;
  std::int64_t group;
  std::int64_t width = 0;

  Digits(std::int64_t base, std::int64_t group_size) : radix(base), group(group_size) {
    require(radix >= 2 && radix <= 256 && group >= 1, "radix or group_size is out of range");
    Integer count = 1;
    for (std::int64_t digit = 0; digit < group; ++digit)
      require(fits(count *= radix, Type::int64), "a group does not fit in int64");
    width = std::bit_width(static_cast<std::uint64_t>(count - 1));
  }

  std::int64_t words(std::int64_t codes, Type word) const {
    return ((codes + group - 1) / group * width + bit_width(word) - 1) / bit_width(word);
  }
};

Digits digits_of(const Call& call) {
  if (!call.find_attribute("bits")) return {call.integer("radix"), call.integer("group_size")};
  require(!call.find_attribute("radix") && !call.find_attribute("group_size"), "bits excludes radix");
  require(call.integer("bits") >= 1 && call.integer("bits") <= 8, "bits is out of range");
  return {1 << call.integer("bits"), 1};
}

void check_pack(const Call& call) {
  call.axis(call[0].dim());
  if (any_set(call[0] >= digits_of(call).radix)) throw Unspecified("a code is out of range");
}

void check_unpack(const Call& call) {
  const Digits digits = digits_of(call);
  require(call[1].dim() == 0 && call.scalar(1) >= 0, "count must be a scalar, and not negative");
  call.reserve({call.scalar(1)});
  const std::int64_t axis = call.axis(call[0].dim());
  require(call[0].size(axis) == digits.words(call.scalar(1), call.type()), "count does not suit the input");
  if (std::has_single_bit(static_cast<std::uint64_t>(digits.radix))) return;
  // The bits of each row, then the number that each group of them holds.
  const at::Tensor bits =
      (call[0].movedim(axis, -1).unsqueeze(-1).bitwise_right_shift(at::arange(bit_width(call.type()))) & 1)
          .flatten(-2);
  const std::int64_t groups = (call.scalar(1) + digits.group - 1) / digits.group;
  const at::Tensor numbers = bits.narrow(-1, 0, groups * digits.width)
                                 .unflatten(-1, {groups, digits.width})
                                 .bitwise_left_shift(at::arange(digits.width))
                                 .sum(-1);
  if (any_set(numbers >= at::full({digits.group}, digits.radix, at::kLong).prod()))
    throw Unspecified("a group is out of range");
}

/// Its radix is at least `least`.
Digits draw_digits(Draft& draft, std::int64_t least) {
  Random& random = draft.random;
  if (random.chance(0.6)) {
    const std::int64_t bits = random.between(std::bit_width(static_cast<std::uint64_t>(least - 1)), 8);
    draft.set("bits", bits);
    return {1 << bits, 1};
  }
  const Digits digits(std::max<std::int64_t>(least, random.one_of({2, 3, 3, 4, 5, 16})),
                      random.between(1, 5));
  draft.set("radix", digits.radix);
  draft.set("group_size", digits.group);
  return digits;
}

void draw_pack(Draft& draft) {
  draft.axis(std::ssize(draft.filled_subject(1)));
  draw_digits(draft, std::max<std::int64_t>(draft.subject_value().data.max().item<std::int64_t>() + 1, 2));
  draft.maybe("output_type", onnx_code(draft.random.one_of({Type::uint8, Type::uint32})));
}

void draw_unpack(Draft& draft) {
  const Shape shape = draft.subject(1);
  const std::int64_t words = shape[draft.axis(std::ssize(shape))];
  const Type word = draft.subject_value().type;
  const Digits digits = draw_digits(draft, 2);
  std::int64_t count = words * bit_width(word) / digits.width * digits.group;
  while (count > 0 && digits.words(count - 1, word) == words && draft.random.chance(0.5)) --count;
  draft.scalar(static_cast<double>(count));
}

/// A GGUF format whose blocks hold 32 elements: a header with the scale, and then the codes.
struct BlockFormat {
  std::string_view name;
  std::int64_t header_bytes;
  int bits;
  /// Whether the scale is followed by a number to add. Otherwise the codes are centred on zero.
  bool has_minimum = false;
  /// What each code stands for, if they are not evenly spaced.
  std::span<const double> levels;

  static constexpr std::int64_t elements = 32;
  std::int64_t bytes() const { return header_bytes + elements * bits / 8; }
};

constexpr std::array<double, 16> nonlinear_levels{-127, -104, -83, -65, -49, -35, -22, -10,
                                                  1,    13,   25,  38,  53,  69,  89,  113};
constexpr std::array<double, 16> float4_levels{0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6};
constexpr std::array<BlockFormat, 8> block_formats{{
    {"gguf:q4_0", 2, 4},
    {"gguf:q4_1", 4, 4, true},
    {"gguf:q5_0", 2, 5},
    {"gguf:q5_1", 4, 5, true},
    {"gguf:q8_0", 2, 8},
    {"gguf:q8_1", 4, 8},
    {"gguf:iq4_nl", 2, 4, false, nonlinear_levels},
    {"gguf:mxfp4", 1, 4, false, float4_levels},
}};

/// The elements of each row of `blocks`, before they are scaled.
at::Tensor block_levels(const BlockFormat& format, const at::Tensor& blocks) {
  if (format.bits == 8) return make_tensor(Type::int8, blocks.slice(1, format.header_bytes)).as_real();
  const at::Tensor pairs = blocks.slice(1, -BlockFormat::elements / 2);
  at::Tensor codes = at::cat({pairs & 15, pairs.bitwise_right_shift(4)}, 1);
  if (format.bits == 5) {
    const at::Tensor fifth = blocks.narrow(1, format.header_bytes, 4).unsqueeze(2);
    codes = codes + 16 * (fifth.bitwise_right_shift(at::arange(8)) & 1).flatten(1);
  }
  if (!format.levels.empty()) return real_list(format.levels).take(codes);
  return (codes - (format.has_minimum ? 0 : 1 << (format.bits - 1))).to(at::kDouble);
}

Results dequantize_packed(const Call& call) {
  const auto* format = std::ranges::find(block_formats, call.text("format"), &BlockFormat::name);
  if (format == block_formats.end())
    throw Unsupported("the reference lacks DequantizePacked in the format {}", call.text("format"));
  const Shape shape = call.required_list("shape");
  call.reserve(shape);
  const std::int64_t count = checked_size(shape) / BlockFormat::elements;
  require(!shape.empty() && shape.back() % BlockFormat::elements == 0 &&
              call[0].sizes().equals({count * format->bytes()}),
          "shape does not suit the blocks");
  const Type type = type_from_onnx(call.integer("output_dtype"));
  require(is_float(type) && !is_low_bit(type), "the output must be a float type");
  const at::Tensor blocks = call[0].reshape({count, format->bytes()});
  const auto half_at = [&](std::int64_t offset) {
    return from_bytes(Type::float16, {count, 1},
                      to_bytes({Type::uint8, blocks.narrow(1, offset, 2).contiguous()}))
        .data;
  };
  const at::Tensor scale =
      format->header_bytes == 1 ? (blocks.narrow(1, 0, 1).to(at::kDouble) - 127).exp2() : half_at(0);
  // The products are exact, so only the sum is rounded.
  at::Tensor y = scale * block_levels(*format, blocks);
  if (format->has_minimum) y = y + half_at(2);
  return make_tensor(type, make_tensor(Type::float32, y).data.reshape(shape));
}

void draw_dequantize_packed(Draft& draft) {
  Random& random = draft.random;
  const BlockFormat& format = random.pick(block_formats);
  Shape shape{BlockFormat::elements * random.between(1, 3)};
  if (random.chance(0.7)) shape.insert(shape.begin(), random.between(1, 4));
  // The last byte of each number in the header holds its exponent, which must not be extreme.
  std::int64_t position = 0;
  const auto next_byte = [&] {
    const std::int64_t offset = position++ % format.bytes();
    if (offset == 0 && format.header_bytes == 1) return random.between(120, 130);
    const bool is_exponent = offset < format.header_bytes && offset % 2 == 1;
    return is_exponent ? random.between(40, 64) + 128 * random.between(0, 1) : random.between(0, 255);
  };
  draft.parameter(generate_elements<std::int64_t>(
      {checked_size(shape) / BlockFormat::elements * format.bytes()}, next_byte));
  draft.set("format", std::string(format.name));
  draft.set("shape", shape);
  draft.set("output_dtype", onnx_code(draft.subject_value().type));
}

}  // namespace

Operators packing_operators() {
  return {
      with_check("Pack", check_pack, draw_pack, "Pack", 0.5),
      with_check("Unpack", check_unpack, draw_unpack, "Pack", 0.5),
      {"DequantizePacked", Rounding::own, dequantize_packed, draw_dequantize_packed, "", 0.2,
       Operator::result_type},
  };
}

}  // namespace jostle
