#include "model/data/rows.hpp"

#include "base/errors.hpp"
#include "base/layout.hpp"
#include "model/data/text_file.hpp"
#include "process/child.hpp"

namespace jostle::model {
namespace {

std::string trimmed(std::string text) {
  text.erase(text.find_last_not_of(" \t") + 1);
  text.erase(0, text.find_first_not_of(" \t"));
  return text;
}

/// DuckDB's reader drops letters from, or refuses, a text that begins with a quotation, and numbers no rows.
class DelimitedRows final : public RowReader {
 public:
  DelimitedRows(const fs::path& path, Dialect dialect) : path_(path), dialect_(dialect), pieces_(path) {}

  bool next(Row& row) override {
    constexpr std::size_t max_row_bytes = 1 << 22;
    // A fence is of a table that was copied out of Markdown.
    for (row.clear(); row.empty() || (row.size() == 1 && row.front().starts_with("```"));) {
      while (unread_.size() <= max_row_bytes && !pieces_.is_over()) {
        buffer_.erase(0, buffer_.size() - unread_.size());
        unread_ = buffer_ += pieces_.next();
      }
      if (unread_.empty()) return false;
      const std::size_t before = unread_.size();
      row = take_row();
      ++number;
      if (before - unread_.size() > max_row_bytes)
        throw InputError("{}: row {} is longer than {} MB", path_.string(), number, max_row_bytes >> 20);
    }
    return true;
  }

 private:
  Row take_row() {
    Row row;
    for (bool is_whole = false; !is_whole;) {
      row.push_back(take_cell(unread_));
      is_whole = unread_.size() <= 1 || unread_.starts_with('\n');
      unread_.remove_prefix(std::min<std::size_t>(unread_.size(), 1));
    }
    while (!row.empty() && row.back().empty()) row.pop_back();
    return row;
  }

  /// Up to the separator or line end.
  std::string take_cell(std::string_view& text) const {
    const auto is_end = [&](char letter) { return letter == dialect_.separator || letter == '\n'; };
    while (text.starts_with(' ')) text.remove_prefix(1);
    std::string taken;
    if (dialect_.has_quoting && text.starts_with('"')) {
      std::size_t close = text.find('"', 1);
      while (close != std::string::npos && text.substr(close).starts_with("\"\""))
        close = text.find('"', close + 2);
      // A cell that goes on after the quotes merely begins with a quotation.
      const std::size_t after = text.find_first_not_of(dialect_.separator == ' ' ? "" : " ", close + 1);
      if (close != std::string::npos && (after == std::string::npos || is_end(text[after]))) {
        taken = replaced(text.substr(1, close - 1), "\"\"", "\"");
        text.remove_prefix(close + 1);
      }
    }
    const std::size_t end = std::ranges::find_if(text, is_end) - text.begin();
    taken += text.substr(0, end);
    text.remove_prefix(end);
    return trimmed(std::move(taken));
  }

  fs::path path_;
  Dialect dialect_;
  TextPieces pieces_;
  std::string buffer_;
  std::string_view unread_;
};

/// Rows whose cells come with their headings.
class Records : public RowReader {
 protected:
  void put(Row& row, const std::string& key, const Json& value) {
    std::optional<std::string> text = cell_of(key, value);
    if (!text) return;
    const auto column = std::ranges::find(keys, key) - keys.begin();
    if (column == std::ssize(keys)) keys.push_back(key);
    row.resize(keys.size());
    row[column] = std::move(*text);
  }

 private:
  /// Of what is no text, only a flat list of labels is kept, so that it can be refused.
  static std::optional<std::string> cell_of(const std::string& key, const Json& value) {
    if (value.is_string()) return trimmed(value.get<std::string>());
    if (value.is_null()) return "";
    if (value.is_primitive()) return to_text(value.is_boolean() ? Json(+value.get<bool>()) : value);
    constexpr std::array label_keys{"label", "labels", "target", "targets", "class", "classes", "categories"};
    if (!value.is_array() || !contains(label_keys, lower_case(key)) ||
        !std::ranges::all_of(value, &Json::is_primitive))
      return std::nullopt;
    return value.size() == 1 ? cell_of(key, value.front()) : to_text(value);
  }
};

class JsonRecords final : public Records {
 public:
  explicit JsonRecords(const fs::path& path) : path_(path), pieces_(path) {}

  bool next(Row& row) override {
    int letter = pieces_.sgetc();
    for (; letter != EOF; letter = pieces_.snextc()) {
      const bool opens = letter == '[' && !is_in_list_ && number == 0;
      const bool closes = letter == ']' && is_in_list_;
      if (!opens && !closes && letter != ',' && std::isspace(letter) == 0) break;
      is_in_list_ = opens || (is_in_list_ && !closes);
    }
    if (letter == EOF && is_in_list_) throw InputError("{}: the JSON list is cut off", path_.string());
    if (letter == EOF) return false;
    ++number;
    Json record;
    try {
      std::istream stream(&pieces_);
      stream >> record;
    } catch (const Json::exception&) {
      record = nullptr;
    }
    if (record.is_string()) record = Json{{"text", record}};
    if (!record.is_object())
      throw InputError("{}: record {} is not a JSON object or string", path_.string(), number);
    row.assign(keys.size(), "");
    for (const auto& [key, value] : record.items()) put(row, key, value);
    return true;
  }

 private:
  fs::path path_;
  TextPieces pieces_;
  bool is_in_list_ = false;
};

class ParquetRecords final : public Records {
 public:
  explicit ParquetRecords(const fs::path& path)
      : path_(path), worker_(python_command(bundled_python(), "workers.parquet")) {
    await_start(worker_);
  }

  bool next(Row& row) override {
    if (taken_ == batch_.size()) fetch();
    if (batch_.empty()) return false;
    ++number;
    row.assign(keys.size(), "");
    const Json& values = batch_[taken_++];
    for (std::size_t column = 0; column < names_.size(); ++column) put(row, names_[column], values[column]);
    return true;
  }

 private:
  void fetch() {
    worker_.send({Json::object(), {path_}});
    Reply reply = worker_.receive({.seconds = 600, .memory_mb = 8192});
    if (const auto* death = std::get_if<Death>(&reply))
      throw InputError("{}: cannot be read as Parquet: {}", path_.string(),
                       last_line(death->summary + "\n" + death->output));
    Json& answer = std::get<Message>(reply).header;
    names_ = answer.at("names");
    batch_ = std::move(answer.at("rows"));
    taken_ = 0;
  }

  fs::path path_;
  Child worker_;
  Row names_;
  Json batch_;
  std::size_t taken_ = 0;
};

}  // namespace

std::unique_ptr<RowReader> open_rows(const fs::path& path, Dialect dialect) {
  if (dialect.format == Dialect::Format::json) return std::make_unique<JsonRecords>(path);
  if (dialect.format == Dialect::Format::parquet) return std::make_unique<ParquetRecords>(path);
  return std::make_unique<DelimitedRows>(path, dialect);
}

}  // namespace jostle::model
