#include "model/data/label_file.hpp"

#include <fmt/ranges.h>

#include "base/text.hpp"
#include "model/data/array_file.hpp"
#include "model/data/image_file.hpp"
#include "model/data/mat_file.hpp"
#include "model/data/text_table.hpp"

namespace jostle::model {
namespace {

constexpr std::size_t nowhere = -1;

std::string cell(const Row& row, std::size_t column) { return column < row.size() ? row[column] : ""; }

bool is_number(std::string text) {
  std::ranges::replace(text, ',', '.');
  return parse_number(text).has_value();
}

bool names_labels(const std::string& heading) {
  return std::ranges::any_of(words_of(heading), [](const std::string& word) {
    return word.starts_with("label") || word.starts_with("class") ||
           contains(std::array{"target", "category", "y", "digit", "truth", "gt"}, word);
  });
}

struct Columns {
  std::size_t label;
  /// Of the names, where the labels are numbers.
  std::size_t name = nowhere;
};

Columns find_columns(const fs::path& path, const Row& header, const std::vector<Row*>& rows,
                     std::size_t file_column, const std::string& wanted) {
  if (!wanted.empty()) {
    const auto named = std::ranges::find(header, comparable(wanted), comparable);
    const double position = named != header.end() ? static_cast<double>(named - header.begin() + 1)
                                                  : parse_number(wanted).value_or(0);
    if (position >= 1 && position <= static_cast<double>(rows.front()->size()))
      return {static_cast<std::size_t>(position) - 1};
    throw InputError("{}: there is no column '{}'", path.string(), wanted);
  }
  std::vector<std::size_t> candidates;
  for (std::size_t column = 0; column < std::ranges::max(rows, {}, &Row::size)->size(); ++column) {
    // pandas writes its row numbers without a heading.
    const bool is_unnamed = !header.empty() && cell(header, column).empty();
    const bool is_filled =
        std::ranges::any_of(rows, [&](const Row* row) { return !cell(*row, column).empty(); });
    if (column != file_column && !is_unnamed && is_filled) candidates.push_back(column);
  }
  if (candidates.empty()) throw InputError("{}: there is no column of labels", path.string());
  const auto is_headed = [&](std::size_t column) { return names_labels(cell(header, column)); };
  if (std::ranges::any_of(candidates, is_headed)) std::erase_if(candidates, std::not_fn(is_headed));
  const auto texts = std::ranges::stable_partition(candidates, [&](std::size_t column) {
    const auto numbers =
        std::ranges::count_if(rows, [&](const Row* row) { return is_number(cell(*row, column)); });
    return 2 * numbers > std::ssize(rows);
  });
  if (candidates.size() == 1) return {candidates.front()};
  // A number and a name are both the label only if each tells the other.
  const auto distinct = [&](std::size_t first, std::size_t second) {
    std::set<std::pair<std::string, std::string>> pairs;
    for (const Row* row : rows) pairs.emplace(cell(*row, first), comparable(cell(*row, second)));
    return pairs.size();
  };
  for (const std::size_t name :
       candidates.size() - texts.size() == 1 ? std::span(texts) : std::span<std::size_t>()) {
    const std::size_t pairs = distinct(candidates[0], name);
    // Two classes of a thousand may share a name.
    if (pairs == distinct(candidates[0], nowhere) && 10 * distinct(nowhere, name) > 9 * pairs)
      return {candidates[0], name};
  }
  throw InputError("{}: several columns could hold the labels; name or number one with --label-column",
                   path.string());
}

Labels labels_in(const fs::path& path, const std::vector<Row*>& rows, const Columns& columns) {
  Labels labels;
  labels.source = path;
  for (const Row* row : rows) {
    labels.add(cell(*row, columns.label));
    const int label = labels.of(labels.size() - 1);
    if (label != Labels::none && !cell(*row, columns.name).empty())
      labels.names[labels.texts()[label]] = cell(*row, columns.name);
  }
  return labels;
}

/// Finds a file by the longest end of its path that a cell spells.
class FileIndex {
 public:
  FileIndex(const fs::path& folder, const std::vector<fs::path>& files) {
    for (std::size_t i = 0; i < files.size(); ++i) {
      const fs::path relative = files[i].lexically_relative(folder);
      exact_[relative] = i;
      for (const fs::path& name : {relative, fs::path(relative).replace_extension()}) {
        for (const std::string& end : ends_of(lower_case(name.string()))) {
          if (const auto [entry, is_new] = loose_.emplace(end, i); !is_new && entry->second != i)
            entry->second = nowhere;
        }
      }
    }
  }

