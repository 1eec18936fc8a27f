#include "model/setup/task.hpp"

#include "model/data/label_columns.hpp"
#include "model/setup/side_files.hpp"

namespace jostle::model {
namespace {

constexpr std::array pair_tasks{"mnli", "mnli mm", "mrpc", "qnli", "qqp",  "rte",  "snli",
                                "stsb", "sts b",   "wnli", "xnli", "anli", "paws", "boolq"};
/// Classes that only a pair can have.
constexpr std::array pair_classes{"entailment", "not equivalent", "not duplicate", "not paraphrase"};
/// And those that fit a pair, where the data has pairs.
constexpr std::array relations{"entail",  "contradict", "equivalent", "duplicate", "paraphrase",
                               "similar", "same",       "match",      "relevant",  "related",
                               "support", "agree",      "yes",        "true"};

InputError unsupported(const Classifier& classifier, std::string_view what, std::string_view sign) {
  return InputError("{}: {} is not supported, and {}; Jostle judges a model by its top class for one input",
                    classifier.name(), what, sign);
}

/// As a model is left when nobody has named its classes.
bool is_placeholder(const std::string& name) {
  return comparable(name).starts_with("label ") || is_numeric(name);
}

void require_no_pair_class(const Classifier& classifier, const std::string& name) {
  const auto is_named = [&](const char* part) { return mentions(comparable(name), part); };
  if (classifier.tokenizer && std::ranges::any_of(pair_classes, is_named))
    throw unsupported(classifier, "a model of sentence pairs",
                      fmt::format("'{}' is the class of a pair", one_line(name, 60)));
}

std::string problem_type_of(const Json& config) {
  const Json type = config.value("problem_type", Json());
  return type.is_string() ? lower_case(type.get<std::string>()) : "";
}

}  // namespace

void require_single_label(const Classifier& classifier) {
  const Json config = settings_beside(classifier.path(), "config.json");
  const std::string problem = problem_type_of(config);
  const bool has_one_score = classifier.runtime().scores() == 1;
  const bool has_sigmoid = classifier.anatomy().sigmoids.contains(classifier.runtime().output());
  const auto quoted = [&](const char* key) {
    return fmt::format("its config.json has the {} {}", key, one_line(to_text(config.at(key)), 60));
  };
  if (problem == "regression") throw unsupported(classifier, "a regression", quoted("problem_type"));
  // One label that is present or absent makes two classes.
  if (problem.starts_with("multi") && mentions(problem, "label") && !has_one_score)
    throw unsupported(classifier, "a multi-label head", quoted("problem_type"));
  if (has_sigmoid && !has_one_score && !problem.starts_with("single")) {
    throw unsupported(
        classifier, "a multi-label head",
        "each of its scores has a sigmoid of its own (if only one class can hold, give a config.json "
        "beside it the problem_type single_label_classification)");
  }
  if (classifier.tokenizer) {
    const Json task = config.value("finetuning_task", Json());
    if (task.is_string() && contains(pair_tasks, comparable(task.get<std::string>())))
      throw unsupported(classifier, "a model of sentence pairs", quoted("finetuning_task"));
    if (config.contains("sbert_ce_default_activation_function") || config.contains("sentence_transformers"))
      throw unsupported(classifier, "a model of sentence pairs", "its config.json is a cross-encoder's");
  }
  const Json names = config.value("id2label", Json::object());
  for (const Json& name : names) {
    if (name.is_string()) require_no_pair_class(classifier, name);
  }
  // That is how transformers trains one score, unless problem_type says otherwise.
  if (has_one_score && !has_sigmoid && problem.empty() && names.size() == 1 && names.front() == "LABEL_0")
    throw unsupported(classifier, "a regression",
                      "its config.json has one score, no class and no problem_type");
}

void require_fitting_data(const Classifier& classifier, const Dataset& data, const ClassList& list) {
  Names names;
  for (const Names& spellings : list) names.push_back(spellings.front());
  for (const std::string& name : names) require_no_pair_class(classifier, name);
  for (const std::string& label : data.labels.texts()) require_no_pair_class(classifier, label);
  const auto fits_a_pair = [](const std::string& name) {
    return is_placeholder(name) ||
           std::ranges::any_of(relations, [&](const char* part) { return mentions(comparable(name), part); });
  };
  // One side of a pair is an input only for a model that is known to classify something else.
  if (!data.pair.empty() && (names.empty() || std::ranges::any_of(names, fits_a_pair)))
    throw unsupported(
        classifier, "a model of sentence pairs",
        fmt::format("the data has pairs ({}) and no list of classes that says otherwise", data.pair));
  if (classifier.runtime().scores() == 1 && !classifier.runtime().gives_probabilities() && list.empty() &&
      data.labels.texts().empty() &&
      problem_type_of(settings_beside(classifier.path(), "config.json")).empty()) {
    throw unsupported(
        classifier, "a regression",
        "nothing shows that its one score is a class's (if it is, name the class with --classes)");
  }
}

}  // namespace jostle::model
