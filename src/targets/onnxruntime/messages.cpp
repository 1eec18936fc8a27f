#include "targets/onnxruntime/messages.hpp"

#include <regex>

#include "base/text.hpp"

namespace jostle {
namespace {

/// The length of the C++ signature at the start of `text`, or 0 if there is none.
std::size_t signature_length(std::string_view text) {
  int depth = 0;
  bool has_parameters = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '(' || text[i] == '[') ++depth;
    if (text[i] == ')' || text[i] == ']') --depth;
    if (text[i] == '(' && !has_parameters && !mentions(text.substr(0, i), "::")) return 0;
    has_parameters |= text[i] == '(';
    const std::string_view rest = text.substr(i);
    const bool goes_on = rest.starts_with(" const") || rest.starts_with(" [with") || rest.starts_with(" [T");
    if (has_parameters && depth == 0 && text[i] == ' ' && !goes_on) return i + 1;
  }
  return 0;
}

/// Finds the first `PATH/FILE:LINE `. Only words that end in a digit are searched, since the pattern is slow
/// to fail.
bool find_location(const std::string& text, std::smatch& match) {
  static const std::regex location(R"((?:\S*/)?(\w+\.(?:cc|h|cpp|hpp):\d+) )");
  for (auto word = text.begin(), space = word; (space = std::find(word, text.end(), ' ')) != text.end();
       word = space + 1) {
    if (space != word && space[-1] >= '0' && space[-1] <= '9' &&
        std::regex_search(word, space + 1, match, location))
      return true;
  }
  return false;
}

}  // namespace

std::string plain_message(std::string_view message) {
  static const std::regex running(
      R"(Non-zero status code returned while running (\w+) node\. Name:'[^']*' Status Message: ?)");
  static const std::regex wrapping(
      R"(Exception during (initialization|loading): |Node \([^)]*\) Op \(\w+\) \[\w+\] Graph attribute inferencing failed: )");
  std::string rest = one_line(message, 3000);
  if (mentions(rest, "Non-zero status")) rest = std::regex_replace(rest, running, "$1: ");
  if (mentions(rest, "Exception during") || mentions(rest, "inferencing"))
    rest = std::regex_replace(rest, wrapping, "");
  // A node fails for the same reason wherever it is nested.
  static const std::regex nesting(R"(^((If|Loop|Scan): )+(?=\w+: ))");
  rest = std::regex_replace(rest, nesting, "", std::regex_constants::match_continuous);
  std::string plain;
  for (std::smatch match; find_location(rest, match);) {
    plain += std::string(rest.cbegin(), match[0].first) + match.str(1) + " ";
    rest.erase(rest.cbegin(), match[0].second);
    rest.erase(0, signature_length(rest));
  }
  return one_line(plain + rest);
}

}  // namespace jostle
