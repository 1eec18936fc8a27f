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
        for (const std::string& end : ends_of(folded(name.string()))) {
          if (const auto [entry, is_new] = loose_.emplace(end, i); !is_new && entry->second != i)
            entry->second = nowhere;
        }
      }
    }
  }

  std::size_t find(const std::string& text) const { return look_up(text).value_or(nowhere); }
  /// Whether it fits several files.
  bool is_ambiguous(const std::string& text) const { return look_up(text) == nowhere; }

 private:
  std::optional<std::size_t> look_up(std::string text) const {
    if (text.size() > PATH_MAX) return std::nullopt;
    std::ranges::replace(text, '\\', '/');
    for (const std::string& end : ends_of(text)) {
      if (const auto found = exact_.find(end); found != exact_.end()) return found->second;
      if (const auto found = loose_.find(folded(end)); found != loose_.end()) return found->second;
    }
    return std::nullopt;
  }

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

struct Outline {
  /// The rows before the first file that may be a title, the header or units.
  std::vector<Row> head;
  /// A sample of those that name a file.
  std::vector<Row> rows;
};

/// Whether the row is no data. One that has a number must also have a word where the `rows` of data have
/// none.
bool is_heading(const Row& row, std::span<const Row> rows, std::size_t file_column = nowhere) {
  const auto is_word = [](const std::string& text) { return !text.empty() && !is_numeric(text); };
  const auto heads = [&](std::size_t column) {
    return is_word(cell(row, column)) &&
           (names_labels(row[column]) ||
            std::ranges::none_of(rows, is_word, [&](const Row& each) { return cell(each, column); }));
  };
  return std::ranges::none_of(row, is_numeric) ||
         std::ranges::any_of(columns_of(row, {}, file_column), heads);
}

Outline outline_of(const fs::path& path, const FileTable& table, const FileIndex& index) {
  constexpr std::size_t most_head_rows = 20;
  std::vector<Row> head;
  RowSample sample;
  TableReader reader(path, table.dialect);
  for (Row row; reader.next(row);) {
    const std::string name = cell(row, table.file_column);
    if (index.find(name) != nowhere) {
      sample.add(row);
    } else if (sample.rows.empty() && head.size() < most_head_rows && !names_image(name) &&
               !index.is_ambiguous(name) && row.size() > 1) {
      head.push_back(row);
    }
  }
  std::erase_if(head, [&](const Row& row) { return !is_heading(row, sample.rows, table.file_column); });
  return {table.dialect.is_json ? std::vector<Row>{reader.keys()} : head, std::move(sample.rows)};
}

/// As `find_columns`, for a table that must have labels.
Columns required_columns(const fs::path& path, char separator, const Row& header, std::span<const Row> rows,
                         std::size_t other, const std::string& wanted) {
  Columns columns = find_columns(path, separator, header, rows, columns_of(header, rows, other), wanted);
  if (!wanted.empty()) return columns;
  if (columns.label == nowhere)
    throw InputError("{}: there is no column of labels; name or number one with --label-column",
                     path.string());
  if (std::ranges::all_of(rows, [&](const Row& row) { return cell(row, columns.label).empty(); }))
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
  const auto is_above_data = [&](const Row& each) {
    return is_heading(each, sample.rows) && !contains(sample.rows, each);
  };
  const bool has_header = extra > 0 && extra <= most_head_rows && is_above_data(head[extra - 1]);
  require_count(path, has_header ? count : count + extra, count);
  sample.rows.insert(sample.rows.begin(), head.begin() + extra, head.end());
  head.resize(extra);
  std::erase_if(head, std::not_fn(is_above_data));
  const Row header = header_among(path, head, column);
  const Columns columns = required_columns(path, dialect.separator, header, sample.rows, nowhere, column);
  Labels labels;
  labels.source = path;
  labels.columns =
      fmt::format("Columns of {}: the labels are in {}.", path.filename().string(), columns.describe(header));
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
  const auto [head, sample] = outline_of(table, found, index);
  const Row header = header_among(table, head, column);
  const Columns columns =
      required_columns(table, found.dialect.separator, header, sample, found.file_column, column);
  // For each file, the number of its row, and its label and that label's name.
  std::map<std::size_t, std::pair<std::int64_t, Row>> labelled;
  TableReader reader(table, found.dialect);
  for (Row row; reader.next(row);) {
    const std::string name = cell(row, found.file_column);
    const std::size_t file = index.find(name);
    if (file == nowhere) {
      if (index.is_ambiguous(name))
        throw InputError("{}, row {}: several images are called {}; give its folder and its extension",
                         table.string(), reader.number(), one_line(name, 100));
      const bool is_missing = names_image(name) || (!labelled.empty() && !name.empty() && row != header);
      if (is_missing && result.missing++ == 0) result.first_missing = name;
      continue;
    }
    const Row label{columns.label_of(row, table, reader.number()), cell(row, columns.name)};
    const Row& first = labelled.try_emplace(file, reader.number(), label).first->second.second;
    if (comparable(first[0]) != comparable(label[0]))
      throw InputError("{}, row {}: {} has two labels, '{}' and '{}'; multi-label data is not supported",
                       table.string(), reader.number(), name, first[0], label[0]);
  }
  result.labels.source = table;
  result.labels.columns =
      fmt::format("Columns of {}: the images are in {}, and the labels in {}.", table.filename().string(),
                  column_name(header, found.file_column), columns.describe(header));
  for (const auto& [file, entry] : labelled) {
    result.files.push_back(file);
    Columns{0, 1}.add_to(result.labels, entry.second, entry.first);
  }
  return result;
}

bool seems_to_label(const fs::path& table, const fs::path& folder, const std::vector<fs::path>& files,
                    bool is_named_so) try {
  const FileIndex index(folder, files);
  const FileTable found = likeliest_table(table, index);
  // Prose may mention a few of them.
  if (found.merit.first < std::min<std::size_t>((files.size() + 1) / 2, 10)) return false;
  const Outline outline = outline_of(table, found, index);
  const Row header = outline.head.empty() ? Row() : std::ranges::max(outline.head, {}, &Row::size);
  return std::ranges::any_of(columns_of(header, outline.rows, found.file_column), [&](std::size_t column) {
    std::set<std::string> values;
    std::size_t filled = 0;
    for (const Row& row : outline.rows) {
      if (cell(row, column).empty()) continue;
      values.insert(row[column]);
      ++filled;
    }
    const bool repeats = values.size() > 1 && 2 * values.size() <= filled;
    return filled > 0 && (is_named_so || repeats) && !is_bookkeeping(header, outline.rows, column);
  });
} catch (const InputError&) {
  // It is no table at all.
  return false;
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
