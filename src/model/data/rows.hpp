// The rows of a file of any size, one at a time. Failures are InputErrors that name the file.
#pragma once

#include <memory>
#include <vector>

#include "base/files.hpp"

namespace jostle::model {

using Row = std::vector<std::string>;

/// Empty past the row's end.
inline std::string cell(const Row& row, std::size_t column) { return column < row.size() ? row[column] : ""; }

struct Dialect {
  /// JSON is JSON Lines or a list, of objects or of strings.
  enum class Format : std::uint8_t { delimited, json, parquet };

  /// A space stands for any run of spaces.
  char separator = ',';
  bool has_quoting = true;
  Format format = Format::delimited;
};

class RowReader {
 public:
  virtual ~RowReader() = default;

  /// False at the end. Cells are trimmed. Empty lines, and the empty cells at a line's end, are left out.
  virtual bool next(Row& row) = 0;

  /// Of the last row, as a spreadsheet counts them.
  std::int64_t number = 0;
  /// For JSON and Parquet, the heading of each column so far.
  Row keys;
};

std::unique_ptr<RowReader> open_rows(const fs::path& path, Dialect dialect);

}  // namespace jostle::model
