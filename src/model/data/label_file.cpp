#include "model/data/label_file.hpp"

#include <fmt/ranges.h>
#include <utf8proc.h>

#include <climits>

#include "base/text.hpp"
#include "graph/array_file.hpp"
#include "model/data/image_file.hpp"
#include "model/data/label_columns.hpp"
#include "model/data/mat_file.hpp"
#include "model/data/table_reader.hpp"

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
    if (text.size() > PATH_MAX) return nowhere;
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
  Dialect dialect;
  std::size_t file_column = 0;
  /// How many files it names, and then whether there is anything beside them.
  std::pair<std::size_t, bool> merit;
};

FileTable likeliest_table(const fs::path& path, const FileIndex& index) {
  // The rows from the first that names a file are enough to tell.
  constexpr std::int64_t telling_rows = 2000;
  const std::string start = start_of_text(path);
  const bool is_json = is_json_table(path, start);
  FileTable best;
  std::int64_t last_row = INT64_MAX;
  for (const char separator : table_separators) {
    if (separator != ',' && (is_json || !contains(start, separator))) continue;
    const Dialect dialect{.separator = separator, .is_json = is_json};
    std::map<std::size_t, std::set<std::size_t>> named;
    std::int64_t excess_of_wide_rows = 0;
    TableReader reader(path, dialect);
    for (Row row; reader.number() < last_row && reader.next(row);) {
      excess_of_wide_rows += row.size() > 1 ? 1 : -1;
      for (std::size_t column = 0; column < row.size(); ++column) {
        if (const std::size_t file = index.find(row[column]); file != nowhere) named[column].insert(file);
      }
      if (!named.empty()) last_row = std::min(last_row, reader.number() + telling_rows);
    }
    for (const auto& [column, files] : named) {
      if (const std::pair merit(files.size(), excess_of_wide_rows >= 0); merit > best.merit)
        best = {dialect, column, merit};
    }
  }
  return best;
}

/// The class of a row that has a column of 0 or 1 for each, as Roboflow's have, or `nowhere`.
std::size_t hot_column(const Row& header, const Row& row, std::size_t file_column) {
  const bool is_one_hot = header.size() >= 3 && row.size() == header.size() && row[file_column] != "1" &&
                          std::ranges::count(row, "1") == 1 &&
                          std::ranges::count(row, "0") + 2 == std::ssize(row);
  return is_one_hot ? std::ranges::find(row, "1") - row.begin() : nowhere;
}

/// The header of a table, and a sample of its rows that name a file.
std::pair<Row, std::vector<Row>> outline_of(const fs::path& path, const FileTable& table,
                                            const FileIndex& index, const std::string& wanted) {
  constexpr std::size_t most_head_rows = 20;
  std::vector<Row> head;
  RowSample sample;
  TableReader reader(path, table.dialect);
  for (Row row; reader.next(row);) {
    const std::string name = cell(row, table.file_column);
    if (index.find(name) != nowhere) {
      sample.add(row);
    } else if (sample.rows.empty() && head.size() < most_head_rows && !names_image(name) && row.size() > 1 &&
               std::ranges::none_of(row, is_numeric)) {
      head.push_back(row);
    }
  }
  return {table.dialect.is_json ? reader.keys() : header_among(path, head, wanted), std::move(sample.rows)};
}

/// As `find_columns`, for a table that must have labels.
Columns required_columns(const fs::path& path, const Row& header, std::span<const Row> rows,
                         std::size_t other, const std::string& wanted) {
  const Columns columns = find_columns(path, header, rows, columns_of(header, rows, other), wanted);
  if (columns.label == nowhere)
    throw InputError("{}: there is no column of labels; name or number one with --label-column",
                     path.string());
  if (wanted.empty() &&
      std::ranges::all_of(rows, [&](const Row& row) { return cell(row, columns.label).empty(); }))
    throw InputError("{}: the column {} is empty; if the labels are in another, name it with --label-column",
                     path.string(), column_name(header, columns.label));
  return columns;
}

void require_count(const std::string& source, std::int64_t labels, std::int64_t images) {
  if (labels != images)
    throw InputError("{}: it has {} for {}", source, counted(labels, "label"), counted(images, "image"));
}

