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
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
  bfloat16 = 16,
};

/// The most common first.
inline constexpr std::array all_types{
    Type::float32, Type::float64, Type::float16, Type::bfloat16, Type::int32,  Type::int64,  Type::int8,
    Type::uint8,   Type::int16,   Type::uint16,  Type::uint32,   Type::uint64, Type::boolean};

/// Holds any value of any integer type.
using Integer = __int128_t;

/// Throws Unsupported for ONNX's other types.
Type type_from_onnx(std::int64_t code);
inline std::int64_t onnx_code(Type type) { return static_cast<std::int64_t>(type); }
/// As NumPy spells it.
std::string_view name_of(Type type);
inline std::string_view format_as(Type type) { return name_of(type); }
int byte_width(Type type);
bool is_float(Type type);
bool is_unsigned(Type type);
inline bool is_integer(Type type) { return !is_float(type) && type != Type::boolean; }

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

  /// To nearest, ties to even, overflowing to infinity.
  double round(double value) const;
};

const FloatFormat& format_of(Type float_type);

}  // namespace jostle
