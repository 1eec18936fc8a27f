#include "model/data/sentence_layout.hpp"

#include <fmt/ranges.h>

#include <regex>

#include "base/errors.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "model/data/names.hpp"
#include "model/data/text_file.hpp"

namespace jostle::model {
namespace {

constexpr std::size_t longest_name = 40;
/// For a model that does not declare its classes.
constexpr std::int64_t usual_most_labels = 20;

bool names_texts(const std::string& heading) {
  constexpr std::array nouns{"text",    "sentence", "review",   "content", "comment", "tweet",     "message",
                             "body",    "document", "question", "phrase",  "input",   "utterance", "headline",
                             "article", "post",     "feedback", "premise", "query",   "hypothesis"};
  return std::ranges::any_of(words_of(heading), [&](std::string word) {
    word.erase(word.find_last_not_of("0123456789s") + 1);
    return contains(nouns, word) || contains(nouns, word + "s");
  });
}

/// Whether the column says where a text is from, unless its values show otherwise.
bool names_origin(const std::string& heading) {
  constexpr std::array words{"id",   "author",   "user", "username",  "source",   "url",   "link",
                             "file", "date",     "time", "timestamp", "created",  "year",  "month",
                             "day",  "language", "lang", "country",   "location", "length"};
  return std::ranges::any_of(words_of(heading),
                             [&](const std::string& word) { return contains(words, word); });
}

/// Whether the row's cells are short names, of which one is known or was asked for.
bool is_header(const Row& row, const DataOptions& options) {
  // A short text beside its numeric label must not pass for one, and a column may be called 2024.
  const bool has_number = std::ranges::any_of(row, is_numeric);
  const auto is_known = [&](const std::string& heading) {
    const auto is_in = [&](const std::string& list) {
      return comparable(heading) == comparable(list) ||
             contains(map_to_vector(split(list, ","), comparable), comparable(heading));
    };
    const bool is_wanted = !heading.empty() && (is_in(options.text_column) || is_in(options.label_column));
    const std::size_t words = split(heading, " ").size();
    if (has_number) return row.size() > 2 && words == 1 && names_texts(heading);
    return is_wanted || (words <= 2 && (names_texts(heading) || mentions_labels(heading)));
  };
  return std::ranges::all_of(row, [](const std::string& each) { return each.size() <= longest_name; }) &&
         std::ranges::any_of(row, is_known);
}

/// What most of a column's cells are like.
class Column {
 public:
  Column(std::span<const Row> rows, std::size_t column) : rows_(std::ssize(rows)) {
    for (const Row& row : rows) {
      if (column >= row.size() || row[column].empty()) continue;
      const std::string& text = row[column];
      const bool is_number = text.size() <= longest_name && is_numeric(text);
      ++filled_;
      numbers_ += is_number ? 1 : 0;
      fractions_ += is_number && text.find_first_of(".,") != std::string::npos ? 1 : 0;
      spaced_ += mentions(text, " ") || text.size() > longest_name ? 1 : 0;
      // Some scripts have no spaces.
      const auto foreign = std::ranges::count_if(text, [](unsigned char letter) { return letter >= 0x80; });
      sentences_ += std::ranges::count(text, ' ') >= 2 || foreign >= 18 ? 1 : 0;
      values_.insert(lower_case(text.substr(0, 2 * longest_name)));
    }
  }

  bool is_empty() const { return filled_ == 0; }
  bool has_words() const { return 2 * numbers_ < filled_; }
  bool has_phrases() const { return has_words() && 2 * spaced_ > filled_; }
  bool is_prose() const { return has_phrases() && !repeats(); }
  bool may_be_labels(std::int64_t classes) const {
    const bool is_few =
        std::ssize(values_) <= (classes > 0 ? std::max<std::int64_t>(classes, 2) : usual_most_labels);
    return filled_ > 0 && is_few && (spaced_ == 0 || repeats());
  }
  /// Whether it has a few values, though perhaps more than there are classes, as ratings or a typo give.
  bool is_category(std::int64_t classes) const {
    return filled_ > 0 && repeats() && std::ssize(values_) <= classes + usual_most_labels;
  }
  bool has_fractions() const { return 2 * fractions_ > filled_; }
  /// Whether most rows have a text of their own in it.
  bool has_sentences() const { return 2 * sentences_ > rows_ && !is_category(0); }
  bool is_numbers() const { return filled_ > 0 && numbers_ == filled_; }
  bool has(const std::string& value) const { return values_.contains(lower_case(value)); }
  bool repeats() const { return 2 * std::ssize(values_) <= filled_; }

