#include "model/data/label_file.hpp"

#include <fmt/ranges.h>
#include <utf8proc.h>

#include <climits>

#include <numeric>
#include "base/text.hpp"
#include "graph/array_file.hpp"
#include "model/data/image_file.hpp"
#include "model/data/label_columns.hpp"
#include "model/data/mat_file.hpp"
#include "model/data/names.hpp"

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

/// Whether the row is no data. One that has a number must also have a word where the `rows` of data have
/// none.
bool is_heading(const Row& row, std::span<const Row> rows, std::size_t file_column = nowhere) {
  const auto is_word = [](const std::string& text) { return !text.empty() && !is_numeric(text); };
  for (std::size_t column = 0; column < row.size(); ++column) {
    const auto cell_of = [&](const Row& each) { return cell(each, column); };
    if (column != file_column && is_word(row[column]) &&
        (names_labels(row[column]) || std::ranges::none_of(rows, is_word, cell_of)))
      return true;
  }
  return std::ranges::none_of(row, is_numeric);
}

struct FileTable {
  /// Its sample is of the rows that name a file.
  Table table;
  std::size_t file_column = 0;
  /// How many files it names, and then whether there is anything beside them.
  std::pair<std::size_t, bool> merit;
};

/// The reading and the column that name the most files, if any names one.
std::optional<FileTable> table_of_files(const fs::path& path, const FileIndex& index) {
  // The rows from the first that names a file are enough to tell.
  constexpr std::int64_t telling_rows = 2000;
  std::optional<FileTable> best;
  std::int64_t last_row = INT64_MAX;
  for (const Table& table : Table::readings(path, ",;\t| ")) {
    std::map<std::size_t, std::set<std::size_t>> named;
    std::int64_t excess_of_wide_rows = 0;
    const auto reader = table.read();
    for (Row row; reader->number < last_row && reader->next(row);) {
      excess_of_wide_rows += row.size() > 1 ? 1 : -1;
      for (std::size_t column = 0; column < row.size(); ++column) {
        if (const std::size_t file = index.find(row[column]); file != nowhere) named[column].insert(file);
      }
      if (!named.empty()) last_row = std::min(last_row, reader->number + telling_rows);
    }
    for (const auto& [column, files] : named) {
      if (const std::pair merit(files.size(), excess_of_wide_rows >= 0); !best || merit > best->merit)
        best = {table, column, merit};
    }
  }
  if (best)
    best->table.take_sample(
        [&](const Row& row) { return index.find(cell(row, best->file_column)) != nowhere; });
  return best;
}

/// What comes before the first image is no data.
void take_head(FileTable& found, const FileIndex& index, const std::string& wanted) {
  constexpr std::ptrdiff_t most_head_rows = 20;
  Table& table = found.table;
  const auto data = std::ranges::find_if(table.start, [&](const Row& row) {
    const std::string name = cell(row, found.file_column);
    return names_image(name) || index.find(name) != nowhere || index.is_ambiguous(name);
  });
  const auto may_head = [&](const Row& row) {
    return row.size() > 1 && is_heading(row, table.sample, found.file_column);
  };
  table.take_head(std::min(data - table.start.begin(), most_head_rows), may_head, wanted);
}

/// By the innermost folder that tells.
std::optional<Part> part_of_file(const fs::path& file) {
  std::optional<Part> part;
  for (const fs::path& folder : file.parent_path()) {
    if (const std::optional<Part> own = part_hinted(folder.string(), /*is_whole=*/true)) part = own;
  }
  return part;
}

void require_count(const std::string& source, std::int64_t labels, std::int64_t images) {
  if (labels != images)
    throw InputError("{}: it has {} for {}", source, counted(labels, "label"), counted(images, "image"));
}