  std::size_t find(std::string text) const {
    std::ranges::replace(text, '\\', '/');
    for (const std::string& end : ends_of(text)) {
      if (const auto found = exact_.find(end); found != exact_.end()) return found->second;
      if (const auto found = loose_.find(lower_case(end)); found != loose_.end()) return found->second;
    }
    return nowhere;
  }

 private:
  static std::vector<std::string> ends_of(const std::string& path) {
    std::vector<std::string> ends{path};
    for (std::size_t slash = 0; (slash = path.find('/', slash)) != std::string::npos;)
      ends.push_back(path.substr(++slash));
    return ends;
  }

  std::unordered_map<std::string, std::size_t> exact_;
  std::unordered_map<std::string, std::size_t> loose_;
};

struct FileTable {
  std::vector<Row> rows;
  std::size_t file_column = 0;
  /// How many files it names, and then whether there is anything beside them.
  std::pair<std::size_t, bool> merit;
};

/// JSON Lines, as Hugging Face's metadata.jsonl, as a table with tabs. Any other text stays as it is.
std::string flattened(const std::string& text) {
  if (!one_line(text.substr(0, 100)).starts_with('{')) return text;
  std::vector<std::string> keys;
  std::string table;
  for (const std::string& line : split(text, "\n")) {
    const Json record = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!record.is_object()) continue;
    if (table.empty()) {
      for (const auto& [key, value] : record.items()) keys.push_back(key);
      table = fmt::format("{}\n", fmt::join(keys, "\t"));
    }
    for (const std::string& key : keys) {
      const Json value = record.value(key, Json(""));
      table += one_line(value.is_string() ? value.get<std::string>() : to_text(value), 4096) + "\t";
    }
    table += "\n";
  }
  return table;
}

/// If the table has a column of 0 and 1 for each class, as Roboflow's have: appends each row's class as a
/// column.
void name_one_hot_rows(Row& header, const std::vector<Row*>& rows, std::size_t file_column) {
  const auto is_one_hot = [&](const Row* row) {
    return row->size() == header.size() && std::ranges::count(*row, "1") == 1 &&
           std::ranges::count(*row, "0") + 2 == std::ssize(*row) && (*row)[file_column] != "1";
  };
  if (header.size() < 3 || !std::ranges::all_of(rows, is_one_hot)) return;
  for (Row* row : rows) row->push_back(header[std::ranges::find(*row, "1") - row->begin()]);
  header.assign(header.size(), "");
  header.emplace_back("label");
}

FileTable likeliest_table(const std::string& text, const FileIndex& index) {
  FileTable best;
  for (const char separator : table_separators) {
    if (separator != ',' && !mentions(text, {&separator, 1})) continue;
    std::vector<Row> rows = parse_table(text, separator);
    std::map<std::size_t, std::set<std::size_t>> named;
    for (const Row& row : rows) {
      for (std::size_t column = 0; column < row.size(); ++column)
        named[column].insert(index.find(row[column]));
    }
    const bool has_columns =
        2 * std::ranges::count_if(rows, [](const Row& row) { return row.size() > 1; }) >= std::ssize(rows);
    for (auto& [column, files] : named) {
      files.erase(nowhere);
      if (std::pair(files.size(), has_columns) > best.merit)
        best = {rows, column, {files.size(), has_columns}};
    }
  }
  return best;
}

void require_count(const std::string& source, std::int64_t labels, std::int64_t images) {
  if (labels != images)
    throw InputError("{}: it has {} for {}", source, counted(labels, "label"), counted(images, "image"));
}

Labels read_ordered_table(const fs::path& path, std::int64_t count, const std::string& column) {
  const std::string text = read_text(path);
  std::vector<Row> table = parse_table(text, ',');
  for (const char separator : table_separators.substr(1, 3)) {
    if (std::ranges::count(text, separator) >= count) table = parse_table(text, separator);
  }
  // A title and a header may come first. A longer list of labels must not pass for those.
  const std::int64_t extra = std::ssize(table) - count;
  const bool has_header = extra > 0 && extra <= 4 && std::ranges::none_of(table[extra - 1], is_number);
  require_count(path, has_header ? count : std::ssize(table), count);
  std::vector<Row*> rows;
  for (Row& row : std::span(table).last(count)) rows.push_back(&row);
  return labels_in(path, rows,
                   find_columns(path, has_header ? table[extra - 1] : Row(), rows, nowhere, column));
}

std::string text_of(const at::Tensor& codes) {
  const at::Tensor flat = codes.contiguous();
  std::string text;
  if (flat.scalar_type() == at::kByte) {
    text.assign(static_cast<const char*>(flat.const_data_ptr()), flat.nbytes());
  } else {
    const std::u8string utf8 =
        fs::path(std::u32string(static_cast<const char32_t*>(flat.const_data_ptr()), flat.numel()))
            .u8string();
    text.assign(utf8.begin(), utf8.end());
  }
  return one_line(text);
}

}  // namespace

