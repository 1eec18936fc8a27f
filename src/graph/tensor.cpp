#include "graph/tensor.hpp"

#include <ATen/Dispatch_v2.h>
#include <ATen/EmptyTensor.h>
#include <ATen/record_function.h>
#include <fmt/ranges.h>

#include <cstring>

#include "graph/errors.hpp"
#include "graph/strings.hpp"

namespace jostle {
namespace {

/// Calls `visit` with a zero of the C++ type that is laid out like `type`, and one of its storage.
template <class Visit>
void with_layout(Type type, Visit visit) {
  // Any byte may come in as a bool.
  if (type == Type::boolean) return visit(std::uint8_t{}, false);
  const auto visit_layout = [&]<class Layout>(Layout zero) {
    visit(zero, std::conditional_t<std::is_integral_v<Layout>, std::int64_t, double>());
  };
  AT_DISPATCH_V2(layout_of(type), "with_layout", AT_WRAP([&] { visit_layout(scalar_t()); }),
                 AT_EXPAND(AT_ALL_TYPES), AT_EXPAND(AT_BAREBONES_UNSIGNED_TYPES), at::kHalf, at::kBFloat16);
}

template <class To, class From>
void convert_elements(const void* from, void* to, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    From source;
    std::memcpy(&source, static_cast<const char*>(from) + i * sizeof(From), sizeof(From));
    const auto converted = static_cast<To>(source);  // NOLINT(bugprone-signed-char-misuse): int8 is a number
    std::memcpy(static_cast<char*>(to) + i * sizeof(To), &converted, sizeof(To));
  }
}

std::string pack_low_bits(const Tensor& tensor) {
  const int width = bit_width(tensor.type);
  std::string bytes(packed_size(tensor.type, tensor.size()), '\0');
  for (std::int64_t i = 0, size = tensor.size(); i < size; ++i) {
    const unsigned code =
        is_float(tensor.type) ? encode_float(tensor.reals()[i], tensor.type) : tensor.integers()[i];
    auto* byte = reinterpret_cast<unsigned char*>(&bytes[i * width / 8]);
    for (unsigned bits = code % (1U << width) << i * width % 8; bits != 0; bits >>= 8) *byte++ |= bits;
  }
  return bytes;
}

at::Tensor unpack_low_bits(Type type, const Shape& shape, std::string_view bytes) {
  const int width = bit_width(type);
  std::size_t bit = 0;
  const auto next = [&] {
    const auto* byte = reinterpret_cast<const unsigned char*>(&bytes[bit / 8]);
    const std::size_t shift = std::exchange(bit, bit + width) % 8;
    return ((byte[0] | (shift + width > 8 ? byte[1] << 8 : 0)) >> shift) % (1U << width);
  };
  if (is_float(type)) return generate_elements<double>(shape, [&] { return decode_float(next(), type); });
  return generate_elements<std::int64_t>(shape, [&] { return wrap(next(), type); });
}

std::string pack_strings(const Tensor& tensor) {
  std::string bytes;
  for (const std::string& text : strings_in(tensor)) {
    const auto length = static_cast<std::uint32_t>(text.size());
    bytes.append(reinterpret_cast<const char*>(&length), sizeof(length)).append(text);
  }
  return bytes;
}

Tensor unpack_strings(const Shape& shape, std::string_view bytes) {
  Names strings;
  for (std::uint32_t length = 0; bytes.size() >= sizeof(length); bytes.remove_prefix(strings.back().size())) {
    std::memcpy(&length, bytes.data(), sizeof(length));
    bytes.remove_prefix(sizeof(length));
    strings.emplace_back(bytes.substr(0, length));
  }
  require(std::ssize(strings) == checked_size(shape), "the strings do not fill their shape");
  return {Type::string, make_strings(strings).data.reshape(shape)};
}

/// Numbers that are ordered as the strings are.
at::Tensor ranks_of_strings(const Tensor& tensor) {
  Names sorted = strings_in({tensor.type, tensor.data.contiguous()});
  std::ranges::sort(sorted);
  return map_elements<std::int64_t>(tensor.data, [&](std::int64_t element) {
    return std::ranges::lower_bound(sorted, string_of(element)) - sorted.begin();
  });
}

template <class Element>
at::Tensor list_of(std::span<const Element> values) {
  at::Tensor list = empty_tensor({std::ssize(values)}, c10::CppTypeToScalarType<Element>::value);
  std::ranges::copy(values, list.data_ptr<Element>());
  return list;
}

}  // namespace

