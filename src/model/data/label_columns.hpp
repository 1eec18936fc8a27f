// Which column of a table holds the labels, judged by its header and its sample.
#pragma once

#include "model/data/dataset.hpp"
#include "model/data/table.hpp"

namespace jostle::model {

inline constexpr std::size_t nowhere = -1;

/// Whether the column is about the experiment or the file, however much its values look like classes.
bool is_bookkeeping(const Table& table, std::size_t column);

/// Its heading in quotes, or else its number.
std::string column_name(const Row& header, std::size_t column);

/// The column with the `wanted` heading, or number from 1. Throws InputError.
std::size_t column_named(const Table& table, const std::string& wanted);

/// The same for one, or for a list such as "a,b".
std::vector<std::size_t> columns_named(const Table& table, const std::string& wanted);

/// The columns that tell a row's part. One that holds flags has the part that a set flag stands for.
using PartColumns = std::map<std::size_t, std::string>;

struct Columns {
  /// The label of the row that has this `number`, then its name, its group and its part. If it has more than
  /// one label, `labels` hears of that.
  Row cells_of(const Row& row, Labels& labels, std::int64_t number) const;

  /// Adds what that gave.
  void add_cells(Labels& labels, const Row& cells, std::int64_t number) const;
  void add_to(Labels& labels, const Row& row, std::int64_t number) const {
    add_cells(labels, cells_of(row, labels, number), number);
  }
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
  /// As `Labels::several`, if the columns alone show that.
  std::string several;
  /// Where the user named several columns of quantities.
  std::vector<std::size_t> values;
  std::size_t group = nowhere;
  PartColumns parts;
};

/// The value of `--label-column` for a table whose columns are all something else.
inline constexpr std::string_view no_label_column = "none";

enum class Labelling : std::uint8_t { optional, required };

/// The labels are in those that the `options` name, or else in the only one of the `possible` that can be.
/// Where labels are optional, that may be none. Throws InputError.
Columns find_columns(const Table& table, std::vector<std::size_t> possible, const DataOptions& options,
                     Labelling labelling);

/// All but `other`.
std::vector<std::size_t> columns_of(const Table& table, std::size_t other = nowhere);

}  // namespace jostle::model
