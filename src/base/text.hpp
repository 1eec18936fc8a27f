#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace jostle {

using Json = nlohmann::json;
using Names = std::vector<std::string>;

/// JSON text. Bytes that are not UTF-8, as in some targets' messages, become U+FFFD.
std::string to_text(const Json& json, int indent = -1);

std::string lower_case(std::string_view text);

/// The text with each run of white space and control characters as one space, cut to `limit` bytes.
std::string one_line(std::string_view text, std::size_t limit = 600);

/// The last line that is not empty, as `one_line`.
std::string last_line(std::string_view text);

/// The text as it is safe to show on a terminal: control characters but line feeds and tabs are spelt out,
/// as in `\x1b`, and so are bytes that are not UTF-8.
std::string printable(std::string_view text);

std::string replaced(std::string_view text, std::string_view from, std::string_view to);

/// The non-empty pieces between any of the `separators`.
std::vector<std::string> split(std::string_view text, std::string_view separators);

/// "1 node", "2 nodes".
std::string counted(std::int64_t count, std::string_view noun);

/// "a", "a and b", "a, b and c".
std::string join_with_and(std::vector<std::string> words);

/// The number that all of `text` spells, if it does.
std::optional<double> parse_number(std::string_view text);

/// true, yes, on or 1, or their opposites, in any letter case.
std::optional<bool> parse_flag(std::string_view text);
inline bool is_number_or_flag(const std::string& text) { return parse_number(text) || parse_flag(text); }

/// Seconds in "90", "90s", "10m", "1h30m" or "2d". Throws InputError.
double parse_duration(std::string_view text);

/// Of text as editors save it: "UTF-8", "UTF-16LE", "UTF-16BE" or "windows-1252", with or without a
/// byte-order mark.
const char* encoding_of(std::string_view bytes);
/// UTF-8 without a byte-order mark.
std::string decode_text(std::string_view bytes, const char* encoding);
inline std::string decode_text(std::string_view bytes) { return decode_text(bytes, encoding_of(bytes)); }

template <class Range, class Item>
bool contains(const Range& range, const Item& item) {
  return std::ranges::find(range, item) != std::ranges::end(range);
}

inline bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

}  // namespace jostle
