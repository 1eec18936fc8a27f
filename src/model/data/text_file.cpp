#include "model/data/text_file.hpp"

#include <cstring>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace jostle::model {
namespace {

constexpr std::uintmax_t max_text_bytes = 1 << 28;
constexpr std::size_t piece_bytes = 1 << 20;

void require_no_archive(const fs::path& path, std::string_view start) {
  if (start.starts_with("PK\x03\x04"))
    throw InputError("{}: a spreadsheet or an archive; save it as CSV", path.string());
}

std::string plain_text(std::string text) {
  text = replaced(replaced(replaced(text, "\r\n", "\n"), "\u00a0", " "), "\ufeff", "");
  std::ranges::replace(text, '\r', '\n');
  std::erase(text, '\x1a');
  return text;
}

}  // namespace

std::string read_text(const fs::path& path) {
  const std::string bytes = read_file(path, max_text_bytes);
  require_no_archive(path, bytes);
  return plain_text(decode_text(bytes));
}

std::string TextPieces::next() {
  std::string bytes;
  read(bytes, piece_bytes);
  if (encoding_.empty()) {
    require_no_archive(path_, bytes);
    encoding_ = encoding_of(bytes);
  }
  const bool is_wide = encoding_.starts_with("UTF-16");
  const auto may_go_on = [&] {
    const auto byte = [&](std::size_t back) {
      return static_cast<unsigned char>(bytes[bytes.size() - back]);
    };
    if (!is_wide) return byte(1) == '\r' || byte(1) >= 0x80;
    const int unit = encoding_ == "UTF-16LE" ? byte(1) << 8 | byte(2) : byte(2) << 8 | byte(1);
    return unit == '\r' || (unit >= 0xd800 && unit < 0xdc00);
  };
  while (!is_over() && bytes.size() < 4 * piece_bytes && may_go_on()) read(bytes, is_wide ? 2 : 1);
  return plain_text(decode_text(bytes, is_wide ? encoding_.c_str() : encoding_of(bytes)));
}

int TextPieces::underflow() {
  for (piece_.clear(); piece_.empty() && !is_over();) piece_ = next();
  setg(piece_.data(), piece_.data(), piece_.data() + piece_.size());
  return piece_.empty() ? traits_type::eof() : traits_type::to_int_type(piece_.front());
}

void TextPieces::read(std::string& bytes, std::size_t count) {
  const std::size_t size = bytes.size();
  bytes.resize(size + count);
  file_.read(bytes.data() + size, static_cast<std::streamsize>(count));
  if (file_.bad()) throw InputError("{}: cannot read: {}", path_.string(), std::strerror(errno));
  bytes.resize(size + file_.gcount());
}

}  // namespace jostle::model
