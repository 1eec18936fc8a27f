// The library for this format needs all of HDF5, and data sets use it only for a list of numbers.
#include "model/data/mat_file.hpp"

#include <ATen/ATen.h>
#include <zlib.h>

#include <cstring>

#include "base/errors.hpp"

namespace jostle::model {
namespace {

constexpr std::size_t header_bytes = 128;
constexpr std::size_t max_mat_bytes = 1 << 26;
constexpr std::uint32_t matrix_code = 14;
constexpr std::uint32_t compressed_code = 15;

struct Element {
  std::uint32_t code;
  std::string_view data;
};

/// Takes the next element off `rest`.
Element take_element(std::string_view& rest) {
  std::array<std::uint32_t, 2> tag{};
  if (rest.size() < sizeof(tag)) throw InputError("the file is truncated");
  std::memcpy(tag.data(), rest.data(), sizeof(tag));
  // Up to four bytes of data are packed into the tag.
  const bool is_small = tag[0] >> 16 != 0;
  const std::size_t size = is_small ? tag[0] >> 16 : tag[1];
  const Element element{tag[0] & 0xffff, rest.substr(is_small ? 4 : 8, size)};
  if (element.data.size() < size) throw InputError("the file is truncated");
  const std::size_t padded = element.code == compressed_code ? size : (size + 7) / 8 * 8;
  rest.remove_prefix(std::min(is_small ? 8 : 8 + padded, rest.size()));
  return element;
}

std::string inflated(std::string_view packed) {
  for (uLongf room = 1 << 16; room <= max_mat_bytes; room *= 4) {
    std::string bytes(room, '\0');
    uLongf size = room;
    const int status = uncompress(reinterpret_cast<Bytef*>(bytes.data()), &size,
                                  reinterpret_cast<const Bytef*>(packed.data()), packed.size());
    if (status == Z_OK) return bytes.substr(0, size);
    if (status != Z_BUF_ERROR) break;
  }
  throw InputError("a compressed array is damaged, or past the limit of 64 MB");
}

std::optional<std::vector<std::int64_t>> integers_of(const Element& element) {
  static const std::map<std::uint32_t, at::ScalarType> types{
      {1, at::kChar},   {2, at::kByte},  {3, at::kShort},  {4, at::kUInt16}, {5, at::kInt},
      {6, at::kUInt32}, {7, at::kFloat}, {9, at::kDouble}, {12, at::kLong},  {13, at::kUInt64}};
  if (!types.contains(element.code)) return std::nullopt;
  const at::ScalarType type = types.at(element.code);
  const at::Tensor stored =
      at::empty({static_cast<std::int64_t>(element.data.size() / at::elementSize(type))}, type);
  element.data.copy(static_cast<char*>(stored.data_ptr()), stored.nbytes());
  const at::Tensor numbers = stored.to(at::kLong);
  return std::vector(numbers.const_data_ptr<std::int64_t>(),
                     numbers.const_data_ptr<std::int64_t>() + numbers.numel());
}

}  // namespace

std::map<std::string, std::vector<std::int64_t>> read_mat_integers(const fs::path& path) {
  const std::string bytes = read_file(path, max_mat_bytes);
  std::map<std::string, std::vector<std::int64_t>> arrays;
  try {
    if (bytes.size() < header_bytes || bytes.compare(124, 4, {0, 1, 'I', 'M'}) != 0)
      throw InputError("not a little-endian MATLAB file of version 5 to 7");
    for (std::string_view rest = std::string_view(bytes).substr(header_bytes); !rest.empty();) {
      Element element = take_element(rest);
      const std::string unpacked = element.code == compressed_code ? inflated(element.data) : "";
      if (std::string_view inner = unpacked; !inner.empty()) element = take_element(inner);
      if (element.code != matrix_code) continue;
      take_element(element.data);  // flags
      take_element(element.data);  // dimensions
      const std::string name(take_element(element.data).data);
      if (element.data.empty()) continue;
      if (auto numbers = integers_of(take_element(element.data))) arrays[name] = std::move(*numbers);
    }
  } catch (const InputError& error) {
    throw InputError("{}: {}", path.string(), error.what());
  }
  return arrays;
}

}  // namespace jostle::model