 private:
  std::int64_t rows_;
  std::int64_t filled_ = 0;
  std::int64_t numbers_ = 0;
  std::int64_t fractions_ = 0;
  std::int64_t sentences_ = 0;
  std::int64_t spaced_ = 0;
  std::set<std::string> values_;
};

/// Whether the first of the rows gives the units or types of the columns, as "str,int" does.
bool starts_with_units(std::span<const Row> rows) {
  static const std::regex unit(
      R"([\[(<].*[\])>]|[-#]+|–|—|(free[- ]?)?(text|string|str)|utf-?8|object|varchar|chars|characters|words|tokens)",
      std::regex::icase);
  if (rows.size() < 2) return false;
  const Row& row = rows.front();
  bool has_unit = false;
  for (std::size_t position = 0; position < row.size(); ++position) {
    const std::string& text = row[position];
    if (text.empty()) continue;
    const Column below(rows.subspan(1), position);
    if (text.size() > longest_name || split(text, " ").size() > 3 || is_numeric(text) || below.has(text))
      return false;
    has_unit |= below.is_numbers() || std::regex_match(text, unit);
  }
  return has_unit;
}

/// The commonest number of cells, and how many rows have it.
std::pair<std::size_t, std::size_t> usual_width(std::span<const Row> rows) {
  std::map<std::size_t, std::size_t> counts{{0, 0}};
  for (const Row& row : rows) ++counts[row.size()];
  return *std::ranges::max_element(counts, {},
                                   [](const auto& each) { return std::pair(each.second, each.first); });
}

bool is_wide(const Row& row) { return row.size() > 1; }

/// Takes its head. False unless it has a header, or else regular rows with a column of labels or numbers.
bool settle_head(Table& table, const DataOptions& options) {
  const std::vector<Row>& rows = table.start;
  const auto [width, regular] = usual_width(rows);
  std::size_t head = 0;
  for (std::size_t i = 0; i < std::min(most_title_rows + 1, rows.size()); ++i) {
    const Row& row = rows[i];
    if (!is_wide(row) || !is_header(row, options)) continue;
    // A short text may look like a heading, but not its label.
    if (Column(std::span(rows).subspan(i + 1), row.size() - 1).has(row.back())) continue;
    head = i + 1;
  }
  table.take_head(head, is_wide, options.label_column);
  if (head > 0) return true;
  if (width < 2 || 10 * (regular + 1) < 8 * rows.size()) return false;
  table.take_head(std::ranges::find(rows, width, &Row::size) - rows.begin());
  bool is_table = !options.text_column.empty() || !options.label_column.empty();
  bool has_header = false;
  for (std::size_t position = 0; position < width; ++position) {
    const Column column(std::span(rows).subspan(1), position);
    const bool is_labels = column.is_category(options.classes);
    is_table |= is_labels || column.is_numbers() || Column(rows, position).may_be_labels(options.classes);
    has_header |= (is_labels || column.is_numbers()) && !column.has(rows[0][position]) &&
                  !is_numeric(rows[0][position]) && !rows[0][position].empty();
  }
  if (has_header) table.take_head(1, is_wide);
  return is_table;
}

Table single_column(const fs::path& path, const DataOptions& options) {
  const bool may_be_quoted = lower_case(path.extension().string()) == ".csv";
  Table table(path, {'\0', may_be_quoted});
  const auto is_heading = [&](const Row& row) {
    return is_header(row, options) && (may_be_quoted || !mentions(row.front(), " "));
  };
  const auto first = std::ranges::find_if(table.start, is_heading) - table.start.begin();
  if (first < std::min<std::ptrdiff_t>(std::ssize(table.start), 2)) table.take_head(first + 1, is_heading);
  return table;
}

void require_text(const fs::path& path) {
  const std::string start = TextPieces(path).next();
  const std::size_t nul = start.find('\0');
  if (nul == std::string::npos) return;
  if (!names_table(path) && !contains(std::array{".txt", ".json"}, lower_case(path.extension().string())))
    throw InputError("{}: the model reads texts, and this is no CSV, TSV, JSON Lines, Parquet or text file",
                     path.string());
  throw InputError("{}: line {} has a NUL byte, which is no text; remove it, or save the file again as UTF-8",
                   path.string(), std::ranges::count(std::string_view(start).substr(0, nul), '\n') + 1);
}

Table table_of_texts(const fs::path& path, const DataOptions& options) {
  if (format_of(path) != Dialect::Format::parquet) require_text(path);
  const auto merit = [](const Table& each) {
    return std::pair(!each.header.empty(), usual_width(each.start).second);
  };
  std::optional<Table> best;
  for (Table& table : Table::readings(path, "\t,;|")) {
    if (!table.is_delimited()) return table;
    if (settle_head(table, options) && (!best || merit(table) > merit(*best))) best = std::move(table);
  }
  if (best && !best->header.empty() && starts_with_units(best->start)) best->take_head(1);
  return best ? std::move(*best) : single_column(path, options);
}

/// Whether the headings are those of a pair's two sides in their order, as sentence1 and sentence2 are.
bool are_sides(const std::string& first, const std::string& second) {
  constexpr std::array pairs{"premise hypothesis", "text hypothesis",  "question sentence",
                             "question answer",    "question passage", "question context",
                             "question text",      "query passage",    "query document",
                             "query text",         "claim evidence",   "prompt response"};
  const auto stem = [](std::string heading) {
    std::erase_if(heading, [](char letter) { return letter == '1' || letter == '2'; });
    std::vector<std::string> words = words_of(heading);
    std::erase_if(words, [](const std::string& word) {
      return contains(std::array{"a", "b", "first", "second", "left", "right", "pair"}, word);
    });
    return fmt::to_string(fmt::join(words, " "));
  };
  const std::string one = stem(first);
  const std::string other = stem(second);
  return one == other ? lower_case(first) < lower_case(second) : contains(pairs, one + " " + other);
}

/// The other column if this one is headed as a side of a pair, or else `nowhere`.
std::size_t side_beside(const Table& table, std::size_t column) {
  const Row& header = table.header;
  for (std::size_t other = 0; column < header.size() && other < header.size(); ++other) {
    if ((are_sides(header[column], header[other]) || are_sides(header[other], header[column])) &&
        Column(table.sample, other).has_phrases())
      return other;
  }
  return nowhere;
}

/// The same whatever their headings, if another column has sentences too.
std::size_t texts_beside(const Table& table, std::size_t column) {
  const Row& header = table.header;
  for (const std::size_t other : columns_of(table, column)) {
    const std::string heading = cell(header, other);
    const bool is_remark = !names_texts(heading) && is_bookkeeping(table, other);
    if (!names_labels(heading) && !names_origin(heading) && !is_remark &&
        Column(table.sample, other).has_sentences())
      return other;
  }
  return nowhere;
}

/// One, or two with the reason why neither can be taken alone.
std::vector<std::size_t> find_text_columns(const Table& table, std::size_t width, std::string& doubt) {
  const Row& header = table.header;
  const fs::path& path = table.path;
  std::vector<std::size_t> headed;
  std::vector<std::size_t> prose;
  std::vector<std::size_t> worded;
  for (std::size_t position = 0; position < width; ++position) {
    const Column column(table.sample, position);
    const std::string heading = cell(table.header, position);
    if (!column.has_words() || (mentions_labels(heading) && !column.is_prose())) continue;
    if (names_texts(heading) && (column.is_prose() || words_of(heading).size() == 1))
      headed.push_back(position);
    if (column.is_prose()) prose.push_back(position);
    if (!column.repeats() || width == 1) worded.push_back(position);
  }
  const std::vector<std::size_t>& candidates = !headed.empty() ? headed : (!prose.empty() ? prose : worded);
  if (candidates.empty())
    throw InputError("{}: no column holds texts; name one with --text-column", path.string());
  Row names;
  for (const std::size_t position : candidates) {
    if (const std::size_t other = side_beside(table, position); other != nowhere) {
      const bool is_first = are_sides(header[position], header[other]);
      const std::vector<std::size_t> sides{is_first ? position : other, is_first ? other : position};
      doubt = fmt::format(
          "{}: its rows are sentence pairs ({}, {}), and nothing shows that the model reads those; if it "
          "does, "
          "give --task pairs, and otherwise name its column with --text-column",
          path.string(), one_line(header[sides[0]], 40), one_line(header[sides[1]], 40));
      return sides;
    }
    names.push_back(header.empty() ? std::to_string(position + 1) : one_line(cell(header, position), 40));
  }
  if (candidates.size() == 1) return candidates;
  doubt = fmt::format(
      "{}: several columns could hold the texts ({}); name or number one with --text-column, or two for a "
      "pair",
      path.string(), fmt::join(names, ", "));
  if (candidates.size() > 2) throw InputError("{}", doubt);
  return candidates;
}

/// The columns whose heading or values suit labels.
std::vector<std::size_t> possible_labels(const Table& table, std::size_t text, std::int64_t classes) {
  const std::vector<std::size_t> others = columns_of(table, text);
  std::vector<std::size_t> possible;
  std::vector<std::size_t> scores;
  for (const std::size_t position : others) {
    const Column column(table.sample, position);
    const std::string heading = cell(table.header, position);
    const bool is_only_other = table.header.empty() && others.size() == 1 && column.repeats();
    // Values that do not fit the model may still be what the user means by labels, and must be heard of.
    const bool may_be_meant = !names_origin(heading) && !is_bookkeeping(table, position);
    if (mentions_labels(heading) || column.may_be_labels(classes) || is_only_other ||
        (may_be_meant && (column.is_empty() || column.is_category(classes)))) {
      possible.push_back(position);
    } else if (may_be_meant && (column.has_fractions() || (classes == 1 && !column.has_words()))) {
      scores.push_back(position);
    }
  }
  const auto is_no_rival = [&](std::size_t position) { return is_bookkeeping(table, position); };
  return !scores.empty() && std::ranges::all_of(possible, is_no_rival) ? scores : possible;
}

}  // namespace

bool is_blank(std::string_view text) { return one_line(text, 1).empty(); }

SentenceLayout::SentenceLayout(const fs::path& path, const DataOptions& options)
    : table(table_of_texts(path, options)) {
  if (table.take_sample() == 0) throw InputError("{}: it holds no texts", path.string());
  width = std::max(table.header.size(), usual_width(table.sample).first);
  const std::vector<std::size_t> texts = options.text_column.empty()
                                             ? find_text_columns(table, width, second_text.doubt)
                                             : columns_named(table, options.text_column);
  if (texts.size() > 2)
    throw InputError("--text-column {}: a model reads one text or two", options.text_column);
  text = texts.front();
  second = texts.size() == 2 ? texts.back() : side_beside(table, text);
  if (second == nowhere) second = texts_beside(table, text);
  if (second != nowhere) {
    second_text.headings =
        fmt::format("{}, {}", column_name(table.header, text), column_name(table.header, second));
    second_text.is_side = options.text_column.empty() && second == side_beside(table, text);
    second_text.is_named = texts.size() == 2 && !options.text_column.empty();
  }
  // A row with too many cells is an error of its own.
  std::erase_if(table.sample,
                [&](const Row& row) { return is_blank(cell(row, text)) || row.size() > width; });
  std::vector<std::size_t> possible = possible_labels(table, text, options.classes);
  if (texts.size() == 2) std::erase(possible, second);
  if (options.labels.empty()) labels = find_columns(table, possible, options, Labelling::optional);
  // The layout lasts as long as the run.
  table.start.clear();
  table.sample.clear();
}

}  // namespace jostle::model
