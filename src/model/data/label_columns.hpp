// Which row of a table is its header, and which column holds the labels.
#pragma once

#include "model/data/dataset.hpp"
#include "model/data/text_table.hpp"

namespace jostle::model {

inline constexpr std::size_t nowhere = -1;

/// A comma may stand for the point.
bool is_numeric(std::string text);
bool names_labels(const std::string& heading);

/// The header among rows that may also be titles or units, or an empty row. Throws InputError if two rows are
/// as likely and put the labels in different columns.
Row header_among(const fs::path& path, std::span<const Row> rows, const std::string& wanted);

/// Its heading in quotes, or else its number.
std::string column_name(const Row& header, std::size_t column);

/// The column with the `wanted` heading, or number from 1. Throws InputError.
std::size_t column_named(const fs::path& path, const Row& header, std::span<const Row> rows,
                         const std::string& wanted);

struct Columns {
  /// Adds the label of the row that has this `number`.
  void add_to(Labels& labels, const Row& row, std::int64_t number) const;

  std::size_t label = nowhere;
  /// Of the names, where the labels are numbers.
  std::size_t name = nowhere;
};

/// The `wanted` one, or else the only one of the `possible` that can be, which may be none. Throws
/// InputError.
Columns find_columns(const fs::path& path, const Row& header, std::span<const Row> rows,
                     std::vector<std::size_t> possible, const std::string& wanted);

/// All but `other`.
std::vector<std::size_t> columns_of(const Row& header, std::span<const Row> rows, std::size_t other);

}  // namespace jostle::model
