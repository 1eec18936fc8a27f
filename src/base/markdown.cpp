#include "base/markdown.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace jostle {

std::string escape_markdown(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    // An underscore inside a word starts no emphasis.
    const bool is_in_word = !escaped.empty() && std::isalnum(static_cast<unsigned char>(escaped.back())) != 0;
    if (mentions("\\`*<>[]|&@#~$", {&letter, 1}) || (letter == '_' && !is_in_word)) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

std::string fenced(std::string_view text, std::string_view language) {
  std::string fence = "```";
  while (mentions(text, fence)) fence += '`';
  return fmt::format("{0}{1}\n{2}{3}{0}\n", fence, language, printable(text),
                     text.ends_with('\n') ? "" : "\n");
}

}  // namespace jostle
