// Element types and their scalar arithmetic. This module alone decides how a value is rounded to a narrow
// float or wrapped to a narrow integer: ATen rounds float64 to float16 twice and lacks unsigned arithmetic.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace jostle {

/// Numbered as in onnx.TensorProto.
enum class Type : std::uint8_t {
  undefined = 0,
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  /// Stored as graph/strings.hpp says, and never generated.
  string = 8,
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
  bfloat16 = 16,
  float8e4m3fn = 17,
  float8e4m3fnuz = 18,
  float8e5m2 = 19,
  float8e5m2fnuz = 20,
  uint4 = 21,
  int4 = 22,
  float4e2m1 = 23,
  float8e8m0 = 24,
  uint2 = 25,
  int2 = 26,
  float6e2m3 = 27,
  float6e3m2 = 28,
};

/// Those that operators compute in, the most common first.
inline constexpr std::array all_types{
    Type::float32, Type::float64, Type::float16, Type::bfloat16, Type::int32,  Type::int64,  Type::int8,
    Type::uint8,   Type::int16,   Type::uint16,  Type::uint32,   Type::uint64, Type::boolean};

/// Those that only store quantised numbers. Neither ATen nor NumPy has them all.
inline constexpr std::array low_bit_types{Type::int4,       Type::uint4,          Type::int2,
                                          Type::uint2,      Type::float8e4m3fn,   Type::float8e4m3fnuz,
                                          Type::float8e5m2, Type::float8e5m2fnuz, Type::float8e8m0,
                                          Type::float6e2m3, Type::float6e3m2,     Type::float4e2m1};

inline bool is_low_bit(Type type) { return type >= Type::float8e4m3fn; }

/// Holds any value of any integer type.
using Integer = __int128_t;

/// Throws Unsupported for ONNX's other types.
Type type_from_onnx(std::int64_t code);
inline std::int64_t onnx_code(Type type) { return static_cast<std::int64_t>(type); }
/// As NumPy spells it, or for a low-bit type as ONNX does.
std::string_view name_of(Type type);
inline std::string_view format_as(Type type) { return name_of(type); }
int bit_width(Type type);
/// Of an element by itself. Those of fewer than 8 bits are packed in a tensor.
inline int byte_width(Type type) { return (bit_width(type) + 7) / 8; }
bool is_float(Type type);
bool is_unsigned(Type type);
inline bool is_integer(Type type) { return !is_float(type) && type != Type::boolean && type != Type::string; }

/// The limits of an integer type, or of bool.
Integer min_integer(Type type);
Integer max_integer(Type type);
inline bool fits(Integer value, Type type) {
  return value >= min_integer(type) && value <= max_integer(type);
}

/// The number that a stored int64 stands for: uint64 is stored as its bit pattern.
inline Integer stored_integer(std::int64_t stored, Type type) {
  return type == Type::uint64 ? Integer{static_cast<std::uint64_t>(stored)} : Integer{stored};
}
/// The stored form of `value` modulo the range of `type`.
std::int64_t wrap(Integer value, Type type);

struct FloatFormat {
  int fraction_bits;
  int min_exponent;
  double max;
  /// The relative error that one operation may have (`r` in docs/algorithms.md).
  double relative_error;
  /// Differences below this are never errors.
  double tiny;
  /// What it has beside finite numbers. With `only_nan`, that takes the place of infinity, and with
  /// `unsigned_zero` of -0 too. `powers` are positive powers of two and NaN.
  enum class Specials : std::uint8_t {
    ieee,
    only_nan,
    unsigned_zero,
    none,
    powers
  } specials = Specials::ieee;

  /// To nearest, ties to even, overflowing to infinity, or else to NaN, or else to `max`.
  double round(double value) const;
};

const FloatFormat& format_of(Type float_type);

/// The number that a low-bit float's `bits` stand for.
double decode_float(unsigned bits, Type type);
/// The inverse, for a `value` that the type holds.
unsigned encode_float(double value, Type type);

}  // namespace jostle
