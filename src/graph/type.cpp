#include "graph/type.hpp"

#include <onnx/onnx_pb.h>

#include <bit>
#include <cfloat>
#include <cmath>

#include "base/text.hpp"
#include "graph/errors.hpp"

namespace jostle {
namespace {

struct Description {
  std::string_view name;
  int bytes;
  /// NumPy's letter: float, signed integer, unsigned integer or bool.
  char kind;
};

const Description& describe(Type type) {
  static constexpr std::array<Description, 17> by_code{{{"undefined"},
                                                        {"float32", 4, 'f'},
                                                        {"uint8", 1, 'u'},
                                                        {"int8", 1, 'i'},
                                                        {"uint16", 2, 'u'},
                                                        {"int16", 2, 'i'},
                                                        {"int32", 4, 'i'},
                                                        {"int64", 8, 'i'},
                                                        {},
                                                        {"bool", 1, 'b'},
                                                        {"float16", 2, 'f'},
                                                        {"float64", 8, 'f'},
                                                        {"uint32", 4, 'u'},
                                                        {"uint64", 8, 'u'},
                                                        {},
                                                        {},
                                                        {"bfloat16", 2, 'f'}}};
  return by_code[onnx_code(type)];
}

}  // namespace

Type type_from_onnx(std::int64_t code) {
  for (const Type type : all_types) {
    if (onnx_code(type) == code) return type;
  }
  const auto narrow = static_cast<int>(code);
  if (code == 0 || narrow != code || !onnx::TensorProto::DataType_IsValid(narrow)) {
    throw Invalid("{} is not an ONNX element type", code);
  }
  throw Unsupported("the reference lacks the type {}", lower_case(onnx::TensorProto::DataType_Name(narrow)));
}

std::string_view name_of(Type type) { return describe(type).name; }
int byte_width(Type type) { return describe(type).bytes; }
bool is_float(Type type) { return describe(type).kind == 'f'; }
bool is_unsigned(Type type) { return describe(type).kind == 'u'; }

Integer max_integer(Type type) {
  if (type == Type::boolean) return 1;
  return (Integer{1} << (8 * byte_width(type) - (is_unsigned(type) ? 0 : 1))) - 1;
}

Integer min_integer(Type type) { return describe(type).kind == 'i' ? -max_integer(type) - 1 : 0; }

std::int64_t wrap(Integer value, Type type) {
  const int unused_bits = 64 - 8 * byte_width(type);
  const std::uint64_t high = static_cast<std::uint64_t>(value) << unused_bits;
  return is_unsigned(type) ? static_cast<std::int64_t>(high >> unused_bits)
                           : static_cast<std::int64_t>(high) >> unused_bits;
}

double FloatFormat::round(double value) const {
  if (fraction_bits == 52) return value;
  if (fraction_bits == 23) return static_cast<float>(value);
  const double magnitude = std::abs(value);
  if (!(magnitude < 2 * max)) return value * HUGE_VAL;
  // Adding a number whose last place is the narrow format's makes the hardware do the rounding, once.
  const int exponent =
      std::max(static_cast<int>(std::bit_cast<std::uint64_t>(magnitude) >> 52) - 1023, min_exponent);
  const auto shifter =
      std::bit_cast<double>(static_cast<std::uint64_t>(exponent - fraction_bits + 52 + 1023) << 52);
  const double rounded = (magnitude + shifter) - shifter;
  return std::copysign(rounded > max ? HUGE_VAL : rounded, value);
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
  throw SystemError("{} is not a float type", float_type);
}

}  // namespace jostle
