#pragma once

#include <string>
#include <string_view>

namespace jostle {

/// Text that stays text in Markdown, also in a table's cell.
std::string escape_markdown(std::string_view text);

/// A code block that nothing in `text` can close.
std::string fenced(std::string_view text, std::string_view language = "text");

}  // namespace jostle
