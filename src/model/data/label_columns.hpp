// Which row of a table is its header, and which column holds the labels.
#pragma once

#include "model/data/dataset.hpp"
#include "model/data/text_table.hpp"

namespace jostle::model {

inline constexpr std::size_t nowhere = -1;

/// A comma may stand for the point.
bool is_numeric(std::string text);
/// Whether the heading says that its column is the labels, as `class` and `true_label_id` do.
bool names_labels(const std::string& heading);
/// Whether it only may be, as with `airline_sentiment` and `label_quality`.
bool mentions_labels(const std::string& heading);
/// Whether the column is about the experiment or the file, however much its values look like classes.
bool is_bookkeeping(const Row& header, std::span<const Row> rows, std::size_t column);

/// The header among rows that may also be titles or units, or an empty row. Throws InputError if another row
/// may be the header too, and would leave the labels elsewhere.
Row header_among(const fs::path& path, std::span<const Row> rows, const std::string& wanted);

/// Its heading in quotes, or else its number.
std::string column_name(const Row& header, std::size_t column);

/// The column with the `wanted` heading, or number from 1. Throws InputError.
std::size_t column_named(const fs::path& path, const Row& header, std::span<const Row> rows,
                         const std::string& wanted);

struct Columns {
  /// The label of the row that has this `number` in the table at `source`. Throws InputError if it has
  /// several.
  std::string label_of(const Row& row, const std::string& source, std::int64_t number) const;
  /// Adds that label, and its name.
  void add_to(Labels& labels, const Row& row, std::int64_t number) const;
  /// Where the labels are, in words.
  std::string describe(const Row& header) const;

  std::size_t label = nowhere;
  /// Of the names, where the labels are numbers.
  std::size_t name = nowhere;
  /// Where each class has a column of 0 and 1, as in Roboflow's tables: those columns, and their classes.
  std::map<std::size_t, std::string> classes;
  /// Whether no heading follows the labels', so that any further cells go on with the label.
  bool is_last = false;
  /// Whether "3,0" is the number 3, and not two labels.
  bool has_decimal_commas = false;
};

/// The value of `--label-column` for a table whose columns are all something else.
inline constexpr std::string_view no_label_column = "none";

/// The `wanted` one, or else the only one of the `possible` that can be, which may be none. Throws
/// InputError.
Columns find_columns(const fs::path& path, char separator, const Row& header, std::span<const Row> rows,
                     std::vector<std::size_t> possible, const std::string& wanted);

/// All but `other`.
std::vector<std::size_t> columns_of(const Row& header, std::span<const Row> rows, std::size_t other);

}  // namespace jostle::model
