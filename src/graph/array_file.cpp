#include "graph/array_file.hpp"

#include <fmt/ranges.h>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace jostle {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";
/// Of one read.
constexpr double max_array_bytes = 1 << 30;

const std::map<std::string, at::ScalarType, std::less<>> npy_types{
    {"b1", at::kBool},  {"u1", at::kByte},   {"i1", at::kChar},  {"u2", at::kUInt16},
    {"i2", at::kShort}, {"u4", at::kUInt32}, {"i4", at::kInt},   {"u8", at::kUInt64},
    {"i8", at::kLong},  {"f2", at::kHalf},   {"f4", at::kFloat}, {"f8", at::kDouble}};

/// In the dictionary of an .npy header, what follows `key` between `open` and `close`.
std::string_view field_of(std::string_view header, std::string_view key, char open, char close) {
  const std::size_t start = header.find(open, header.find(':', header.find(key)));
  if (start == std::string::npos) return {};
  return header.substr(start + 1, header.find(close, start + 1) - start - 1);
}

}  // namespace

ArrayFile::ArrayFile(std::unique_ptr<ByteStream> stream) : stream_(std::move(stream)) {
  const std::string start = stream_->peek(0, npy_magic.size());
  if (start.empty()) throw InputError("{}: the file is empty", name());
  start == npy_magic ? read_npy_header() : read_idx_header();
}

void ArrayFile::read_npy_header() {
  const bool is_first_version = stream_->peek(6, 1) == "\x01";
  std::uint32_t length = 0;
  stream_->read(8, {reinterpret_cast<char*>(&length), is_first_version ? 2U : 4U});
  start_ = is_first_version ? 10 : 12;
  const std::string header = stream_->peek(start_, std::min(length, 1U << 16));
  start_ += length;
  for (const std::string& size : split(field_of(header, "shape", '(', ')'), ", L")) {
    const double number = parse_number(size).value_or(-1);
    if (number < 0 || number > 0x1p31) throw InputError("{}: the array's header is damaged", name());
    shape_.push_back(static_cast<std::int64_t>(number));
  }
  if (shape_.empty()) shape_ = {1};

  const std::string_view description = field_of(header, "descr", '\'', '\'');
  const std::string_view code = description.substr(std::min<std::size_t>(description.size(), 1));
  big_endian_ = description.starts_with('>');
  is_text_ = code.starts_with('U') || code.starts_with('S');
  if (is_text_) {
    type_ = code.starts_with('U') ? at::kInt : at::kByte;
    shape_.push_back(
        static_cast<std::int64_t>(std::clamp(parse_number(code.substr(1)).value_or(0), 0.0, 1e6)));
  } else if (code == "O") {
    throw InputError(
        "{}: the array holds pickled Python objects, which Jostle does not load; save it as numbers", name());
  } else if (const auto found = npy_types.find(code); found != npy_types.end()) {
    type_ = found->second;
  } else {
    throw InputError("{}: the array's type '{}' is not a plain number", name(), one_line(description, 40));
  }
  if (!is_text_ && field_of(header, "fortran_order", ' ', ',') == "True") {
    Shape axes(shape_.size());
    std::iota(axes.rbegin(), axes.rend(), 0);
    loaded_ = read(start_, {shape_.rbegin(), shape_.rend()}).permute(axes);
  }
}

void ArrayFile::read_idx_header() {
  static const std::map<char, at::ScalarType> types{{8, at::kByte}, {9, at::kChar},   {11, at::kShort},
                                                    {12, at::kInt}, {13, at::kFloat}, {14, at::kDouble}};
  const std::string magic = stream_->peek(0, 4);
  if (magic.size() < 4 || magic[0] != 0 || magic[1] != 0 || !types.contains(magic[2]) || magic[3] < 1 ||
      magic[3] > 4)
    throw InputError("{}: neither an .npy nor an IDX file", name());
  big_endian_ = true;
  type_ = at::kInt;
  const at::Tensor sizes = read(4, {magic[3]});
  shape_.assign(sizes.const_data_ptr<int>(), sizes.const_data_ptr<int>() + sizes.numel());
  if (std::ranges::min(shape_) < 0) throw InputError("{}: the array's header is damaged", name());
  type_ = types.at(magic[2]);
  start_ = 4 + 4 * std::ssize(shape_);
}

at::Tensor ArrayFile::read(std::int64_t offset, const Shape& shape) {
  const auto width = static_cast<std::int64_t>(at::elementSize(type_));
  auto bytes = static_cast<double>(width);
  for (const std::int64_t size : shape) bytes *= static_cast<double>(std::max<std::int64_t>(size, 1));
  if (bytes > max_array_bytes)
    throw InputError("{}: reading [{}] elements at once is past the limit of 1 GB", name(),
                     fmt::join(shape, ", "));
  at::Tensor array = at::empty(shape, type_);
  const std::span data(static_cast<char*>(array.data_ptr()), array.nbytes());
  stream_->read(offset, data);
  for (std::size_t i = 0; big_endian_ && width > 1 && i < data.size(); i += width)
    std::ranges::reverse(data.subspan(i, width));
  return array;
}

at::Tensor ArrayFile::rows(std::int64_t first, std::int64_t count) {
  if (loaded_.defined()) return loaded_.narrow(0, first, count).contiguous();
  Shape shape = shape_;
  auto row_bytes = static_cast<double>(at::elementSize(type_));
  for (const std::int64_t size : std::span(shape).subspan(1)) row_bytes *= static_cast<double>(size);
  shape.front() = count;
  return read(start_ + first * static_cast<std::int64_t>(std::min(row_bytes, max_array_bytes)), shape);
}

std::vector<std::string> list_arrays(const fs::path& npz) {
  std::vector<std::string> names;
  for (const std::string& member : list_zip(npz)) {
    if (member.ends_with(".npy")) names.push_back(member.substr(0, member.size() - 4));
  }
  return names;
}

ArrayFile open_array(const fs::path& npz, const std::string& name) {
  return ArrayFile(open_in_zip(npz, name + ".npy"));
}

std::string encode_npy(const at::Tensor& array) {
  const at::Tensor data = array.contiguous();
  const auto type =
      std::ranges::find(npy_types, data.scalar_type(), [](const auto& entry) { return entry.second; });
  if (type == npy_types.end()) throw InputError("NumPy has no type {}", at::toString(data.scalar_type()));
  std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({},), }}",
                                   type->first, fmt::join(data.sizes(), ", "));
  header.append(63 - (10 + header.size()) % 64, ' ').append("\n");
  std::string bytes(npy_magic);
  bytes += {1, 0, static_cast<char>(header.size() & 0xff), static_cast<char>(header.size() >> 8)};
  return bytes.append(header).append(static_cast<const char*>(data.const_data_ptr()), data.nbytes());
}

}  // namespace jostle
