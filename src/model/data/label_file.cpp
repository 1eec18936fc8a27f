#include "model/data/label_file.hpp"

#include <fmt/ranges.h>
#include <utf8proc.h>

#include "base/text.hpp"
#include "graph/array_file.hpp"
#include "model/data/image_file.hpp"
#include "model/data/label_columns.hpp"
#include "model/data/mat_file.hpp"

namespace jostle::model {
namespace {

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
  const bool has_header = extra > 0 && extra <= 4 && std::ranges::none_of(table[extra - 1], is_numeric);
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
    for (const std::int32_t code :
         std::span(static_cast<const std::int32_t*>(flat.const_data_ptr()), flat.numel())) {
      std::array<std::uint8_t, 4> bytes{};
      const auto length = utf8proc_encode_char(utf8proc_codepoint_valid(code) ? code : 0xFFFD, bytes.data());
      text.append(bytes.begin(), bytes.begin() + length);
    }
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
      if (row.size() > 1 && std::ranges::none_of(row, is_numeric)) header = row;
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
