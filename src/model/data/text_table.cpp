#include "model/data/text_table.hpp"

#include <utf8proc.h>

#include <regex>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace jostle::model {
namespace {

constexpr std::uintmax_t max_text_bytes = 1 << 28;

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  std::string replaced;
  std::size_t start = 0;
  for (std::size_t found = 0; (found = text.find(from, start)) != std::string::npos;
       start = found + from.size())
    replaced.append(text, start, found - start).append(to);
  if (start > 0) text = replaced.append(text, start);
}

/// Takes one cell off the front of `text`, up to the separator or line end.
std::string take_cell(std::string_view& text, char separator, bool has_quoting) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  std::string cell;
  if (has_quoting && text.starts_with('"')) {
    std::size_t close = text.find('"', 1);
    while (close != std::string::npos && text.substr(close).starts_with("\"\""))
      close = text.find('"', close + 2);
    // A cell that goes on after the quotes merely begins with a quotation.
    const auto ends_cell = [&] {
      const std::size_t next = text.find_first_not_of(separator == ' ' ? "" : " ", close + 1);
      return next == std::string::npos || text[next] == separator || text[next] == '\n';
    };
    if (close != std::string::npos && ends_cell()) {
      replace_all(cell = text.substr(1, close - 1), "\"\"", "\"");
      text.remove_prefix(close + 1);
    }
  }
  const std::size_t end =
      std::ranges::find_if(text, [&](char letter) { return letter == separator || letter == '\n'; }) -
      text.begin();
  cell += text.substr(0, end);
  text.remove_prefix(end);
  cell.erase(cell.find_last_not_of(" \t") + 1);
  return cell.erase(0, cell.find_first_not_of(" \t"));
}

}  // namespace

void require_no_archive(const fs::path& path, std::string_view start) {
  if (start.starts_with("PK\x03\x04"))
    throw InputError("{}: a spreadsheet or an archive; save it as CSV", path.string());
}

std::string plain_text(std::string_view bytes) {
  std::string text = decode_text(bytes);
  replace_all(text, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  replace_all(text, "\u00a0", " ");
  replace_all(text, "\ufeff", "");
  std::erase(text, '\x1a');
  return text;
}

std::string read_text(const fs::path& path) {
  const std::string bytes = read_file(path, max_text_bytes);
  require_no_archive(path, bytes);
  return plain_text(bytes);
}

Row take_row(std::string_view& text, char separator, bool has_quoting) {
  Row row;
  for (bool is_whole = false; !is_whole;) {
    row.push_back(take_cell(text, separator, has_quoting));
    is_whole = text.size() <= 1 || text.starts_with('\n');
    text.remove_prefix(std::min<std::size_t>(text.size(), 1));
  }
  while (!row.empty() && row.back().empty()) row.pop_back();
  return row;
}

std::vector<Row> parse_table(std::string_view text, char separator) {
  std::vector<Row> rows;
  while (!text.empty()) {
    if (Row row = take_row(text, separator, /*has_quoting=*/true); !row.empty())
      rows.push_back(std::move(row));
  }
  return rows;
}

char separator_of(std::string_view text) {
  return std::ranges::max(std::string_view("\t;,|"), {}, [&](char separator) {
    return std::ranges::count_if(parse_table(text, separator), [](const Row& row) { return row.size() > 1; });
  });
}

std::string folded(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char letter) { return letter < 0x80; })) return lower_case(text);
  std::uint8_t* mapped = nullptr;
  const auto size =
      utf8proc_map(reinterpret_cast<const std::uint8_t*>(text.data()), std::ssize(text), &mapped,
                   static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD));
  const std::unique_ptr<void, void (*)(void*)> owner(mapped, std::free);
  return size < 0 ? lower_case(text) : std::string(mapped, mapped + size);
}

std::string comparable(std::string_view text) {
  std::string plain = lower_case(text);
  for (char& letter : plain) letter = mentions("_-,.'\"()", {&letter, 1}) ? ' ' : letter;
  return one_line(plain);
}

std::vector<std::string> words_of(std::string_view name) {
  static const std::regex humps("([a-z])([A-Z])");
  static const std::regex glued(
      R"(\b([xy])(?=train|test|val)|\b(train|test|val)(?=([xy]|labels?|images?|data|set)\b))");
  const std::string spaced = comparable(std::regex_replace(std::string(name.substr(0, 300)), humps, "$1 $2"));
  return split(std::regex_replace(spaced, glued, "$1$2 "), " ");
}

}  // namespace jostle::model