std::int64_t checked_size(at::IntArrayRef shape, std::int64_t limit) {
  if (std::ssize(shape) > max_rank) throw TooLarge("rank {} exceeds the limit of {}", shape.size(), max_rank);
  // Empty axes count as 1: beside them, a huge axis still makes index arithmetic overflow.
  double extent = 1;
  for (const std::int64_t size : shape) {
    require(size >= 0, "a dimension is negative");
    extent *= static_cast<double>(std::max<std::int64_t>(size, 1));
  }
  if (extent > static_cast<double>(limit)) {
    throw TooLarge("shape [{}] exceeds the limit of {} elements", fmt::join(shape, ", "), limit);
  }
  return c10::multiply_integers(shape);
}

at::ScalarType storage_of(Type type) {
  if (type == Type::boolean) return at::kBool;
  return is_float(type) ? at::kDouble : at::kLong;
}

at::ScalarType layout_of(Type type) {
  if (is_low_bit(type) || type == Type::string) throw Unsupported("PyTorch lacks the type {}", type);
  // In the order of `all_types`.
  constexpr std::array layouts{at::kFloat,  at::kDouble, at::kHalf, at::kBFloat16, at::kInt,
                               at::kLong,   at::kChar,   at::kByte, at::kShort,    at::kUInt16,
                               at::kUInt32, at::kUInt64, at::kBool};
  return layouts.at(std::ranges::find(all_types, type) - all_types.begin());
}

Type type_with_layout(at::ScalarType layout) {
  const auto* type = std::ranges::find(all_types, layout, layout_of);
  if (type == all_types.end()) throw Unsupported("the type {}", c10::toString(layout));
  return *type;
}

at::Tensor empty_tensor(at::IntArrayRef shape, at::ScalarType type) {
  return at::hasThreadLocalCallbacks() ? at::empty(shape, type)
                                       : at::Tensor(at::detail::empty_cpu(shape, type));
}

at::Tensor contiguous_copy(const at::Tensor& x) {
  if (!x.is_cpu() || !x.is_contiguous() || x.requires_grad() || x.is_neg() || x.is_conj() ||
      x._is_zerotensor() || at::hasThreadLocalCallbacks())
    return x.clone(at::MemoryFormat::Contiguous);
  at::Tensor copy = at::detail::empty_cpu(x.sizes(), x.scalar_type());
  std::copy_n(static_cast<const char*>(x.const_data_ptr()), x.nbytes(), static_cast<char*>(copy.data_ptr()));
  return copy;
}

Integer Tensor::integer_at(std::int64_t index) const {
  if (type == Type::boolean) return elements_of<bool>(data)[index] ? 1 : 0;
  return stored_integer(integers()[index], type);
}

std::string Tensor::text_at(std::int64_t index) const {
  if (type == Type::string) return to_text(string_of(integers()[index]));
  if (!is_float(type)) return fmt::format("{}", integer_at(index));
  const double value = reals()[index];
  if (std::isnan(value)) return "nan";
  if (value == 0) return std::signbit(value) ? "-0.0" : "0";
  for (int digits = 1; digits < 17; ++digits) {
    const double shorter = std::strtod(fmt::format("{:.{}g}", value, digits).c_str(), nullptr);
    if (format_of(type).round(shorter) == value) return fmt::format("{}", shorter);
  }
  return fmt::format("{}", value);
}

at::Tensor Tensor::as_real() const {
  if (data.scalar_type() == at::kDouble) return data;
  const at::Tensor real = data.to(at::kDouble);
  if (type != Type::uint64) return real;
  return map_elements<double>(real, [next = integers().begin()](double) mutable {
    return static_cast<double>(static_cast<std::uint64_t>(*next++));
  });
}

Tensor make_tensor(Type type, const at::Tensor& data) {
  const at::Tensor stored = data.scalar_type() == storage_of(type) ? data : data.to(storage_of(type));
  if (type == Type::boolean || byte_width(type) == 8) return {type, stored.contiguous()};
  if (is_float(type)) {
    return {type,
            map_elements<double>(stored, [&format = format_of(type)](double x) { return format.round(x); })};
  }
  return {type, map_elements<std::int64_t>(stored, [type](std::int64_t x) { return wrap(x, type); })};
}

