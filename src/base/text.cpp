#include "base/text.hpp"

#include <fmt/ranges.h>

#include <fmt/ranges.h>
#include <iconv.h>

#include <charconv>
#include <cmath>
#include <map>
#include <optional>

#include "base/errors.hpp"

namespace jostle {
namespace {

std::optional<std::string> convert_to_utf8(std::string bytes, const char* encoding) {
  std::string converted(bytes.size() * 3, '\0');
  char* from = bytes.data();
  char* to = converted.data();
  std::size_t unread = bytes.size();
  std::size_t room = converted.size();
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return std::nullopt;
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread > 0) return std::nullopt;
  converted.resize(converted.size() - room);
  return converted;
}

/// The bytes of the UTF-8 character that `text` starts with, or 0 if it starts with none.
std::size_t character_size(std::string_view text) {
  const auto byte = [&](std::size_t i) { return i < text.size() ? static_cast<unsigned char>(text[i]) : 0; };
  const int lead = byte(0);
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  // The second byte rules out overlong forms, surrogates and what lies past U+10FFFF.
  const int lowest = lead == 0xe0 ? 0xa0 : (lead == 0xf0 ? 0x90 : 0x80);
  const int highest = lead == 0xed ? 0x9f : (lead == 0xf4 ? 0x8f : 0xbf);
  if (byte(1) < lowest || byte(1) > highest) return 0;
  const std::size_t size = lead < 0xe0 ? 2 : (lead < 0xf0 ? 3 : 4);
  for (std::size_t i = 2; i < size; ++i) {
    if ((byte(i) & 0xc0) != 0x80) return 0;
  }
  return size;
}

/// Terminals also obey the controls from U+0080 to U+009F.
bool is_control(std::string_view character) {
  const auto first = static_cast<unsigned char>(character[0]);
  return first < ' ' || first == 0x7f ||
         (character.size() == 2 && first == 0xc2 && static_cast<unsigned char>(character[1]) < 0xa0);
}

}  // namespace

std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::string one_line(std::string_view text, std::size_t limit) {
  std::string line;
  while (!text.empty()) {
    if (line.size() >= limit) return line + "...";
    const std::size_t size = character_size(text);
    const std::string_view character = size == 0 ? "\xef\xbf\xbd" : text.substr(0, size);
    if (character != " " && !is_control(character)) {
      line += character;
    } else if (!line.empty() && line.back() != ' ') {
      line += ' ';
    }
    text.remove_prefix(std::max<std::size_t>(size, 1));
  }
  if (line.ends_with(' ')) line.pop_back();
  return line;
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::size_t size = character_size(text);
    const std::string_view character = text.substr(0, std::max<std::size_t>(size, 1));
    if (size > 0 && (!is_control(character) || character == "\n" || character == "\t")) {
      shown += character;
    } else {
      for (const unsigned char byte : character) shown += fmt::format("\\x{:02x}", byte);
    }
    text.remove_prefix(character.size());
  }
  return shown;
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; !from.empty() && (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> pieces;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(separators), text.size());
    if (end > 0) pieces.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

std::string counted(std::int64_t count, std::string_view noun) {
  const bool hisses = noun.ends_with("s") || noun.ends_with("ch");
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : (hisses ? "es" : "s"));
}

std::string join_with_and(std::vector<std::string> words) {
  if (words.size() < 2) return words.empty() ? "" : words.front();
  const std::string last = std::move(words.back());
  words.pop_back();
  return fmt::format("{} and {}", fmt::join(words, ", "), last);
}

std::optional<double> parse_number(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool good = error == std::errc() && end == text.data() + text.size() && std::isfinite(number);
  return good ? std::optional(number) : std::nullopt;
}

std::optional<bool> parse_flag(std::string_view text) {
  if (contains(std::array{"true", "1", "on", "yes"}, lower_case(text))) return true;
  if (contains(std::array{"false", "0", "off", "no"}, lower_case(text))) return false;
  return std::nullopt;
}

double parse_duration(std::string_view text) {
  static const std::map<std::string, double> units{{"", 1},   {"s", 1},    {"sec", 1},  {"ms", 0.001},
                                                   {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}};
  const std::string compact = fmt::format("{}", fmt::join(split(lower_case(text), " "), ""));
  const char* const end = compact.data() + compact.size();
  double seconds = 0;
  for (const char* next = compact.data(); next != end;) {
    double amount = 0;
    const auto [unit_start, error] = std::from_chars(next, end, amount);
    next = std::find_if(unit_start, end, [](unsigned char letter) { return std::isalpha(letter) == 0; });
    const auto unit = units.find(std::string(unit_start, next));
    if (error != std::errc() || unit == units.end() || amount < 0) {
      seconds = 0;
      break;
    }
    seconds += amount * unit->second;
  }
  if (!std::isfinite(seconds) || seconds <= 0) {
    throw InputError("'{}' is not a duration; write one like 30s, 10m or 1h30m", text);
  }
  return seconds;
}

std::string decode_text(std::string_view bytes) {
  const char* encoding = "UTF-8";
  if (bytes.starts_with("\xff\xfe") || (bytes.size() > 1 && bytes[1] == '\0')) encoding = "UTF-16LE";
  if (bytes.starts_with("\xfe\xff") || bytes.starts_with('\0')) encoding = "UTF-16BE";
  std::optional<std::string> text = convert_to_utf8(std::string(bytes), encoding);
  // Windows-1252 leaves five bytes without a meaning.
  for (const char* fallback : {"CP1252", "ISO-8859-1"}) {
    if (!text) text = convert_to_utf8(std::string(bytes), fallback);
  }
  const std::string decoded = text.value_or(std::string(bytes));
  return decoded.starts_with("\xef\xbb\xbf") ? decoded.substr(3) : decoded;
}

}  // namespace jostle
