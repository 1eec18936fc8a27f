#include "model/data/label_columns.hpp"

#include <fmt/ranges.h>

#include <regex>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "model/data/names.hpp"

namespace jostle::model {
namespace {

bool is_empty(std::span<const Row> rows, std::size_t column) {
  return std::ranges::all_of(rows, [&](const Row& row) { return cell(row, column).empty(); });
}

/// 0 or 1, however it is written.
std::optional<bool> flag_in(std::string text) {
  std::ranges::replace(text, ',', '.');
  const std::optional<double> number = parse_number(text);
  return parse_flag(number ? fmt::format("{}", *number) : text);
}

std::string names_of(const Row& header, std::span<const std::size_t> columns) {
  Row names;
  for (const std::size_t column : columns) names.push_back(column_name(header, column));
  return one_line(fmt::to_string(fmt::join(names, ", ")), 200);
}

/// The numbers of 1s that rows have in the columns. Empty unless those hold only 0 and 1.
std::set<int> counts_of_ones(std::span<const Row> rows, std::span<const std::size_t> columns) {
  std::set<int> counts;
  for (const Row& row : rows) {
    int count = 0;
    for (const std::size_t column : columns) {
      const std::optional<bool> flag = flag_in(cell(row, column));
      if (!flag) return {};
      count += *flag ? 1 : 0;
    }
    counts.insert(count);
  }
  return counts;
}

std::optional<Columns> as_one_hot(const Table& table, std::span<const std::size_t> columns) {
  const Row& header = table.header;
  if (columns.size() < 2 || counts_of_ones(table.sample, columns) != std::set{1}) return std::nullopt;
  // Two classes and two folds may alternate in step.
  const auto is_side = [&](std::size_t column) { return is_bookkeeping(table, column); };
  if (columns.size() == 2 &&
      (names_labels(cell(header, columns[0])) != names_labels(cell(header, columns[1])) ||
       std::ranges::any_of(columns, is_side)))
    return std::nullopt;
  Columns found{columns.front()};
  for (const std::size_t column : columns) {
    if (cell(header, column).empty()) return std::nullopt;
    found.classes[column] = header[column];
  }
  return found;
}

/// A number and a name are both the label only if each tells the other.
std::optional<Columns> as_number_and_name(std::span<const Row> rows, std::vector<std::size_t> columns) {
  const auto names = std::ranges::stable_partition(columns, [&](std::size_t column) {
    const auto count = [&](auto is_so) {
      return std::ranges::count_if(rows, is_so, [&](const Row& row) { return cell(row, column); });
    };
    return 2 * count(is_numeric) > count(std::not_fn(&std::string::empty));
  });
  if (columns.size() - names.size() != 1) return std::nullopt;
  const auto distinct = [&](std::size_t first, std::size_t second) {
    std::set<std::pair<std::string, std::string>> pairs;
    for (const Row& row : rows) pairs.emplace(cell(row, first), comparable(cell(row, second)));
    return pairs.size();
  };
  for (const std::size_t name : names) {
    const std::size_t pairs = distinct(columns[0], name);
    // Two classes of a thousand may share a name.
    if (pairs == distinct(columns[0], nowhere) && 10 * distinct(nowhere, name) > 9 * pairs)
      return Columns{columns[0], name};
  }
  return std::nullopt;
}

Columns only_choice(const Table& table, std::vector<std::size_t> possible, Labelling labelling) {
  const Row& header = table.header;
  const std::string path = table.path;
  // A class may have any name, so this is tried before any heading counts.
  if (auto found = as_one_hot(table, possible)) return *found;
  std::erase_if(possible, [&](std::size_t column) { return is_bookkeeping(table, column); });
  if (auto found = as_one_hot(table, possible)) return *found;
  const auto has_nothing = [&](std::size_t column) { return is_empty(table.sample, column); };
  if (labelling == Labelling::optional && std::ranges::all_of(possible, has_nothing))
    return {possible.empty() ? nowhere : possible.front()};
  if (possible.empty())
    throw InputError("{}: there is no column of labels; name or number one with --label-column", path);
  // Beside an x, a y is a coordinate.
  const bool has_x = std::ranges::any_of(
      possible, [&](std::size_t column) { return comparable(cell(header, column)) == "x"; });
  const auto is_headed = [&](std::size_t column) {
    return names_labels(cell(header, column)) && !(has_x && comparable(header[column]) == "y");
  };
  if (std::ranges::any_of(possible, is_headed)) std::erase_if(possible, std::not_fn(is_headed));
  // The labels may be what was left empty, whatever their heading.
  if (const auto empty = std::ranges::find_if(possible, has_nothing); empty != possible.end()) {
    throw InputError("{}: the column {} is empty; if the labels are in another, name it with --label-column",
                     path,
                     cell(header, *empty).empty() ? std::to_string(*empty + 1) : column_name(header, *empty));
  }
  if (possible.size() == 1) return {possible.front()};
  if (auto found = as_number_and_name(table.sample, possible)) return *found;
  if (const std::set<int> counts = counts_of_ones(table.sample, possible);
      counts.upper_bound(1) != counts.end()) {
    throw InputError(
        "{}: a row has a 1 in several of {}, and multi-label data is not supported; if one of them is the "
        "model's only label, name it with --label-column",
        path, names_of(header, possible));
  }
  throw InputError(
      "{}: several columns could hold the labels ({}); name or number one with --label-column, or give it {}",
      path, names_of(header, possible), no_label_column);
}

}  // namespace

bool is_bookkeeping(const Table& table, std::size_t column) {
  static const std::regex always(
      "((k|cv)?fold|(data(set)?)?split|partition|subset|batch|annotator|rater|labell?er)(id|idx|index|no|num|"
      "number|name)?|"
      "(sample|class|label)?(weights?|confidence)|(image|img)?(width|height)|notes?|comments?|remarks?");
  static const std::regex serial("(image|img|file|sample|row)?(id|idx|index)|row|unnamed:0");
  const std::string heading = cell(table.header, column);
  // pandas writes its row numbers first, without a heading.
  if (heading.empty()) return !table.header.empty() && (column == 0 || is_empty(table.sample, column));
  const auto is_prediction = [](const std::string& word) {
    return contains(std::array{"pred", "preds", "predicted", "prediction", "predictions"}, word);
  };
  if (std::regex_match(squeezed(heading), always) || std::ranges::any_of(words_of(heading), is_prediction))
    return true;
  if (!std::regex_match(squeezed(heading), serial)) return false;
  // An id that repeats may be a class's.
  std::set<std::string> values;
  for (const Row& row : table.sample) values.insert(cell(row, column));
  return 2 * values.size() > table.sample.size();
}

std::string column_name(const Row& header, std::size_t column) {
  return cell(header, column).empty() ? fmt::format("column {}", column + 1)
                                      : fmt::format("'{}'", one_line(header[column], 40));
}

std::size_t column_named(const Table& table, const std::string& wanted) {
  const auto named = std::ranges::find(table.header, comparable(wanted), comparable);
  if (named != table.header.end()) return named - table.header.begin();
  const double position = parse_number(wanted).value_or(0);
  if (position >= 1 && position <= static_cast<double>(columns_of(table).size()))
    return static_cast<std::size_t>(position) - 1;
  throw InputError("{}: there is no column '{}'", table.path.string(), wanted);
}

std::string Columns::label_of(const Row& row, const std::string& source, std::int64_t number) const {
  if (!classes.empty()) {
    const auto holds = [&](bool flag) {
      return [&row, flag](const auto& each) { return flag_in(cell(row, each.first)) == flag; };
    };
    const auto hot = std::ranges::find_if(classes, holds(true));
    if (hot == classes.end() || std::ranges::count_if(classes, holds(false)) + 1 < std::ssize(classes))
      throw InputError("{}: row {} has no single 1 among 0s; multi-label data is not supported", source,
                       number);
    return hot->second;
  }
  std::string text = cell(row, label);
  if (has_decimal_commas) std::ranges::replace(text, ',', '.');
  // A word after a number is a remark. Whether one after a name is a class shows only in the list of classes.
  for (std::size_t next = label + 1; is_last && next < row.size() && !text.empty(); ++next) {
    if (!row[next].empty() && is_numeric(row[next]) == is_numeric(row[label])) text += "," + row[next];
  }
  const Row parts = split(text, ",;| ");
  const bool is_list = text.starts_with('[') && (text == "[]" || mentions(text, ","));
  if (is_list || (parts.size() > 1 && std::ranges::all_of(parts, is_numeric))) {
    throw InputError("{}: row {} has the labels {}; multi-label data is not supported{}", source, number,
                     one_line(text, 60), is_numeric(text) ? ", and a single number needs no comma" : "");
  }
  return text;
}

void Columns::add_to(Labels& labels, const Row& row, std::int64_t number) const {
  labels.add(label_of(row, labels.source, number), number);
  const int added = labels.of(labels.size() - 1);
  if (added != Labels::none && !cell(row, name).empty()) labels.names[labels.texts()[added]] = row[name];
}

std::string Columns::describe(const Row& header) const {
  if (label == nowhere) return "no column";
  return classes.empty() ? column_name(header, label) : "a column for each class";
}

std::vector<std::size_t> columns_of(const Table& table, std::size_t other) {
  std::size_t width = table.header.size();
  for (const Row& row : table.sample) width = std::max(width, row.size());
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < width; ++column) {
    if (column != other) columns.push_back(column);
  }
  return columns;
}

Columns find_columns(const Table& table, std::vector<std::size_t> possible, const std::string& wanted,
                     Labelling labelling) {
  if (wanted == no_label_column && !contains(table.header, wanted)) return {};
  Columns columns = wanted.empty() ? only_choice(table, std::move(possible), labelling)
                                   : Columns{column_named(table, wanted)};
  columns.is_last = !table.header.empty() && columns.label == table.header.size() - 1;
  // A spreadsheet that writes decimal commas has another separator, and formats the whole column alike.
  columns.has_decimal_commas =
      table.dialect.separator != ',' && std::ranges::all_of(table.sample, [&](const Row& row) {
        const std::string text = cell(row, columns.label);
        return text.empty() || (mentions(text, ",") && is_numeric(text));
      });
  return columns;
}

}  // namespace jostle::model
