// A table as spreadsheets, programs and people save it: delimited text, JSON or Parquet, of any size.
// Failures are InputErrors that name the file.
#pragma once

#include <functional>

#include "model/data/rows.hpp"

namespace jostle::model {

using RowTest = std::function<bool(const Row&)>;

/// The header is among the first few rows, below any title.
inline constexpr std::size_t most_title_rows = 5;

/// Whether the extension is one that only tables have, in any letter case.
bool names_table(const fs::path& path);

/// By the name, or by how the file starts.
Dialect::Format format_of(const fs::path& path);

class Table {
 public:
  /// The ways to read a file: one for JSON or Parquet, or else one for each of the `separators` that it has.
  /// A comma counts in any case.
  static std::vector<Table> readings(const fs::path& path, std::string_view separators);
  /// The reading that splits the most rows. Of several that split as many, the one that is least like prose.
  static Table likeliest(const fs::path& path);
  Table(fs::path file, Dialect given);

  bool is_delimited() const { return dialect.format == Dialect::Format::delimited; }
  std::size_t split_rows() const;

  /// Takes the first `count` rows of `start` for a title, the header and units, and the header from among
  /// those that `may_head`. Throws if two may be it, and would leave the labels in different columns although
  /// none is `wanted`. Only a delimited file has such rows.
  void take_head(
      std::size_t count, const RowTest& may_head = [](const Row&) { return false; },
      const std::string& wanted = "");
  /// The same for a header that is known by its words.
  void take_header(const RowTest& is_header);
  /// Goes through all the data, and fills `sample` from the rows that it should `keep`. Returns their number.
  std::int64_t take_sample(const RowTest& keep = [](const Row&) { return true; });

  /// From the first row of data.
  std::unique_ptr<RowReader> read() const;

  fs::path path;
  Dialect dialect;
  /// Empty if there is none.
  Row header;
  /// The rows of about the first megabyte of data.
  std::vector<Row> start;
  /// A few megabytes of rows, spread evenly over the data.
  std::vector<Row> sample;

 private:
  std::size_t head_rows_ = 0;
};

}  // namespace jostle::model
