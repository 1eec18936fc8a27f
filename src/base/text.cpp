#include "base/text.hpp"

#include <fmt/ranges.h>
#include <unicode/uchar.h>
#include <unicode/unistr.h>
#include <unicode/ustring.h>

#include <charconv>
#include <cmath>
#include <map>
#include <optional>

#include "base/errors.hpp"

namespace jostle {
namespace {

struct Character {
  std::string_view bytes;
  /// Negative if the bytes are no UTF-8.
  UChar32 code = 0;

  bool is_control() const { return u_charType(code) == U_CONTROL_CHAR; }
};

Character take_character(std::string_view& text) {
  Character taken;
  std::size_t size = 0;
  // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): inside ICU's macro
  U8_NEXT(text, size, text.size(), taken.code);
  taken.bytes = text.substr(0, size);
  text.remove_prefix(size);
  return taken;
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
    const Character character = take_character(text);
    if (character.code != ' ' && !character.is_control()) {
      line += character.code < 0 ? "\ufffd" : character.bytes;
    } else if (!line.empty() && line.back() != ' ') {
      line += ' ';
    }
  }
  if (line.ends_with(' ')) line.pop_back();
  return line;
}

std::string last_line(std::string_view text) {
  const std::vector<std::string> lines = split(text, "\n");
  return lines.empty() ? "" : one_line(lines.back());
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const Character character = take_character(text);
    if (character.code >= 0 &&
        (!character.is_control() || character.code == '\n' || character.code == '\t')) {
      shown += character.bytes;
    } else {
      for (const unsigned char byte : character.bytes) shown += fmt::format("\\x{:02x}", byte);
    }
  }
  return shown;
}

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t at = 0; !from.empty() && (at = text.find(from)) != std::string::npos;) {
    result.append(text, 0, at).append(to);
    text.remove_prefix(at + from.size());
  }
  result += text;
  return result;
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

// ICU's own detector goes by the frequencies of letters, and takes some valid UTF-8 for Latin-1.
const char* encoding_of(std::string_view bytes) {
  if (bytes.starts_with("\xfe\xff") || bytes.starts_with('\0')) return "UTF-16BE";
  if (bytes.starts_with("\xff\xfe") || (bytes.size() > 1 && bytes[1] == '\0')) return "UTF-16LE";
  UErrorCode error = U_ZERO_ERROR;
  u_strFromUTF8(nullptr, 0, nullptr, bytes.data(), static_cast<int>(bytes.size()), &error);
  return error == U_INVALID_CHAR_FOUND ? "windows-1252" : "UTF-8";
}

std::string decode_text(std::string_view bytes, const char* encoding) {
  std::string text;
  icu::UnicodeString(bytes.data(), static_cast<int>(bytes.size()), encoding).toUTF8String(text);
  return text.starts_with("\ufeff") ? text.substr(3) : text;
}

}  // namespace jostle
