#include "model/tasks/task.hpp"
#include <regex>
#include "model/data/names.hpp"

namespace jostle::model {

Label Task::decode(Scores scores) const {
  return std::ranges::any_of(scores, [](float score) { return std::isnan(score); }) ? no_answer
                                                                                    : answer_in(scores);
}

std::vector<Label> Task::decode(const at::Tensor& logits) const {
  return map_to_vector(all_axes(logits.size(0)),
                       [&](std::int64_t row) { return decode(row_of(logits, row)); });
}

at::Tensor Task::losses(const at::Tensor& logits, std::span<const Label> labels) const {
  const auto margins = map_to_vector(all_axes(logits.size(0)), [&](std::int64_t row) {
    return margin(row_of(logits, row), labels[row]).value;
  });
  return at::softplus(-at::tensor(margins));
}

std::vector<std::int64_t> Task::classes_in(const Label& label) const {
  return is_answer(label) ? std::vector<std::int64_t>(label.begin(), label.end())
                          : std::vector<std::int64_t>();
}

Reading Task::read(Indices indices, std::span<const Label> answers) const {
  Reading reading;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const int text = written.of(indices[i]);
    reading.labels.push_back(text == Labels::none ? answers[i] : meaning_of(text, answers[i]));
    if (text == Labels::none) continue;
    ++reading.labelled;
    reading.correct += agrees(answers[i], reading.labels.back()) ? 1 : 0;
  }
  return reading;
}

double Task::chance_accuracy(std::span<const Label> labels, std::span<const Label> answers) const {
  const auto shares_of = [](std::span<const Label> all) {
    // Every pair of them is compared.
    constexpr std::size_t most_rows = 2000;
    const std::size_t count = std::min(all.size(), most_rows);
    std::map<Label, double> shares;
    for (std::size_t i = 0; i < count; ++i) {
      if (const Label& each = all[i * all.size() / count]; is_answer(each))
        shares[each] += 1 / static_cast<double>(count);
    }
    return shares;
  };
  const std::map<Label, double> right = shares_of(labels);
  // On data of one class, a perfect model looks like one that always gives it.
  if (right.size() < 2) return 1 / static_cast<double>(std::max<std::size_t>(names.size(), 2));
  double sum = 0;
  for (const auto& [answer, given] : shares_of(answers)) {
    for (const auto& [label, share] : right) sum += agrees(answer, label) ? given * share : 0;
  }
  return sum;
}

std::unique_ptr<Task> make_task(Head head, Brief brief) {
  constexpr std::array makers{make_classification, make_multi_label, make_regression};
  return makers.at(static_cast<std::size_t>(head))(std::move(brief));
}

Names items_of(const std::string& label) {
  if (const Json list = Json::parse(label, nullptr, /*allow_exceptions=*/false); list.is_array())
    return map_to_vector(
        list, [](const Json& item) { return item.is_string() ? item.get<std::string>() : to_text(item); });
  // As Python prints sets, and NumPy its numbers.
  static const std::regex call(R"(\b(set|np\.\w{1,12})\()");
  Names items;
  for (const std::string& part : split(std::regex_replace(label, call, "("), ",;|")) {
    constexpr const char* wrapping = "[]{}()'\" \n";
    const std::size_t first = part.find_first_not_of(wrapping);
    if (first == std::string::npos) continue;
    const std::string item = part.substr(first, part.find_last_not_of(wrapping) + 1 - first);
    const Names words = split(item, " \n");
    std::ranges::copy(std::ranges::all_of(words, is_numeric) ? words : Names{item},
                      std::back_inserter(items));
  }
  return items;
}

}  // namespace jostle::model
