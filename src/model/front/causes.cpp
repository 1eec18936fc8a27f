#include "model/front/causes.hpp"

#include <cmath>

#include "base/lists.hpp"

namespace jostle {
namespace {

/// Fewer findings than this are no pattern, and nobody reads many more patterns than that.
constexpr std::size_t least_pattern = 3;
constexpr std::size_t most_patterns = 20;

/// Records are files that people may edit.
double number_at(const Json& fields, const char* key, double otherwise = 0) {
  return fields.is_object() && fields.value(key, Json()).is_number() ? fields.at(key).get<double>()
                                                                     : otherwise;
}

std::string word_at(const Json& fields, const char* key, const std::string& otherwise = "") {
  return fields.is_object() && fields.value(key, Json()).is_string() ? fields.at(key).get<std::string>()
                                                                     : otherwise;
}

Names answers_in(const Json& mutant) {
  Names names;
  for (const Json& name : mutant.is_object() ? mutant.value("prediction_names", Json()) : Json()) {
    if (name.is_string()) names.push_back(name);
  }
  return names;
}

std::string with_confidence(const std::string& answer, double confidence) {
  return confidence < 0 ? answer : fmt::format("{} ({:.0f}% sure)", answer, 100 * confidence);
}

std::string change_in(const Json& record) {
  const Json changes = record.value(record.contains("edits") ? "edits" : "steps", Json());
  const std::string last =
      changes.is_array() && !changes.empty() ? word_at(changes.back(), "kind") : "a perturbation";
  return word_at(record, "cause", last.ends_with("-blur") ? "blur" : last);
}

/// The label, and the first answer that is not it.
std::pair<std::string, std::string> confusion_in(const Json& record) {
  const std::string label = record.at("label_name");
  if (record.at("kind") == "non-finite") return {"an input", "NaN or infinity"};
  const Names answers = answers_in(record);
  const auto wrong = std::ranges::find_if(answers, [&](const std::string& name) { return name != label; });
  if (wrong == answers.end() || word_at(record, "task") == "regression") return {};
  return {label, *wrong};
}

/// Of the mutant that is the furthest from being right.
double worst_margin(const Json& record) {
  return std::min(number_at(record, "margin"), number_at(record.value("clear", Json()), "margin"));
}

}  // namespace

std::string answer_in_words(const Json& mutant) {
  const Names names = answers_in(mutant);
  return names.size() == 1 ? with_confidence(names.front(), number_at(mutant, "confidence", -1))
                           : fmt::to_string(fmt::join(names, " against "));
}

std::string seed_answer_in_words(const Json& record) {
  return with_confidence(word_at(record, "seed_answer", word_at(record, "label_name")),
                         number_at(record, "seed_confidence", -1));
}

std::vector<Cause> causes_of(const std::vector<BrokenSeed>& seeds, const std::string& noun) {
  using Key = std::pair<std::string, std::pair<std::string, std::string>>;
  const auto keys = map_to_vector(
      seeds, [](const BrokenSeed& seed) { return Key(change_in(seed.record), confusion_in(seed.record)); });
  std::map<Key, std::size_t> counts;
  for (const Key& key : keys) ++counts[key];
  auto sizes = map_to_vector(counts, [](const auto& entry) { return entry.second; });
  std::ranges::sort(sizes, std::greater());
  const std::size_t least =
      std::max(least_pattern, sizes.size() > most_patterns ? sizes[most_patterns - 1] : 0);
  std::map<Key, std::vector<const BrokenSeed*>> groups;
  for (std::size_t i = 0; i < seeds.size(); ++i) {
    const bool stands_out = counts[keys[i]] >= least || seeds[i].record.at("kind") == "non-finite";
    groups[stands_out ? keys[i] : Key(keys[i].first, {})].push_back(&seeds[i]);
  }
  std::vector<Cause> causes;
  for (auto& [key, members] : groups) {
    const auto& [change, confusion] = key;
    const auto& [label, answer] = confusion;
    const auto next = groups.upper_bound(key);
    const bool is_rest = next != groups.end() && next->first.first == change;
    const std::string count = counted(std::ssize(members), label.empty() && is_rest ? "other " + noun : noun);
    std::ranges::stable_sort(members, std::greater(), [](const BrokenSeed* seed) {
      return number_at(seed->record, "seed_margin") - worst_margin(seed->record);
    });
    causes.push_back(
        {change, label, answer,
         one_line(label.empty() ? fmt::format("{} breaks {}", change, count)
                                : fmt::format("{} turns {} into {}: {}", change, label, answer, count)),
         std::move(members)});
  }
  std::ranges::stable_sort(causes, std::greater(), [](const Cause& cause) {
    return std::tuple(cause.seeds.front()->record.at("kind") == "non-finite", !cause.label.empty(),
                      cause.seeds.size());
  });
  return causes;
}

std::string totals_by_change(const std::vector<Cause>& causes) {
  std::map<std::string, std::size_t> totals;
  for (const Cause& cause : causes) totals[cause.change] += cause.seeds.size();
  std::vector<std::pair<std::string, std::size_t>> ranked(totals.begin(), totals.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
  return join_with_and(map_to_vector(ranked, [](const auto& entry) {
    return fmt::format("{} {}", one_line(entry.first, 40), entry.second);
  }));
}

double chance_of_lucky_fix(const Json& record) {
  // A logistic curve over margins in units of the model's usual one. It was fitted on pairs of ResNets, and
  // bench/luck.py checks it.
  const double unit = std::max(number_at(record, "usual_margin", 1), 1e-6);
  return 1 / (1 + std::exp(-0.8 - 3.5 * worst_margin(record) / unit));
}

}  // namespace jostle