Labels read_ordered_table(const fs::path& path, std::int64_t count, const DataOptions& options) {
  constexpr std::int64_t most_head_rows = 4;
  // A comma may also be part of a number or a name.
  const std::vector<Table> readings = Table::readings(path, ",;\t|");
  Table table = readings.front();
  for (const Table& other : readings) {
    if (2 * other.split_rows() > other.start.size()) table = other;
  }
  const std::int64_t extra = table.take_sample() - count;
  // A title, a header and units may come first. A longer list of labels must not pass for those.
  const auto below =
      std::span(table.start).subspan(std::min<std::size_t>(most_head_rows, table.start.size()));
  const auto is_above_data = [&](const Row& row) { return is_heading(row, below) && !contains(below, row); };
  const bool has_head =
      table.is_delimited() && extra > 0 && extra <= most_head_rows && is_above_data(table.start[extra - 1]);
  require_count(path, has_head ? count : count + extra, count);
  table.take_head(extra, is_above_data, options.label_column);
  table.take_sample();
  const Columns columns = find_columns(table, columns_of(table), options, Labelling::required);
  Labels labels;
  labels.source = path;
  labels.columns = fmt::format("Columns of {}: the labels are in {}.", path.filename().string(),
                               columns.describe(table.header));
  const auto reader = table.read();
  for (Row row; reader->next(row);) columns.add_to(labels, row, reader->number);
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

LabelledFiles read_file_labels(const fs::path& path, const fs::path& folder,
                               const std::vector<fs::path>& files, const DataOptions& options) {
  const FileIndex index(folder, files);
  std::optional<FileTable> found = table_of_files(path, index);
  LabelledFiles result;
  if (!found) return result;
  take_head(*found, index, options.label_column);
  const Table& table = found->table;
  const Columns columns =
      find_columns(table, columns_of(table, found->file_column), options, Labelling::required);
  result.labels.source = path;
  const std::optional<Part> own_part = part_hinted(folder.filename().string(), /*is_whole=*/true);
  // For each file, the number of its row and its cells.
  std::map<std::size_t, std::pair<std::int64_t, Row>> labelled;
  const auto reader = table.read();
  for (Row row; reader->next(row);) {
    const std::string name = cell(row, found->file_column);
    const std::size_t file = index.find(name);
    if (file == nowhere) {
      if (index.is_ambiguous(name))
        throw InputError("{}, row {}: several images are called {}; give its folder and its extension",
                         path.string(), reader->number, one_line(name, 100));
      const bool is_missing =
          names_image(name) || (!labelled.empty() && !name.empty() && row != table.header);
      if (is_missing && result.missing++ == 0) result.first_missing = name;
      continue;
    }
    // One table may list train/1.png and test/1.png. But a class may be called "train".
    if (const auto part = own_part && mentions(name, "/") ? part_of_file(name) : std::nullopt;
        part && part != own_part && files[file].lexically_normal() != (folder / name).lexically_normal())
      continue;
    const Row cells = columns.cells_of(row, result.labels, reader->number);
    Row& first = labelled.try_emplace(file, reader->number, cells).first->second.second;
    if (comparable(first[0]) == comparable(cells[0])) continue;
    if (result.labels.several.empty())
      result.labels.several =
          fmt::format("{}, row {}: {} has two labels, '{}' and '{}', which is multi-label data",
                      path.string(), reader->number, name, first[0], cells[0]);
    first[0] += "|" + cells[0];
  }
  result.labels.columns =
      fmt::format("Columns of {}: the images are in {}, and the labels in {}.", path.filename().string(),
                  column_name(table.header, found->file_column), columns.describe(table.header));
  for (const auto& [file, entry] : labelled) {
    result.files.push_back(file);
    columns.add_cells(result.labels, entry.second, entry.first);
  }
  return result;
}

bool seems_to_label(const fs::path& path, const fs::path& folder, const std::vector<fs::path>& files,
                    bool is_named_so) try {
  const FileIndex index(folder, files);
  std::optional<FileTable> found = table_of_files(path, index);
  // Prose may mention a few of them.
  if (!found || found->merit.first < std::min<std::size_t>((files.size() + 1) / 2, 10)) return false;
  // With a column wanted, doubt about the header is no error.
  take_head(*found, index, "label");
  const Table& table = found->table;
  return std::ranges::any_of(columns_of(table, found->file_column), [&](std::size_t column) {
    std::set<std::string> values;
    std::size_t filled = 0;
    for (const Row& row : table.sample) {
      if (cell(row, column).empty()) continue;
      values.insert(row[column]);
      ++filled;
    }
    const bool repeats = values.size() > 1 && 2 * values.size() <= filled;
    return filled > 0 && (is_named_so || repeats) && !is_bookkeeping(table, column);
  });
} catch (const InputError&) {
  // It is no table at all.
  return false;
}

Labels labels_of(ArrayFile& array, std::int64_t count) {
  require_count(array.name(), array.size(), count);
  Labels labels;
  labels.source = array.name();
  const auto for_each_row = [&](const std::function<void(const at::Tensor&, std::int64_t number)>& visit) {
    constexpr std::int64_t rows_at_once = 4096;
    for (std::int64_t first = 0; first < count; first += rows_at_once) {
      const std::int64_t size = std::min(rows_at_once, count - first);
      const at::Tensor rows = array.rows(first, size).reshape({size, -1});
      if (rows.numel() == 0) throw InputError("{}: the labels are empty", array.name());
      for (std::int64_t number = first;
           const at::Tensor& row : (array.is_text() ? rows : rows.to(at::kDouble).contiguous()).unbind())
        visit(row, ++number);
    }
  };
  const auto numbers_in = [](const at::Tensor& row) {
    return std::span(row.const_data_ptr<double>(), row.numel());
  };
  if (!array.is_text() && array.rows(0, 1).numel() > 1) {
    for_each_row([&](const at::Tensor& row, std::int64_t number) {
      // Smoothed labels also add up to 1.
      const bool is_one_hot =
          std::abs(std::reduce(numbers_in(row).begin(), numbers_in(row).end()) - 1) < 0.01;
      if (!is_one_hot && labels.several.empty())
        labels.several = fmt::format("{}: row {} is not one-hot, as with multi-label data or a regression",
                                     array.name(), number);
    });
  }
  for_each_row([&](const at::Tensor& row, std::int64_t number) {
    if (array.is_text()) return labels.add(text_of(row));
    const std::span<const double> numbers = numbers_in(row);
    labels.add(numbers.size() == 1 || !labels.several.empty()
                   ? fmt::to_string(fmt::join(numbers, ","))
                   : std::to_string(std::ranges::max_element(numbers) - numbers.begin()),
               number);
  });
  return labels;
}

Labels read_ordered_labels(const fs::path& path, std::int64_t count, const DataOptions& options) {
  const std::string extension = lower_case(path.extension().string());
  if (names_table(path) || extension == ".txt") return read_ordered_table(path, count, options);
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