Tensor make_scalar(Type type, const at::Scalar& number) {
  return make_tensor(type, at::scalar_tensor(number, number.isFloatingPoint() ? at::kDouble : at::kLong));
}

Tensor make_sequence(Type type, std::vector<Tensor> items) {
  for (const Tensor& item : items)
    require(item.type == type && !item.is_sequence(), "a sequence holds tensors of one type");
  const bool computed = std::ranges::any_of(items, &Tensor::computed);
  return {type, at::empty({0}, storage_of(type)), computed,
          std::make_shared<std::vector<Tensor>>(std::move(items))};
}

Tensor make_maps(const Tensor& keys, const Tensor& values) {
  require((keys.type == Type::int64 || keys.type == Type::string) && is_float(values.type) &&
              keys.rank() == 2 && keys.shape() == values.shape(),
          "a map has a float for each key, which is an int64 or a string");
  const at::Tensor order =
      (keys.type == Type::string ? ranks_of_strings(keys) : keys.data).argsort(/*stable=*/true, 1);
  std::vector<Tensor> items{{keys.type, keys.data.gather(1, order)},
                            {values.type, values.data.gather(1, order), values.computed}};
  return {values.type, at::empty({0}, at::kDouble), values.computed,
          std::make_shared<std::vector<Tensor>>(std::move(items))};
}

Tensor make_maps(const std::vector<std::pair<Tensor, Tensor>>& maps) {
  const auto stacked = [&](auto member) {
    const Tensor& first = maps.at(0).*member;
    const auto row_of = [&](const auto& map) {
      require((map.*member).type == first.type && (map.*member).shape() == first.shape(), "the maps differ");
      return (map.*member).data;
    };
    return Tensor{first.type, at::stack(map_to_vector(maps, row_of))};
  };
  return make_maps(stacked(&std::pair<Tensor, Tensor>::first), stacked(&std::pair<Tensor, Tensor>::second));
}

Tensor as_leaf(const Tensor& value) {
  if (!value.is_sequence()) return {value.type, value.data};
  if (value.is_maps()) return make_maps(value.items->front(), as_leaf(value.items->back()));
  return make_sequence(value.type, map_to_vector(*value.items, as_leaf));
}

at::Tensor real_list(std::span<const double> values) { return list_of(values); }
at::Tensor integer_list(std::span<const std::int64_t> values) { return list_of(values); }

std::int64_t packed_size(Type type, std::int64_t elements) { return (elements * bit_width(type) + 7) / 8; }

std::string to_bytes(const Tensor& tensor) {
  if (tensor.type == Type::string) return pack_strings(tensor);
  if (is_low_bit(tensor.type)) return pack_low_bits(tensor);
  std::string bytes(tensor.size() * byte_width(tensor.type), '\0');
  with_layout(tensor.type, [&]<class Layout, class Storage>(Layout, Storage) {
    convert_elements<Layout, Storage>(tensor.data.const_data_ptr(), bytes.data(), tensor.size());
  });
  return bytes;
}

Tensor from_bytes(Type type, const Shape& shape, std::string_view bytes) {
  if (type == Type::string) return unpack_strings(shape, bytes);
  const std::int64_t size = checked_size(shape);
  if (std::ssize(bytes) != packed_size(type, size)) {
    throw Invalid("{} bytes of data do not fill {}[{}]", bytes.size(), type, fmt::join(shape, ", "));
  }
  if (is_low_bit(type)) return {type, unpack_low_bits(type, shape, bytes)};
  const at::Tensor data = empty_tensor(shape, storage_of(type));
  with_layout(type, [&]<class Layout, class Storage>(Layout, Storage) {
    convert_elements<Storage, Layout>(bytes.data(), data.data_ptr(), size);
  });
  return {type, data};
}

std::string describe_type(const Tensor& tensor) {
  if (!tensor.is_sequence()) return fmt::format("{}[{}]", tensor.type, fmt::join(tensor.data.sizes(), ", "));
  if (tensor.is_maps())
    return fmt::format("maps(keys {}, values {})", describe_type(tensor.items->front()),
                       describe_type(tensor.items->back()));
  if (tensor.items->empty()) return fmt::format("empty sequence of {}", tensor.type);
  return fmt::format("sequence({})", fmt::join(map_to_vector(*tensor.items, describe_type), ", "));
}

}  // namespace jostle
