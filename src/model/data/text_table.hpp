// Text files of rows and columns, as spreadsheets and people save them.
#pragma once

#include <vector>

#include "base/files.hpp"

namespace jostle::model {

using Row = std::vector<std::string>;

/// The separators to try, the likeliest first. A space stands for any run of spaces.
inline constexpr std::string_view table_separators = ",;\t| ";

/// Throws InputError if the file's `start` is that of a ZIP archive, as a spreadsheet is.
void require_no_archive(const fs::path& path, std::string_view start);

/// In UTF-8 with plain line ends.
std::string plain_text(std::string_view bytes);

/// The whole file as `plain_text`. Throws InputError.
std::string read_text(const fs::path& path);

/// Takes one row off the front. Cells are unquoted and trimmed, and empty ones at its end are dropped.
Row take_row(std::string_view& text, char separator, bool has_quoting);

/// The rows that are not empty.
std::vector<Row> parse_table(std::string_view text, char separator);

/// The one that splits the most rows. Of several that split as many, the one that is least like prose.
char separator_of(std::string_view text);

/// Empty past the row's end.
inline std::string cell(const Row& row, std::size_t column) { return column < row.size() ? row[column] : ""; }

/// The text in lower case in any script, with each accented letter in one form. macOS stores names in
/// another.
std::string folded(std::string_view text);

/// The text in lower case, with each run of punctuation and spaces as one space, so that "Great_White-shark"
/// equals "great white shark".
std::string comparable(std::string_view text);

/// The words of a name such as "x_test", "trainLabels" or "ytrain", in lower case.
std::vector<std::string> words_of(std::string_view name);

}  // namespace jostle::model
