// Tables of any size, read a row at a time. Failures are InputErrors that name the file.
#pragma once

#include <memory>

#include "model/data/text_table.hpp"

namespace jostle::model {

struct Dialect {
  char separator = ',';
  bool has_quoting = true;
  /// JSON Lines or a JSON list, of objects or of strings.
  bool is_json = false;
};

/// About the first megabyte of `read_text`.
std::string start_of_text(const fs::path& path);

/// By the file's name, or by the `start` of its text.
bool is_json_table(const fs::path& path, std::string_view start);

class TextPieces;

/// Gives the rows that `parse_table` would.
class TableReader {
 public:
  TableReader(const fs::path& path, Dialect dialect);
  TableReader(const TableReader&) = delete;
  TableReader& operator=(const TableReader&) = delete;
  ~TableReader();

  /// False at the end.
  bool next(Row& row);
  /// Of the last row, as a spreadsheet counts them.
  std::int64_t number() const { return number_; }
  /// For JSON, the heading of each column so far.
  const Row& keys() const { return keys_; }

 private:
  bool next_record(Row& row);

  fs::path path_;
  Dialect dialect_;
  std::unique_ptr<TextPieces> pieces_;
  std::string buffer_;
  std::string_view unread_;
  bool is_in_list_ = false;
  std::int64_t number_ = 0;
  Row keys_;
};

/// Keeps a few megabytes of the rows that it is given, spread evenly over them.
class RowSample {
 public:
  void add(const Row& row);
  bool is_whole() const { return stride_ == 1; }

  std::vector<Row> rows;

 private:
  std::int64_t seen_ = 0;
  std::int64_t stride_ = 1;
  std::size_t bytes_ = 0;
};

}  // namespace jostle::model
