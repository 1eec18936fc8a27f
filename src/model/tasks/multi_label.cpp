// Any of the classes may be present, each by a score above 0. An answer is right if it has just the right
// ones.
#include "base/errors.hpp"
#include "model/data/names.hpp"
#include "model/tasks/task.hpp"

namespace jostle::model {
namespace {

/// Whether each label has a 0 or 1 for every column, rather than a list of those that are present.
bool are_indicators(std::span<const Names> lists, std::int64_t columns) {
  return std::ranges::all_of(lists, [&](const Names& items) {
    return std::ssize(items) == columns && std::ranges::all_of(items, is_flag_cell);
  });
}

class MultiLabel final : public Task {
 public:
  explicit MultiLabel(Brief brief) : Task(Head::labels, brief.labels) {
    std::vector<Names> lists = map_to_vector(written.texts(), items_of);
    const bool fits = std::ssize(brief.list) == brief.columns;
    if (brief.is_binding && !fits)
      throw InputError("--classes lists {} names, and the model has {}", brief.list.size(),
                       counted(brief.columns, "score"));
    if (!fits && !written.headings.empty() && std::ssize(written.headings) != brief.columns)
      throw InputError("{}: it has a column for each of {} classes, and the model has {}", written.source,
                       written.headings.size(), counted(brief.columns, "score"));
    const auto is_unnamed = [](const Names& spellings) { return is_placeholder(spellings.front()); };
    if (!brief.is_binding && (!fits || std::ranges::all_of(brief.list, is_unnamed))) {
      const ClassList found = list_in_data(lists, brief.columns);
      is_order_assumed_ = !is_unnamed(found.front());
      brief.list.resize(fits ? found.size() : 0);
      for (std::size_t i = 0; i < brief.list.size(); ++i)
        brief.list[i].insert(brief.list[i].begin(), found[i].front());
      if (!fits) brief.list = found;
    }
    for (std::int64_t column = 0; column < brief.columns; ++column) {
      names.push_back(brief.list[column].front());
      for (const std::string& spelling : brief.list[column]) columns_.emplace(comparable(spelling), column);
    }
    const bool has_indicators = are_indicators(lists, brief.columns);
    for (const Names& items : lists) {
      std::set<std::int64_t> present;
      for (std::int64_t i = 0; i < std::ssize(items); ++i) {
        if (!has_indicators) present.merge(columns_of_item(items[i], brief.offset.value_or(0)));
        if (has_indicators && flag_in(items[i]) == true) present.insert(i);
      }
      meanings_.emplace_back(present.begin(), present.end());
    }
  }

  /// That of the class which is nearest to being judged wrongly.
  Margin margin(Scores scores, const Label& label) const override {
    Margin least{HUGE_VALF};
    for (std::int64_t column = 0; column < std::ssize(scores); ++column) {
      const Margin own = std::ranges::binary_search(label, static_cast<double>(column))
                             ? Margin{scores[column], column, -1}
                             : Margin{-scores[column], -1, column};
      if (own.value < least.value || std::isnan(own.value)) least = own;
    }
    return least;
  }

  std::optional<double> confidence(Scores scores, const Label& label) const override {
    const double least = margin(scores, label).value;
    return std::isnan(least) ? std::nullopt : std::optional(1 / (1 + std::exp(-least)));
  }

  std::string name_of(const Label& label) const override {
    const Names present =
        map_to_vector(classes_in(label), [&](std::int64_t column) { return names.at(column); });
    return present.empty() ? "nothing" : fmt::to_string(fmt::join(present, " + "));
  }

  Reading settle(Indices indices, std::span<const Label> answers) override {
    Reading reading = read(indices, answers);
    if (is_order_assumed_)
      reading.assumption = fmt::format("The classes are taken in the order {}; --classes names a list.",
                                       one_line(fmt::to_string(fmt::join(names, ", ")), 200));
    return reading;
  }

 private:
  Label answer_in(Scores scores) const override {
    Label present;
    for (std::size_t column = 0; column < scores.size(); ++column) {
      if (scores[column] > 0) present.push_back(static_cast<double>(column));
    }
    return present;
  }

  /// A folder tells of one class, and nothing of the others.
  Label meaning_of(int text, const Label& answer) const override {
    if (!written.are_folders || !is_answer(answer)) return meanings_[text];
    Label both;
    std::ranges::set_union(meanings_[text], answer, std::back_inserter(both));
    return both;
  }

  /// The headings of a column for each class, or else the names in alphabetical order, or else numbers.
  ClassList list_in_data(std::span<const Names> lists, std::int64_t columns) const {
    Names found = written.headings;
    for (const char* separators : {"", " "}) {
      if (std::ssize(found) == columns || !written.headings.empty()) break;
      std::set<std::string> all;
      for (const std::string& item : std::views::join(lists)) {
        for (const std::string& name : split(item, separators)) all.insert(name);
      }
      found.assign(all.begin(), all.end());
    }
    const bool are_names = std::ssize(found) == columns && !std::ranges::all_of(found, is_numeric);
    return map_to_vector(all_axes(columns), [&](std::int64_t column) {
      return Names{are_names ? found[column] : std::to_string(column)};
    });
  }

  /// An item is a name, a number, or several of those with spaces between.
  std::set<std::int64_t> columns_of_item(const std::string& item, std::int64_t offset) const {
    if (const std::optional<double> number = parse_number(item); number && *number == std::trunc(*number)) {
      const double column = *number + static_cast<double>(offset);
      if (column >= 0 && column < static_cast<double>(names.size()))
        return {static_cast<std::int64_t>(column)};
    } else if (const auto found = columns_.find(comparable(item)); found != columns_.end()) {
      return {found->second};
    }
    const Names words = split(item, " ");
    if (words.size() < 2)
      throw InputError(
          "{}: the label '{}' is outside the model's {} classes; --classes lists their names, and a "
          "regression needs --task",
          written.place_of(meanings_.size()), one_line(item, 60), names.size());
    std::set<std::int64_t> all;
    for (const std::string& word : words) all.merge(columns_of_item(word, offset));
    return all;
  }

  bool is_order_assumed_ = false;
  std::map<std::string, std::int64_t> columns_;
  /// For each text of the labels.
  std::vector<Label> meanings_;
};

}  // namespace

std::unique_ptr<Task> make_multi_label(Brief brief) { return std::make_unique<MultiLabel>(std::move(brief)); }

}  // namespace jostle::model
