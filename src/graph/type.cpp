#include "graph/type.hpp"

#include <onnx/onnx_pb.h>

#include <bit>
#include <cfloat>
#include <cmath>

#include <map>
#include "base/text.hpp"
#include "graph/errors.hpp"

namespace jostle {
namespace {

struct Description {
  std::string_view name;
  int bits;
  /// NumPy's letter: float, signed integer, unsigned integer, bool or string.
  char kind;
};

const Description& describe(Type type) {
  // clang-format off
  static constexpr std::array<Description, 29> by_code{{
      {"undefined"}, {"float32", 32, 'f'}, {"uint8", 8, 'u'}, {"int8", 8, 'i'}, {"uint16", 16, 'u'}, {"int16", 16, 'i'},
      {"int32", 32, 'i'}, {"int64", 64, 'i'}, {"string", 64, 'U'}, {"bool", 8, 'b'}, {"float16", 16, 'f'},
      {"float64", 64, 'f'}, {"uint32", 32, 'u'}, {"uint64", 64, 'u'}, {}, {}, {"bfloat16", 16, 'f'},
      {"float8e4m3fn", 8, 'f'}, {"float8e4m3fnuz", 8, 'f'}, {"float8e5m2", 8, 'f'}, {"float8e5m2fnuz", 8, 'f'},
      {"uint4", 4, 'u'}, {"int4", 4, 'i'}, {"float4e2m1", 4, 'f'}, {"float8e8m0", 8, 'f'}, {"uint2", 2, 'u'},
      {"int2", 2, 'i'}, {"float6e2m3", 6, 'f'}, {"float6e3m2", 6, 'f'}}};
  // clang-format on
  return by_code[onnx_code(type)];
}

}  // namespace

Type type_from_onnx(std::int64_t code) {
  for (const Type type : all_types) {
    if (onnx_code(type) == code) return type;
  }
  for (const Type type : low_bit_types) {
    if (onnx_code(type) == code) return type;
  }
  if (code == onnx_code(Type::string)) return Type::string;
  const auto narrow = static_cast<int>(code);
  if (code == 0 || narrow != code || !onnx::TensorProto::DataType_IsValid(narrow)) {
    throw Invalid("{} is not an ONNX element type", code);
  }
  throw Unsupported("the reference lacks the type {}", lower_case(onnx::TensorProto::DataType_Name(narrow)));
}

std::string_view name_of(Type type) { return describe(type).name; }
int bit_width(Type type) { return describe(type).bits; }
bool is_float(Type type) { return describe(type).kind == 'f'; }
bool is_unsigned(Type type) { return describe(type).kind == 'u'; }

Integer max_integer(Type type) {
  if (type == Type::boolean) return 1;
  return (Integer{1} << (bit_width(type) - (is_unsigned(type) ? 0 : 1))) - 1;
}

Integer min_integer(Type type) { return describe(type).kind == 'i' ? -max_integer(type) - 1 : 0; }

std::int64_t wrap(Integer value, Type type) {
  const int unused_bits = 64 - bit_width(type);
  const std::uint64_t high = static_cast<std::uint64_t>(value) << unused_bits;
  return is_unsigned(type) ? static_cast<std::int64_t>(high >> unused_bits)
                           : static_cast<std::int64_t>(high) >> unused_bits;
}

double FloatFormat::round(double value) const {
  if (fraction_bits == 52) return value;
  if (fraction_bits == 23) return static_cast<float>(value);
  const double magnitude = std::abs(value);
  const auto overflow = [&]() -> double {
    if (specials == Specials::ieee) return value * HUGE_VAL;
    if (specials != Specials::none) return std::copysign(NAN, value);
    return std::isnan(value) ? 0 : std::copysign(max, value);
  };
  if (!(magnitude < 2 * max)) return overflow();
  // Adding a number whose last place is the narrow format's makes the hardware do the rounding, once.
  const int exponent =
      std::max(static_cast<int>(std::bit_cast<std::uint64_t>(magnitude) >> 52) - 1023, min_exponent);
  const auto shifter =
      std::bit_cast<double>(static_cast<std::uint64_t>(exponent - fraction_bits + 52 + 1023) << 52);
  const double rounded = (magnitude + shifter) - shifter;
  if (rounded > max) return overflow();
  if (specials == Specials::powers) return std::max(rounded, tiny);
  return rounded == 0 && specials == Specials::unsigned_zero ? 0 : std::copysign(rounded, value);
}

const FloatFormat& format_of(Type float_type) {
  static constexpr FloatFormat float16{10, -14, 65504, 0x1p-11, 0x1p-24};
  static constexpr FloatFormat bfloat16{7, -126, 0x1.fep127, 0x1p-8, FLT_MIN};
  static constexpr FloatFormat float32{23, -126, FLT_MAX, 0x1p-20, FLT_MIN};
  static constexpr FloatFormat float64{52, -1022, DBL_MAX, 0x1p-44, DBL_MIN};
  if (float_type == Type::float32) return float32;
  if (float_type == Type::float64) return float64;
  if (float_type == Type::float16) return float16;
  if (float_type == Type::bfloat16) return bfloat16;
  using enum FloatFormat::Specials;
  // No neighbour of a number is within its error.
  static const std::map<Type, FloatFormat> low_bit{
      {Type::float8e4m3fn, {3, -6, 448, 0x1p-5, 0x1p-10, only_nan}},
      {Type::float8e4m3fnuz, {3, -7, 240, 0x1p-5, 0x1p-11, unsigned_zero}},
      {Type::float8e5m2, {2, -14, 57344, 0x1p-4, 0x1p-17, ieee}},
      {Type::float8e5m2fnuz, {2, -15, 57344, 0x1p-4, 0x1p-18, unsigned_zero}},
      {Type::float8e8m0, {0, -127, 0x1p127, 0x1p-2, 0x1p-127, powers}},
      {Type::float6e2m3, {3, 0, 7.5, 0x1p-5, 0x1p-4, none}},
      {Type::float6e3m2, {2, -2, 28, 0x1p-4, 0x1p-5, none}},
      {Type::float4e2m1, {1, 0, 6, 0x1p-3, 0x1p-2, none}}};
  if (!low_bit.contains(float_type)) throw SystemError("{} is not a float type", float_type);
  return low_bit.at(float_type);
}

double decode_float(unsigned bits, Type type) {
  using enum FloatFormat::Specials;
  const FloatFormat& format = format_of(type);
  if (format.specials == powers)
    return bits == 0xff ? NAN : std::ldexp(1, static_cast<int>(bits) + format.min_exponent);
  const unsigned sign = 1U << (bit_width(type) - 1);
  if (format.specials == unsigned_zero && bits == sign) return NAN;
  const unsigned unit = 1U << format.fraction_bits;
  const auto exponent = static_cast<int>(bits % sign / unit);
  double magnitude = std::ldexp(bits % unit + (exponent > 0 ? unit : 0),
                                std::max(exponent - 1, 0) + format.min_exponent - format.fraction_bits);
  if (magnitude > format.max) magnitude = bits % unit == 0 ? HUGE_VAL : NAN;
  return bits >= sign ? -magnitude : magnitude;
}

unsigned encode_float(double value, Type type) {
  using enum FloatFormat::Specials;
  const FloatFormat& format = format_of(type);
  if (format.specials == powers) return std::isnan(value) ? 0xff : std::ilogb(value) - format.min_exponent;
  const unsigned sign = 1U << (bit_width(type) - 1);
  if (std::isnan(value)) return format.specials == unsigned_zero ? sign : sign - 1;
  // Infinity comes next after the largest number.
  const double magnitude = std::min(std::abs(value), format.max);
  const int exponent = std::max(std::ilogb(magnitude), format.min_exponent);
  const auto steps = static_cast<unsigned>(std::ldexp(magnitude, format.fraction_bits - exponent));
  return (std::signbit(value) ? sign : 0) + ((exponent - format.min_exponent) << format.fraction_bits) +
         steps + (std::isinf(value) ? 1 : 0);
}

}  // namespace jostle
