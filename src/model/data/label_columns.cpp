#include "model/data/label_columns.hpp"

#include <fmt/ranges.h>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace jostle::model {
namespace {

/// Whether the column is about the experiment or the file, however much its values look like classes.
bool names_bookkeeping(const std::string& heading) {
  constexpr std::array anywhere{"fold",   "kfold",   "split",      "pred",  "predicted", "prediction",
                                "weight", "weights", "confidence", "count", "annotator", "rater"};
  constexpr std::array alone{"id", "idx", "index", "row", "width", "height", "batch", "partition", "subset"};
  return contains(alone, comparable(heading)) ||
         std::ranges::any_of(words_of(heading),
                             [&](const std::string& word) { return contains(anywhere, word); });
}

std::string names_of(const Row& header, std::span<const std::size_t> columns) {
  Row names;
  for (const std::size_t column : columns) names.push_back(column_name(header, column));
  return one_line(fmt::to_string(fmt::join(names, ", ")), 200);
}

bool is_multi_hot(std::span<const Row> rows, std::span<const std::size_t> columns) {
  bool has_several = false;
  for (const Row& row : rows) {
    const auto count = [&](const char* value) {
      return std::ranges::count(columns, value, [&](std::size_t column) { return cell(row, column); });
    };
    if (count("0") + count("1") < std::ssize(columns)) return false;
    has_several |= count("1") > 1;
  }
  return has_several;
}

}  // namespace

bool is_numeric(std::string text) {
  std::ranges::replace(text, ',', '.');
  return parse_number(text).has_value();
}

bool names_labels(const std::string& heading) {
  return std::ranges::any_of(words_of(heading), [](const std::string& word) {
    return word.starts_with("label") || word.starts_with("class") ||
           contains(std::array{"target", "category", "y", "digit", "truth", "gt", "sentiment", "polarity"},
                    word);
  });
}

Row header_among(const fs::path& path, std::span<const Row> rows, const std::string& wanted) {
  if (rows.empty()) return {};
  const auto merit = [&](const Row& row) {
    const auto is_word = [](const std::string& each) {
      return each.find_first_not_of("-–—?#%[]() ") != std::string::npos;
    };
    return std::tuple(
        !wanted.empty() && std::ranges::count(row, comparable(wanted), comparable) > 0,
        std::ranges::any_of(row, names_labels), std::ranges::count_if(row, is_word),
        -std::ranges::count_if(row, [](const std::string& each) { return mentions(each, " "); }));
  };
  const auto label_column = [](const Row& row) {
    return std::ranges::find_if(row, names_labels) - row.begin();
  };
  const Row& header = *std::ranges::max_element(rows, {}, merit);
  for (const Row& rival : rows) {
    if (wanted.empty() && merit(rival) == merit(header) && std::ranges::any_of(rival, names_labels) &&
        label_column(rival) != label_column(header)) {
      throw InputError(
          "{}: the header could be the row '{}' or the row '{}'; name the labels with --label-column",
          path.string(), one_line(fmt::to_string(fmt::join(header, ",")), 80),
          one_line(fmt::to_string(fmt::join(rival, ",")), 80));
    }
  }
  return header;
}

std::string column_name(const Row& header, std::size_t column) {
  return cell(header, column).empty() ? fmt::format("column {}", column + 1)
                                      : fmt::format("'{}'", one_line(header[column], 40));
}

std::size_t column_named(const fs::path& path, const Row& header, std::span<const Row> rows,
                         const std::string& wanted) {
  const auto named = std::ranges::find(header, comparable(wanted), comparable);
  if (named != header.end()) return named - header.begin();
  const double position = parse_number(wanted).value_or(0);
  if (position >= 1 && position <= static_cast<double>(columns_of(header, rows, nowhere).size()))
    return static_cast<std::size_t>(position) - 1;
  throw InputError("{}: there is no column '{}'", path.string(), wanted);
}

void Columns::add_to(Labels& labels, const Row& row, std::int64_t number) const {
  const std::string text = cell(row, label);
  if (text.starts_with('[') && (text == "[]" || mentions(text, ","))) {
    throw InputError("{}: row {} has the labels {}; multi-label data is not supported", labels.source, number,
                     one_line(text, 60));
  }
  labels.add(text, number);
  const int added = labels.of(labels.size() - 1);
  if (added != Labels::none && !cell(row, name).empty()) labels.names[labels.texts()[added]] = row[name];
}

std::vector<std::size_t> columns_of(const Row& header, std::span<const Row> rows, std::size_t other) {
  std::size_t width = header.size();
  for (const Row& row : rows) width = std::max(width, row.size());
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < width; ++column) {
    if (column != other) columns.push_back(column);
  }
  return columns;
}

Columns find_columns(const fs::path& path, const Row& header, std::span<const Row> rows,
                     std::vector<std::size_t> possible, const std::string& wanted) {
  if (!wanted.empty()) return {column_named(path, header, rows, wanted)};
  // Beside an x, a y is a coordinate.
  const bool has_x = std::ranges::any_of(
      possible, [&](std::size_t column) { return comparable(cell(header, column)) == "x"; });
  const auto is_headed = [&](std::size_t column) {
    return names_labels(cell(header, column)) && !(has_x && comparable(header[column]) == "y");
  };
  const auto is_empty = [&](std::size_t column) {
    return std::ranges::all_of(rows, [&](const Row& row) { return cell(row, column).empty(); });
  };
  std::erase_if(possible, [&](std::size_t column) {
    // pandas writes its row numbers without a heading.
    const bool is_unnamed = !header.empty() && cell(header, column).empty();
    return is_unnamed || names_bookkeeping(cell(header, column)) || (!is_headed(column) && is_empty(column));
  });
  if (possible.size() < 2) return {possible.empty() ? nowhere : possible.front()};
  if (const auto empty = std::ranges::find_if(possible, is_empty); empty != possible.end()) {
    throw InputError("{}: the column {} is empty; if the labels are in another, name it with --label-column",
                     path.string(), column_name(header, *empty));
  }
  if (std::ranges::any_of(possible, is_headed)) std::erase_if(possible, std::not_fn(is_headed));
  if (possible.size() == 1) return {possible.front()};
  const auto texts = std::ranges::stable_partition(possible, [&](std::size_t column) {
    return 2 * std::ranges::count_if(rows, [&](const Row& row) { return is_numeric(cell(row, column)); }) >
           std::ssize(rows);
  });
  // A number and a name are both the label only if each tells the other.
  const auto distinct = [&](std::size_t first, std::size_t second) {
    std::set<std::pair<std::string, std::string>> pairs;
    for (const Row& row : rows) pairs.emplace(cell(row, first), comparable(cell(row, second)));
    return pairs.size();
  };
  for (const std::size_t name :
       possible.size() - texts.size() == 1 ? std::span(texts) : std::span<std::size_t>()) {
    const std::size_t pairs = distinct(possible[0], name);
    // Two classes of a thousand may share a name.
    if (pairs == distinct(possible[0], nowhere) && 10 * distinct(nowhere, name) > 9 * pairs)
      return {possible[0], name};
  }
  if (is_multi_hot(rows, possible)) {
    throw InputError(
        "{}: a row has a 1 in several of {}, and multi-label data is not supported; if one of them is the "
        "model's only label, name it with --label-column",
        path.string(), names_of(header, possible));
  }
  throw InputError("{}: several columns could hold the labels ({}); name or number one with --label-column",
                   path.string(), names_of(header, possible));
}

}  // namespace jostle::model
