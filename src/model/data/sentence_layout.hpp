// Where the texts and the labels are in a file of many. The separator, a title, the header and the columns
// are worked out, from a few megabytes of a large file.
#pragma once

#include "model/data/label_columns.hpp"

namespace jostle::model {

struct SentenceLayout {
  /// For a table, or a text on each line. Throws InputError.
  SentenceLayout(const fs::path& path, const DataOptions& options);

  Table table;
  std::size_t width = 0;
  std::size_t text = 0;
  Columns labels;
  /// The other side, if the text may be one side of a pair.
  std::size_t second = nowhere;
  SecondText second_text;
};

/// Whether it is nothing but white space.
bool is_blank(std::string_view text);

}  // namespace jostle::model
