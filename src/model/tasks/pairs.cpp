#include "model/tasks/pairs.hpp"

#include "base/errors.hpp"
#include "base/lists.hpp"
#include "model/data/names.hpp"

namespace jostle::model {
namespace {

constexpr std::array pair_tasks{"mnli", "mnli mm", "mrpc", "qnli", "qqp",  "rte",  "snli",
                                "stsb", "sts b",   "wnli", "xnli", "anli", "paws", "boolq"};
/// Classes that only a pair can have.
constexpr std::array pair_classes{"entailment", "not equivalent", "not duplicate", "not paraphrase"};
/// And the starts of those that fit a pair, where the data has pairs. "true" is also the opposite of "fake".
constexpr std::array relations{"entail",     "contradict", "equivalen", "duplicat", "paraphras", "similar",
                               "dissimilar", "same",       "differen",  "match",    "mismatch",  "relevan",
                               "irrelevan",  "related",    "unrelated", "supports", "supported", "refute",
                               "agree",      "disagree",   "answer",    "yes",      "false",     "correct"};

bool is_relation(const std::string& name) {
  return std::ranges::any_of(words_of(name), [](const std::string& word) {
    return std::ranges::any_of(relations, [&](const char* start) { return word.starts_with(start); });
  });
}

/// Of many classes, one may be called "answers" by chance.
bool are_relations(const Names& names) {
  return !names.empty() && 4 * std::ranges::count_if(names, is_relation) >= std::ssize(names);
}

/// What shows that the model reads pairs, whatever the data's columns. Empty if nothing does.
std::string sign_of_pairs(const Json& config, Names classes, const Options& options) {
  if (contains(options[option::task], "pairs")) return "--task says so";
  const Json task = config.value("finetuning_task", Json());
  if (task.is_string() && contains(pair_tasks, comparable(task.get<std::string>())))
    return "its config.json has the finetuning_task " + to_text(task);
  if (is_cross_encoder(config)) return "its config.json is a cross-encoder's";
  for (const Json& name : config.value("id2label", Json::object())) {
    if (name.is_string()) classes.push_back(name);
  }
  for (const std::string& name : classes) {
    if (std::ranges::any_of(pair_classes, [&](const char* part) { return mentions(comparable(name), part); }))
      return fmt::format("'{}' is the class of a pair", one_line(name, 60));
  }
  return "";
}

}  // namespace

bool is_cross_encoder(const Json& config) {
  return config.contains("sbert_ce_default_activation_function") || config.contains("sentence_transformers");
}

void settle_pairs(const std::string& model, const Json& config, const ClassList& list, const Options& options,
                  Dataset& data) {
  SecondText& second = data.second;
  const Names& labels = data.labels.texts();
  const Names names = map_to_vector(list, [](const Names& spellings) { return spellings.front(); });
  Names classes = names;
  classes.insert(classes.end(), labels.begin(), labels.end());
  const std::string sign = sign_of_pairs(config, classes, options);
  const bool has_pairs = second.is_named || (!second.headings.empty() && !options.has(option::text_column));
  if (!sign.empty() && !has_pairs)
    throw InputError(
        "{}: it is a model of sentence pairs, since {}; name the data's two columns, as in --text-column a,b",
        model, sign);
  // One side of a pair is an input only for a model that is known to classify something else.
  const bool may_read_both = std::ranges::all_of(names.empty() ? labels : names, is_placeholder) ||
                             are_relations(names) || are_relations(labels);
  second.is_read = !sign.empty() || second.is_named || (second.is_side && may_read_both);
  if (second.is_read) {
    data.labels.columns = fmt::format("The pairs are in {}. {}", second.headings, data.labels.columns);
    return;
  }
  if (!second.doubt.empty()) throw InputError("{}", second.doubt);
  const bool is_settled =
      options.has(option::text_column) && (options.has(option::classes) || options.has(option::task));
  if (!second.headings.empty() && may_read_both && !is_settled) {
    throw InputError(
        "{}: the data has two texts in a row ({}), and no names of classes show whether it is a model of "
        "sentence "
        "pairs; if it is, give --task pairs, and otherwise --classes and --text-column, or drop the other "
        "column",
        model, second.headings);
  }
}

}  // namespace jostle::model
