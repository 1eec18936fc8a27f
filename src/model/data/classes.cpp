#include "model/data/classes.hpp"

#include <numeric>
#include <regex>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "model/data/names.hpp"
#include "model/data/text_file.hpp"

namespace jostle::model {
namespace {

constexpr std::size_t max_name_bytes = 1000;

bool is_number(const std::string& text) { return parse_number(text).has_value(); }

/// What two spellings of a class share. A number keeps its sign and its point.
std::string key_of(const std::string& name) {
  const std::optional<double> number = parse_number(name);
  return number ? fmt::format("{}", *number) : comparable(folded(name));
}

/// If each line starts with its own number, from 0 or from 1: the rest of each, in that order.
std::vector<std::string> by_leading_number(std::vector<std::string> lines) {
  static const std::regex numbered(R"(\{?(\d{1,9})(?:\s*[:,;.)]\s*|\s+)(\S.*))");
  std::map<std::size_t, std::string> rests;
  for (const std::string& line : lines) {
    if (std::smatch match; std::regex_match(line, match, numbered))
      rests[std::stoul(match.str(1))] = match.str(2);
  }
  // One line more is a header.
  if (rests.size() < 2 || rests.size() + 1 < lines.size() || rests.begin()->first > 1 ||
      rests.rbegin()->first - rests.begin()->first + 1 != rests.size())
    return lines;
  lines.clear();
  for (const auto& [number, rest] : rests) lines.push_back(rest);
  return lines;
}

/// The whole, and each synonym of a line such as "n01440764 tench, Tinca tinca".
std::vector<std::string> spellings_of(const std::string& line) {
  static const std::regex parts(R"((?:(n\d{8})[ _-]?)?['"]?(.*?)['"]?[,;}]*)");
  const std::string plain = one_line(line, max_name_bytes);
  std::smatch match;
  if (!std::regex_match(plain, match, parts) || match.length(2) == 0) return {plain};
  std::vector<std::string> spellings;
  for (const std::string& synonym : split(match.str(2), ",")) spellings.push_back(one_line(synonym));
  spellings.insert(spellings.end(), {match.str(2), plain});
  if (match[1].matched) spellings.push_back(match.str(1));
  return spellings;
}

ClassList list_in_json(const fs::path& path, const std::string& text) {
  Json document = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  bool is_by_number = false;
  for (const char* key : {"id2label", "label_names"}) {
    if (!document.is_object() || !document.contains(key)) continue;
    document = Json(document.at(key));
    is_by_number = true;
  }
  if (!is_by_number && document.is_object() && std::ranges::all_of(document, &Json::is_number_integer)) {
    Json by_number = Json::object();
    for (const auto& [name, number] : document.items()) by_number[to_text(number)] = name;
    document = by_number;
  }
  // The one name of a single score may be given as that of class 1.
  if (document.is_object() && document.size() == 1 && document.contains("1"))
    document = Json::array({document.at("1")});
  ClassList list;
  while (document.is_structured() && list.size() < document.size()) {
    Json entry =
        document.is_array() ? document[list.size()] : document.value(std::to_string(list.size()), Json());
    if (entry.is_number() || entry.is_boolean()) entry = to_text(entry);
    const bool is_pair =
        entry.is_array() && entry.size() == 2 && entry[0].is_string() && entry[1].is_string();
    if (!is_pair && !entry.is_string()) break;
    list.push_back(spellings_of(is_pair ? entry[0].get<std::string>() + " " + entry[1].get<std::string>()
                                        : entry.get<std::string>()));
  }
  if (list.empty() || list.size() < document.size())
    throw InputError("{}: not a list of class names, or a table of them by number", path.string());
  return list;
}

/// The one class whose name starts with these three letters, as "positive" does with IMDB's "pos".
std::set<std::int64_t> abbreviated_by(const std::string& start, const ClassList& list) {
  constexpr std::size_t most_classes = 5;
  std::set<std::int64_t> columns;
  if (start.size() != 3 || list.size() > most_classes || is_number(start)) return columns;
  for (std::int64_t column = 0; column < std::ssize(list); ++column) {
    if (comparable(list[column].front()).starts_with(start)) columns.insert(column);
  }
  if (columns.size() > 1) columns.clear();
  return columns;
}

/// The one name of two classes is that of class 1, as a single score is. The `labels` may name the other.
ClassList with_class_zero(ClassList list, const std::vector<std::string>& labels) {
  const std::string name = list.front().front();
  std::vector<std::string> others = labels;
  std::erase_if(others, [&](const std::string& label) { return names_class(list, label); });
  const bool is_named = labels.size() == 2 && others.size() == 1 && !is_number(others.front());
  list.insert(list.begin(),
              {is_named ? others.front() : "not " + name, "not " + name, "no " + name, "non " + name});
  return list;
}

bool suits(const ClassList& list, std::int64_t classes) {
  return std::ssize(list) == classes || std::ssize(list) + 1 == classes;
}

}  // namespace

ClassList read_class_list(const fs::path& path) {
  const std::string text = read_text(path);
  if (lower_case(path.extension().string()) == ".json") return list_in_json(path, text);
  std::vector<std::string> lines;
  for (const std::string& line : split(text, "\n")) {
    if (!one_line(line).empty()) lines.push_back(one_line(line, max_name_bytes));
  }
  ClassList list;
  std::ranges::transform(by_leading_number(std::move(lines)), std::back_inserter(list), spellings_of);
  if (list.empty()) throw InputError("{}: the list of classes is empty", path.string());
  return list;
}

ClassList find_class_list(std::vector<fs::path> files, const std::vector<fs::path>& folders,
                          std::int64_t classes) {
  for (const fs::path& folder : folders) {
    for (const char* name :
         {"classes.txt", "class_names.txt", "labels.txt", "synset.txt", "imagenet_classes.txt",
          "batches.meta.txt", "classes.json", "imagenet_class_index.json", "config.json"})
      files.push_back(folder / name);
  }
  for (const fs::path& file : files) {
    try {
      if (ClassList list = read_class_list(file); suits(list, classes)) return list;
    } catch (const InputError&) {
      // It is absent, or some other kind of file.
    }
  }
  return {};
}

bool names_class(const ClassList& list, const std::string& name) {
  return std::ranges::any_of(list, [&](const auto& spellings) {
    return std::ranges::find(spellings, key_of(name), key_of) != spellings.end();
  });
}

LabelReader::LabelReader(const Labels& labels, ClassList list, bool is_binding, std::int64_t classes,
                         std::optional<std::int64_t> offset)
    : labels_(labels), list_(std::move(list)), classes_(classes), offsets_{offset.value_or(0)} {
  if (!list_.empty() && !suits(list_, classes))
    throw InputError("--classes lists {}, and the model has {}", counted(std::ssize(list_), "class"),
                     classes);
  const std::vector<std::string>& texts = labels.texts();
  if (list_.size() == 1) list_ = with_class_zero(std::move(list_), texts);
  const auto is_column = [&](const std::string& text) {
    const double column = parse_number(text).value_or(NAN) + static_cast<double>(offsets_.front());
    return column == std::trunc(column) && column >= 0 && column < static_cast<double>(classes);
  };
  const auto as_columns = [&] {
    Meanings meanings;
    for (const std::string& text : texts)
      meanings.push_back({static_cast<std::int64_t>(parse_number(text).value_or(0))});
    return meanings;
  };
  // Where the classes are called by numbers, a label is a name too.
  const auto is_listed = [&](const std::string& text) { return names_class(list_, text); };
  const bool lists_numbers =
      (is_binding &&
       std::ranges::all_of(list_, [](const auto& spellings) { return is_number(spellings.front()); })) ||
      (!offset && std::ranges::all_of(texts, is_number) && std::ranges::all_of(texts, is_listed));
  const auto outside = std::ranges::find_if_not(texts, is_column);
  if (lists_numbers || !std::ranges::all_of(texts, is_number)) {
    match_list(is_binding);
    if (!is_binding && lists_numbers && outside == texts.end()) as_columns_ = as_columns();
  } else if (outside == texts.end()) {
    meanings_ = as_columns();
  } else {
    const double number = parse_number(*outside).value_or(0);
    const bool counts_from_one =
        number + static_cast<double>(offsets_.front()) == static_cast<double>(classes) &&
        !contains(texts, "0");
    throw InputError("{}: the label {} is outside the model's {} classes, which are numbered from 0 to {}{}",
                     labels.place_of(outside - texts.begin()), *outside, classes, classes - 1,
                     number != std::trunc(number) ? "; for a regression, give --task"
                     : counts_from_one            ? "; if the labels count from 1, add --set label_offset=-1"
                                                  : "");
  }
  // TensorFlow's ImageNet models put a background class first.
  const bool may_have_background = classes == 1001 || std::ssize(list_) + 1 == classes;
  const bool has_room =
      std::ranges::none_of(meanings_, [&](const auto& columns) { return contains(columns, classes - 1); });
  if (!offset && may_have_background && has_room)
    offsets_ =
        std::ssize(list_) == classes ? std::vector<std::int64_t>{0, 1} : std::vector<std::int64_t>{1, 0};
}

void LabelReader::match_list(bool is_binding) {
  std::map<std::string, std::set<std::int64_t>> by_name;
  for (std::size_t column = 0; column < list_.size(); ++column) {
    for (const std::string& spelling : list_[column])
      by_name[key_of(spelling)].insert(static_cast<std::int64_t>(column));
  }
  const std::vector<std::string>& texts = labels_.texts();
  // "dog, cat" is two labels. "projectile, missile" is one where most such lists name other things too.
  std::int64_t votes_for_synonyms = 0;
  for (const std::string& text : texts) {
    const std::vector<std::string> parts = split(text, ",");
    const auto is_class = [&](const std::string& part) { return !by_name[key_of(one_line(part))].empty(); };
    if (parts.size() > 1) votes_for_synonyms += std::ranges::all_of(parts, is_class) ? -1 : 1;
  }
  for (const std::string& text : texts) {
    std::set<std::int64_t> columns = by_name[key_of(text)];
    std::set<std::set<std::int64_t>> named;
    for (const std::string& part : split(text, votes_for_synonyms > 0 ? ";|" : ",;|"))
      named.insert(by_name[key_of(one_line(part))]);
    named.erase(std::set<std::int64_t>());
    // Two classes may share a synonym.
    const auto share_one = [&] {
      return std::ranges::any_of(*named.begin(), [&](std::int64_t column) {
        return std::ranges::all_of(named, [&](const auto& each) { return each.contains(column); });
      });
    };
    if (columns.empty() && named.size() > 1 && !share_one())
      throw InputError("{}: '{}' names several classes; for a multi-label head, give --task",
                       labels_.place_of(meanings_.size()), one_line(text, 60));
    if (columns.empty()) columns = by_name[key_of(spellings_of(text).front())];
    if (columns.empty()) columns = abbreviated_by(comparable(text), list_);
    meanings_.emplace_back(columns.begin(), columns.end());
  }
  const auto unknown = std::ranges::find(meanings_, std::vector<std::int64_t>());
  if (unknown == meanings_.end()) return;
  const bool has_numbers = 2 * std::ranges::count_if(texts, is_number) > std::ssize(texts) &&
                           !std::ranges::all_of(texts, is_number);
  if (has_numbers || is_binding ||
      std::ranges::any_of(meanings_, [](const auto& columns) { return !columns.empty(); })) {
    const auto label = has_numbers ? std::ranges::find_if_not(texts, is_number) - texts.begin()
                                   : unknown - meanings_.begin();
    throw InputError("{}: the label '{}' is outside the model's {} classes{}", labels_.place_of(label),
                     texts[label], classes_,
                     split(texts[label], " ,;|").size() > 1 ? "; for a multi-label head, give --task" : "");
  }
  if (std::ssize(texts) > classes_) {
    std::vector<std::int64_t> counts(texts.size());
    for (std::int64_t index = 0; index < labels_.size(); ++index) {
      if (labels_.of(index) != Labels::none) ++counts[labels_.of(index)];
    }
    const auto rarest = std::ranges::min_element(counts) - counts.begin();
    throw InputError(
        "{}: there are {} different labels, such as '{}', so some are outside the model's {} classes; for a "
        "multi-label head, give --task",
        labels_.place_of(rarest), texts.size(), one_line(texts[rarest], 60), classes_);
  }
  meanings_.clear();
}

LabelReader::Meanings LabelReader::in_alphabetical_order() const {
  std::vector<std::string> sorted = labels_.texts();
  std::ranges::sort(sorted);
  Meanings meanings;
  for (const std::string& text : labels_.texts())
    meanings.push_back({std::ranges::lower_bound(sorted, text) - sorted.begin()});
  return meanings;
}

LabelReader::Meanings LabelReader::by_votes(const Votes& votes) const {
  std::vector<std::pair<std::pair<int, std::int64_t>, int>> ranked(votes.begin(), votes.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
  Meanings meanings(labels_.texts().size());
  std::set<std::int64_t> taken;
  for (const auto& [pair, count] : ranked) {
    const auto [label, column] = pair;
    if (meanings[label].empty() && taken.insert(column).second) meanings[label] = {column};
  }
  std::int64_t next = 0;
  for (std::vector<std::int64_t>& columns : meanings) {
    while (columns.empty() && taken.contains(next)) ++next;
    if (columns.empty()) columns = {next++};
  }
  return meanings;
}

LabelReader::Reading LabelReader::apply(const Meanings& meanings, std::int64_t offset,
                                        std::span<const std::int64_t> indices,
                                        std::span<const std::int64_t> predictions) const {
  Reading reading{.offset = offset};
  if (&meanings != &meanings_) reading.meanings = meanings;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const int label = labels_.of(indices[i]);
    const bool agrees =
        label == Labels::none || (predictions[i] >= 0 && contains(meanings[label], predictions[i] - offset));
    reading.columns.push_back(agrees ? std::max<std::int64_t>(predictions[i], 0)
                                     : meanings[label].front() + offset);
    reading.labelled += label != Labels::none ? 1 : 0;
    reading.correct += label != Labels::none && agrees ? 1 : 0;
  }
  if (offset == 1 && offsets_.size() > 1)
    reading.assumption = "The model's first column is taken for a background class.";
  return reading;
}

void LabelReader::keep_to(const Reading& reading) {
  if (reading.meanings) meanings_ = *reading.meanings;
  offsets_ = {reading.offset};
  as_columns_.clear();
}

std::vector<std::string> LabelReader::names() const {
  const std::int64_t offset = offsets_.front();
  const std::int64_t list_start = std::ssize(list_) == classes_ ? 0 : offset;
  std::vector<std::string> all;
  for (std::int64_t column = 0; column < classes_; ++column) {
    const bool is_listed = column >= list_start && column - list_start < std::ssize(list_);
    all.push_back(is_listed ? list_[column - list_start].front()
                            : (column < offset ? "background" : std::to_string(column - offset)));
  }
  for (std::size_t label = 0; label < meanings_.size() && list_.empty(); ++label) {
    const std::string& text = labels_.texts()[label];
    all[meanings_[label].front() + offset] = labels_.names.contains(text) ? labels_.names.at(text) : text;
  }
  return all;
}

LabelReader::Reading LabelReader::read(std::span<const std::int64_t> indices,
                                       std::span<const std::int64_t> predictions) const {
  if (meanings_.size() == labels_.texts().size()) {
    std::vector<Reading> readings;
    readings.reserve(offsets_.size());
    for (const std::int64_t offset : offsets_)
      readings.push_back(apply(meanings_, offset, indices, predictions));
    Reading best = std::ranges::max(readings, {}, &Reading::correct);
    if (as_columns_.empty() || as_columns_ == meanings_) return best;
    best.assumption =
        "The labels are taken for the names of classes, which are numbers too, and not for columns.";
    if (Reading other = apply(as_columns_, 0, indices, predictions); other.correct > best.correct) {
      other.doubt = fmt::format(
          "{}: the labels are names of the model's classes, but fit it better as the numbers of its columns; "
          "if they are those, add --set label_offset=0, and otherwise list the classes with --classes",
          labels_.source);
      return other;
    }
    return best;
  }
  Votes votes;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    if (labels_.of(indices[i]) != Labels::none && predictions[i] >= 0)
      ++votes[{labels_.of(indices[i]), predictions[i]}];
  }
  const Meanings favourites = by_votes(votes);
  Reading voted = apply(favourites, 0, indices, predictions);
  voted.doubt = fmt::format(
      "{}: nothing says which of the model's {} classes is '{}'; list their names in the model's order with "
      "--classes",
      labels_.source, classes_, one_line(labels_.texts().front(), 60));
  if (std::ssize(labels_.texts()) != classes_) return voted;
  // That order is the custom, but it stands only where the predictions do not speak for another.
  const Meanings alphabetical = in_alphabetical_order();
  Reading sorted = apply(alphabetical, 0, indices, predictions);
  sorted.assumption =
      "The classes are taken in the alphabetical order of their names; --classes names a list.";
  // A model that gives one class speaks for no order.
  if (sorted.correct >= voted.correct || std::ranges::min(predictions) == std::ranges::max(predictions))
    return sorted;
  for (int label = 0; label < std::ssize(favourites); ++label) {
    // A single input is no sign, since any model is wrong on some.
    if (votes[{label, favourites[label].front()}] > votes[{label, alphabetical[label].front()}] + 1)
      return voted;
  }
  return 10 * sorted.correct >= 7 * voted.correct ? sorted : voted;
}

}  // namespace jostle::model