Labels read_ordered_table(const fs::path& path, std::int64_t count, const std::string& column) {
  constexpr std::int64_t most_head_rows = 4;
  const std::string start = start_of_text(path);
  Dialect dialect;
  for (const char separator : table_separators.substr(1, 3)) {
    if (2 * std::ranges::count(start, separator) > std::min(count, std::ranges::count(start, '\n')))
      dialect.separator = separator;
  }
  std::vector<Row> head;
  RowSample sample;
  std::int64_t extra = -count;
  Row row;
  for (TableReader reader(path, dialect); reader.next(row); ++extra)
    std::ssize(head) < most_head_rows ? head.push_back(row) : sample.add(row);
  // A title, a header and units may come first. A longer list of labels must not pass for those.
  const auto is_heading = [&](const Row& each) {
    return std::ranges::none_of(each, is_numeric) && !contains(sample.rows, each);
  };
  const bool has_header = extra > 0 && extra <= most_head_rows && is_heading(head[extra - 1]);
  require_count(path, has_header ? count : count + extra, count);
  sample.rows.insert(sample.rows.begin(), head.begin() + extra, head.end());
  head.resize(extra);
  std::erase_if(head, std::not_fn(is_heading));
  const Row header = header_among(path, head, column);
  const Columns columns = required_columns(path, header, sample.rows, nowhere, column);
  Labels labels;
  labels.source = path;
  labels.columns = fmt::format("Columns of {}: the labels are in {}.", path.filename().string(),
                               column_name(header, columns.label));
  for (TableReader reader(path, dialect); reader.next(row);) {
    if (extra-- <= 0) columns.add_to(labels, row, reader.number());
  }
  return labels;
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
  const FileTable found = likeliest_table(table, index);
  LabelledFiles result;
  if (found.merit.first == 0) return result;
  const auto [header, sample] = outline_of(table, found, index, column);
  const auto hot = [&](const Row& row) { return hot_column(header, row, found.file_column); };
  const bool is_one_hot = column.empty() && std::ranges::count(sample, nowhere, hot) == 0;
  const Columns columns =
      is_one_hot ? Columns() : required_columns(table, header, sample, found.file_column, column);
  // For each file, the number of its row, and its label and that label's name.
  std::map<std::size_t, std::pair<std::int64_t, Row>> labelled;
  TableReader reader(table, found.dialect);
  for (Row row; reader.next(row);) {
    const std::string name = cell(row, found.file_column);
    const std::size_t file = index.find(name);
    if (file == nowhere) {
      const bool is_missing = names_image(name) || (!labelled.empty() && !name.empty() && row != header);
      if (is_missing && result.missing++ == 0) result.first_missing = name;
      continue;
    }
    if (is_one_hot && hot(row) == nowhere)
      throw InputError("{}: row {} has no single 1 among 0s; multi-label data is not supported",
                       table.string(), reader.number());
    const Row label{is_one_hot ? header[hot(row)] : cell(row, columns.label), cell(row, columns.name)};
    const Row& first = labelled.try_emplace(file, reader.number(), label).first->second.second;
    if (comparable(first[0]) != comparable(label[0]))
      throw InputError("{}, row {}: {} has two labels, '{}' and '{}'; multi-label data is not supported",
                       table.string(), reader.number(), name, first[0], label[0]);
  }
  result.labels.source = table;
  result.labels.columns =
      fmt::format("Columns of {}: the images are in {}, and the labels in {}.", table.filename().string(),
                  column_name(header, found.file_column),
                  is_one_hot ? "a column for each class" : column_name(header, columns.label));
  for (const auto& [file, entry] : labelled) {
    result.files.push_back(file);
    Columns{0, 1}.add_to(result.labels, entry.second, entry.first);
  }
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
    if (rows.size(1) > 1) {
      // Smoothed labels also add up to 1.
      const at::Tensor is_odd = ~((rows.to(at::kDouble).sum(1) - 1).abs() < 0.01);
      if (is_odd.any().item<bool>())
        throw InputError("{}: row {} is not one-hot; multi-label and regression targets are not supported",
                         array.name(), first + is_odd.nonzero()[0].item<std::int64_t>() + 1);
    }
    const at::Tensor numbers = (rows.size(1) > 1 ? rows.to(at::kFloat).argmax(1) : rows).to(at::kDouble);
    for (const double number : std::span(numbers.const_data_ptr<double>(), size))
      labels.add(fmt::format("{}", number), labels.size() + 1);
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
