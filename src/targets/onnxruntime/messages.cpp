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

}  // namespace

std::string plain_message(std::string_view message) {
  static const std::regex running(
      R"(Non-zero status code returned while running (\w+) node\. Name:'[^']*' Status Message: ?)");
  static const std::regex wrapping(
      R"(Exception during (initialization|loading): |Node \([^)]*\) Op \(\w+\) \[\w+\] Graph attribute inferencing failed: )");
  static const std::regex location(R"((?:\S*/)?(\w+\.(?:cc|h|cpp|hpp):\d+) )");
  std::string rest = one_line(message, 3000);
  rest = std::regex_replace(std::regex_replace(rest, running, "$1: "), wrapping, "");
  // A node fails for the same reason wherever it is nested.
  static const std::regex nesting(R"(^((If|Loop|Scan): )+(?=\w+: ))");
  rest = std::regex_replace(rest, nesting, "");
  std::string plain;
  for (std::smatch match; std::regex_search(rest, match, location);) {
    plain += match.prefix().str() + match.str(1) + " ";
    rest = match.suffix();
    rest.erase(0, signature_length(rest));
  }
  return one_line(plain + rest);
}

}  // namespace jostle