LabelledFiles read_file_labels(const fs::path& table, const fs::path& folder,
                               const std::vector<fs::path>& files, const std::string& column) {
  const FileIndex index(folder, files);
  FileTable found = likeliest_table(flattened(read_text(table)), index);
  LabelledFiles result;
  if (found.merit.first == 0) return result;
  Row header;
  std::multimap<std::size_t, Row*> rows_by_file;
  for (Row& row : found.rows) {
    const std::string name = cell(row, found.file_column);
    if (const std::size_t file = index.find(name); file != nowhere) {
      rows_by_file.emplace(file, &row);
    } else if (rows_by_file.empty() && !has_image_extension(name)) {
      if (row.size() > 1 && std::ranges::none_of(row, is_number)) header = row;
    } else if (!name.empty() && row != header) {
      result.missing.push_back(name);
    }
  }
  std::vector<Row*> rows;
  for (const auto& [file, row] : rows_by_file) rows.push_back(row);
  if (column.empty()) name_one_hot_rows(header, rows, found.file_column);
  const Columns columns = find_columns(table, header, rows, found.file_column, column);
  rows.clear();
  for (const auto& [file, row] : rows_by_file) {
    if (result.files.empty() || result.files.back() != file) {
      result.files.push_back(file);
      rows.push_back(row);
    } else if (comparable(cell(*row, columns.label)) != comparable(cell(*rows.back(), columns.label))) {
      throw InputError("{}: {} has two labels, '{}' and '{}'", table.string(), cell(*row, found.file_column),
                       cell(*rows.back(), columns.label), cell(*row, columns.label));
    }
  }
  result.labels = labels_in(table, rows, columns);
  return result;
}

Labels labels_of(ArrayFile& array, std::int64_t count) {
  require_count(array.name(), array.size(), count);
  Labels labels;
  labels.source = array.name();
  constexpr std::int64_t rows_at_once = 4096;
  for (std::int64_t first = 0; first < count; first += rows_at_once) {
    const std::int64_t size = std::min(rows_at_once, count - first);
    const at::Tensor rows = array.rows(first, size).reshape({size, -1});
    if (rows.numel() == 0) throw InputError("{}: the labels are empty", array.name());
    if (array.is_text()) {
      for (const at::Tensor& row : rows.unbind()) labels.add(text_of(row));
      continue;
    }
    const at::Tensor numbers = (rows.size(1) > 1 ? rows.to(at::kFloat).argmax(1) : rows).to(at::kDouble);
    for (const double number : std::span(numbers.const_data_ptr<double>(), size))
      labels.add(fmt::format("{}", number));
  }
  return labels;
}

Labels read_ordered_labels(const fs::path& path, std::int64_t count, const std::string& column) {
  const std::string extension = lower_case(path.extension().string());
  if (contains(std::array{".csv", ".tsv", ".txt"}, extension)) return read_ordered_table(path, count, column);
  if (extension != ".mat") {
    ArrayFile array(open_stream(path));
    return labels_of(array, count);
  }
  const auto arrays = read_mat_integers(path);
  const auto found = arrays.size() == 1 ? arrays.begin() : arrays.find("labels");
  if (found == arrays.end()) throw InputError("{}: it has no array called labels", path.string());
  require_count(path, std::ssize(found->second), count);
  Labels labels;
  labels.source = path;
  // MATLAB counts from 1.
  for (const std::int64_t label : found->second) labels.add(std::to_string(label - 1));
  return labels;
}

}  // namespace jostle::model
