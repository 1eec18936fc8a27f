#include "model/data/table.hpp"

#include <fmt/ranges.h>

#include <ranges>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "model/data/names.hpp"
#include "model/data/text_file.hpp"

namespace jostle::model {
namespace {

constexpr std::size_t start_bytes = 1 << 20;
constexpr std::size_t max_sample_bytes = 1 << 23;

/// GLUE's files quote nothing, so a quote that opens one row may seem to close in another.
bool quotes_between_tabs(const fs::path& path) {
  const auto count = [&](bool has_quoting) {
    std::map<std::size_t, std::int64_t> by_width{{0, 0}};
    std::int64_t rows = 0;
    const auto reader = open_rows(path, {'\t', has_quoting});
    for (Row row; reader->next(row); ++rows) ++by_width[row.size()];
    return std::pair(rows, rows - std::ranges::max(std::views::values(by_width)));
  };
  const auto [quoted, odd_quoted] = count(true);
  const auto [bare, odd_bare] = count(false);
  return bare <= quoted || odd_bare > odd_quoted;
}

/// Among rows that may also be titles or units.
Row header_among(const fs::path& path, std::span<const Row> rows, const std::string& wanted) {
  const auto is_word = [](const std::string& each) {
    return each.find_first_not_of("-–—?#%[]() ") != std::string::npos;
  };
  const auto spaced = [](const Row& row) {
    return std::ranges::count_if(row, [](const std::string& each) { return mentions(each, " "); });
  };
  const auto merit = [&](const Row& row) {
    return std::tuple(!wanted.empty() && std::ranges::count(row, comparable(wanted), comparable) > 0,
                      std::ranges::any_of(row, names_labels), std::ranges::count_if(row, is_word),
                      -spaced(row));
  };
  const auto label_column = [](const Row& row) {
    return std::ranges::find_if(row, names_labels) - row.begin();
  };
  const Row& header = *std::ranges::max_element(rows, {}, merit);
  const bool says_label = std::ranges::count(header, "label", comparable) > 0;
  for (const Row& rival : rows) {
    const bool has_labels = std::ranges::any_of(rival, names_labels);
    // What seems to be the header may be the units of a row above it. A title is narrower, or has spaces.
    const bool is_above = &rival < &header && header.size() > 2 && rival.size() >= header.size() &&
                          (!says_label || spaced(rival) == 0);
    const bool agrees = has_labels && label_column(rival) == label_column(header);
    if (wanted.empty() && !agrees && (is_above || (has_labels && merit(rival) == merit(header)))) {
      throw InputError(
          "{}: the header could be the row '{}' or the row '{}'; name the labels with --label-column",
          path.string(), one_line(fmt::to_string(fmt::join(header, ",")), 80),
          one_line(fmt::to_string(fmt::join(rival, ",")), 80));
    }
  }
  return header;
}

}  // namespace

bool names_table(const fs::path& path) {
  return contains(std::array{".csv", ".tsv", ".jsonl", ".parquet"}, lower_case(path.extension().string()));
}

Dialect::Format format_of(const fs::path& path) {
  const std::string start = TextPieces(path).next();
  const std::string extension = lower_case(path.extension().string());
  if (extension == ".parquet" || start.starts_with("PAR1\x15")) return Dialect::Format::parquet;
  const std::string words = one_line(start, 10);
  const bool is_json = mentions(extension, "json") || words.starts_with("{\"") || words.starts_with("{ \"");
  return is_json ? Dialect::Format::json : Dialect::Format::delimited;
}

std::vector<Table> Table::readings(const fs::path& path, std::string_view separators) {
  const std::string text = TextPieces(path).next();
  const Dialect::Format format = format_of(path);
  std::vector<Table> tables;
  for (const char separator : separators) {
    if (format == Dialect::Format::delimited && (separator == ',' || contains(text, separator)))
      tables.emplace_back(path, Dialect{separator, separator != '\t' || quotes_between_tabs(path)});
  }
  if (tables.empty()) tables.emplace_back(path, Dialect{.format = format});
  return tables;
}

Table Table::likeliest(const fs::path& path) {
  return std::ranges::max(readings(path, "\t;,|"), {}, &Table::split_rows);
}

Table::Table(fs::path file, Dialect given) : path(std::move(file)), dialect(given) {
  const auto reader = read();
  std::size_t bytes = 0;
  for (Row row; (bytes < start_bytes || start.size() <= 2 * most_title_rows) && reader->next(row);) {
    for (const std::string& each : start.emplace_back(row)) bytes += each.size() + 1;
  }
  header = reader->keys;
}

std::size_t Table::split_rows() const {
  return std::ranges::count_if(start, [](const Row& row) { return row.size() > 1; });
}

void Table::take_head(std::size_t count, const RowTest& may_head, const std::string& wanted) {
  if (!is_delimited()) return;
  const auto data = start.begin() + static_cast<std::ptrdiff_t>(count);
  std::vector<Row> candidates;
  std::copy_if(start.begin(), data, std::back_inserter(candidates), may_head);
  if (!candidates.empty()) header = header_among(path, candidates, wanted);
  start.erase(start.begin(), data);
  head_rows_ += count;
}

void Table::take_header(const RowTest& is_header) {
  // A title may have the same words.
  std::size_t count = std::min(most_title_rows + 1, start.size());
  while (count > 0 && !is_header(start[count - 1])) --count;
  take_head(count, [&](const Row& row) { return &row == &start[count - 1]; });
}

std::int64_t Table::take_sample(const RowTest& keep) {
  // An odd stride does not keep step with labels that alternate.
  constexpr int thinning = 3;
  std::int64_t kept = 0;
  std::int64_t stride = 1;
  std::size_t bytes = 0;
  sample.clear();
  const auto reader = read();
  for (Row row; reader->next(row);) {
    if (!keep(row) || kept++ % stride != 0) continue;
    for (const std::string& each : sample.emplace_back(row)) bytes += sizeof(std::string) + each.size();
    if (bytes <= max_sample_bytes || sample.size() < 2) continue;
    for (std::size_t i = thinning; i < sample.size(); i += thinning)
      sample[i / thinning] = std::move(sample[i]);
    sample.resize((sample.size() + thinning - 1) / thinning);
    stride *= thinning;
    bytes /= thinning;
  }
  // Any record may bring another key.
  if (!is_delimited()) header = reader->keys;
  return kept;
}

std::unique_ptr<RowReader> Table::read() const {
  std::unique_ptr<RowReader> reader = open_rows(path, dialect);
  Row row;
  for (std::size_t i = 0; i < head_rows_; ++i) reader->next(row);
  return reader;
}

}  // namespace jostle::model
