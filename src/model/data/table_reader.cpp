#include "model/data/table_reader.hpp"

#include <cstring>
#include <fstream>

#include "base/errors.hpp"
#include "base/reads.hpp"
#include "base/text.hpp"

namespace jostle::model {
namespace {

constexpr std::size_t piece_bytes = 1 << 20;
constexpr std::size_t max_row_bytes = 1 << 22;
constexpr std::size_t max_sample_bytes = 1 << 23;

/// Of what is no text, only a flat list of labels is kept, so that it can be refused.
std::optional<std::string> cell_of(const std::string& key, const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_null()) return "";
  if (value.is_primitive()) return to_text(value.is_boolean() ? Json(+value.get<bool>()) : value);
  constexpr std::array label_keys{"label", "labels", "target", "targets", "class", "classes", "categories"};
  if (!value.is_array() || !contains(label_keys, lower_case(key)) ||
      !std::ranges::all_of(value, &Json::is_primitive))
    return std::nullopt;
  return value.size() == 1 ? cell_of(key, value.front()) : to_text(value);
}

}  // namespace

/// A file's `plain_text`, in pieces that end between characters.
class TextPieces final : public std::streambuf {
 public:
  explicit TextPieces(fs::path path) : path_(std::move(path)) {
    std::error_code error;
    if (!fs::is_regular_file(path_, error))
      throw InputError("{}: {}", path_.string(), error ? error.message() : "not a regular file");
    note_read(path_);
    file_.open(path_, std::ios::binary);
    if (!file_) throw InputError("{}: cannot read: {}", path_.string(), std::strerror(errno));
  }

  bool is_over() const { return file_.eof(); }

  std::string next() {
    std::string bytes = mark_;
    read(bytes, piece_bytes);
    if (std::exchange(is_first_, false)) {
      require_no_archive(path_, bytes);
      mark_ = utf16_mark_of(bytes);
    }
    const auto may_go_on = [&] {
      const auto byte = [&](std::size_t back) {
        return static_cast<unsigned char>(bytes[bytes.size() - back]);
      };
      if (mark_.empty()) return byte(1) == '\r' || byte(1) >= 0x80;
      const int unit = mark_ == "\xff\xfe" ? byte(1) << 8 | byte(2) : byte(2) << 8 | byte(1);
      return unit == '\r' || (unit >= 0xd800 && unit < 0xdc00);
    };
    while (!is_over() && bytes.size() < max_row_bytes && may_go_on()) read(bytes, mark_.empty() ? 1 : 2);
    return plain_text(bytes);
  }

 protected:
  int underflow() override {
    for (piece_.clear(); piece_.empty() && !is_over();) piece_ = next();
    setg(piece_.data(), piece_.data(), piece_.data() + piece_.size());
    return piece_.empty() ? traits_type::eof() : traits_type::to_int_type(piece_.front());
  }

 private:
  /// Later pieces have no start to tell their encoding by.
  static std::string utf16_mark_of(std::string_view start) {
    if (start.starts_with("\xfe\xff") || start.starts_with('\0')) return "\xfe\xff";
    return start.starts_with("\xff\xfe") || (start.size() > 1 && start[1] == '\0') ? "\xff\xfe" : "";
  }

  void read(std::string& bytes, std::size_t count) {
    const std::size_t size = bytes.size();
    bytes.resize(size + count);
    file_.read(bytes.data() + size, static_cast<std::streamsize>(count));
    if (file_.bad()) throw InputError("{}: cannot read: {}", path_.string(), std::strerror(errno));
    bytes.resize(size + file_.gcount());
  }

  fs::path path_;
  std::ifstream file_;
  bool is_first_ = true;
  std::string mark_;
  std::string piece_;
};

std::string start_of_text(const fs::path& path) { return TextPieces(path).next(); }

bool is_json_table(const fs::path& path, std::string_view start) {
  const std::string words = one_line(start, 10);
  return mentions(lower_case(path.extension().string()), "json") || words.starts_with("{\"") ||
         words.starts_with("{ \"");
}

TableReader::TableReader(const fs::path& path, Dialect dialect)
    : path_(path), dialect_(dialect), pieces_(std::make_unique<TextPieces>(path)) {}

TableReader::~TableReader() = default;

bool TableReader::next(Row& row) {
  if (dialect_.is_json) return next_record(row);
  for (row.clear(); row.empty();) {
    while (unread_.size() <= max_row_bytes && !pieces_->is_over()) {
      buffer_.erase(0, buffer_.size() - unread_.size());
      unread_ = buffer_ += pieces_->next();
    }
    if (unread_.empty()) return false;
    const std::size_t before = unread_.size();
    row = take_row(unread_, dialect_.separator, dialect_.has_quoting);
    ++number_;
    if (before - unread_.size() > max_row_bytes)
      throw InputError("{}: row {} is longer than {} MB", path_.string(), number_, max_row_bytes >> 20);
  }
  return true;
}

bool TableReader::next_record(Row& row) {
  int letter = pieces_->sgetc();
  for (; letter != EOF; letter = pieces_->snextc()) {
    const bool opens = letter == '[' && !is_in_list_ && number_ == 0;
    const bool closes = letter == ']' && is_in_list_;
    if (!opens && !closes && letter != ',' && std::isspace(letter) == 0) break;
    is_in_list_ = opens || (is_in_list_ && !closes);
  }
  if (letter == EOF && is_in_list_) throw InputError("{}: the JSON list is cut off", path_.string());
  if (letter == EOF) return false;
  ++number_;
  Json record;
  try {
    std::istream stream(pieces_.get());
    stream >> record;
  } catch (const Json::exception&) {
    record = nullptr;
  }
  if (record.is_string()) record = Json{{"text", record}};
  if (!record.is_object())
    throw InputError("{}: record {} is not a JSON object or string", path_.string(), number_);
  row.assign(keys_.size(), "");
  for (const auto& [key, value] : record.items()) {
    std::optional<std::string> text = cell_of(key, value);
    if (!text) continue;
    const auto column = std::ranges::find(keys_, key) - keys_.begin();
    if (column == std::ssize(keys_)) keys_.push_back(key);
    row.resize(keys_.size());
    row[column] = std::move(*text);
  }
  return true;
}

void RowSample::add(const Row& row) {
  if (seen_++ % stride_ != 0) return;
  for (const std::string& each : rows.emplace_back(row)) bytes_ += sizeof(std::string) + each.size();
  if (bytes_ <= max_sample_bytes || rows.size() < 2) return;
  // An odd stride does not keep step with labels that alternate.
  constexpr int thinning = 3;
  for (std::size_t i = thinning; i < rows.size(); i += thinning) rows[i / thinning] = std::move(rows[i]);
  rows.resize((rows.size() + thinning - 1) / thinning);
  stride_ *= thinning;
  bytes_ /= thinning;
}

}  // namespace jostle::model
