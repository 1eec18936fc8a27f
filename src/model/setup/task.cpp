#include "model/setup/task.hpp"

#include "model/data/names.hpp"
#include "model/setup/side_files.hpp"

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

InputError unsupported(const Network& network, std::string_view what, std::string_view sign) {
  return InputError("{}: {} is not supported, and {}; Jostle judges a model by its top class for one input",
                    network.name(), what, sign);
}

/// As a model is left when nobody has named its classes.
bool is_placeholder(const std::string& name) {
  return comparable(name).starts_with("label ") || is_numeric(name);
}

void require_no_pair_class(const Network& network, const std::string& name) {
  const auto is_named = [&](const char* part) { return mentions(comparable(name), part); };
  if (network.tokenizer && std::ranges::any_of(pair_classes, is_named))
    throw unsupported(network, "a model of sentence pairs",
                      fmt::format("'{}' is the class of a pair", one_line(name, 60)));
}

bool is_relation(const std::string& name) {
  return std::ranges::any_of(words_of(name), [](const std::string& word) {
    return std::ranges::any_of(relations, [&](const char* start) { return word.starts_with(start); });
  });
}

/// Of many classes, one may be called "answers" by chance.
bool are_relations(const Names& names) {
  return !names.empty() && 4 * std::ranges::count_if(names, is_relation) >= std::ssize(names);
}

/// Whether the model gives a sigmoid of its scores, as the output that is judged or beside it.
bool has_sigmoid_of(const Anatomy& anatomy, const std::string& output) {
  const auto origin_of = [&](std::string value) {
    while (anatomy.rearranged.contains(value)) value = anatomy.rearranged.at(value);
    return value;
  };
  return std::ranges::any_of(anatomy.sigmoids, [&](const std::string& each) {
    return each == output || origin_of(anatomy.logits.at(each)) == origin_of(output);
  });
}

std::string problem_type_of(const Json& config) {
  const Json type = config.value("problem_type", Json());
  return type.is_string() ? lower_case(type.get<std::string>()) : "";
}

}  // namespace

void require_single_label(const Network& network) {
  const Json config = settings_beside(network.path(), "config.json");
  const std::string problem = problem_type_of(config);
  const bool has_one_score = network.runtime().scores() == 1;
  const bool has_sigmoid = has_sigmoid_of(network.anatomy(), network.runtime().output());
  const auto quoted = [&](const char* key) {
    return fmt::format("its config.json has the {} {}", key, one_line(to_text(config.at(key)), 60));
  };
  if (problem == "regression") throw unsupported(network, "a regression", quoted("problem_type"));
  // One label that is present or absent makes two classes.
  if (problem.starts_with("multi") && mentions(problem, "label") && !has_one_score)
    throw unsupported(network, "a multi-label head", quoted("problem_type"));
  if (has_sigmoid && !has_one_score && !problem.starts_with("single")) {
    throw unsupported(
        network, "a multi-label head",
        "each of its scores has a sigmoid of its own (if only one class can hold, give a config.json "
        "beside it the problem_type single_label_classification)");
  }
  if (network.tokenizer) {
    const Json task = config.value("finetuning_task", Json());
    if (task.is_string() && contains(pair_tasks, comparable(task.get<std::string>())))
      throw unsupported(network, "a model of sentence pairs", quoted("finetuning_task"));
    if (config.contains("sbert_ce_default_activation_function") || config.contains("sentence_transformers"))
      throw unsupported(network, "a model of sentence pairs", "its config.json is a cross-encoder's");
  }
  const Json names = config.value("id2label", Json::object());
  for (const Json& name : names) {
    if (name.is_string()) require_no_pair_class(network, name);
  }
  // That is how transformers trains one score, unless problem_type says otherwise.
  if (has_one_score && !has_sigmoid && problem.empty() && names.size() == 1 && names.front() == "LABEL_0")
    throw unsupported(network, "a regression", "its config.json has one score, no class and no problem_type");
}

void require_fitting_data(const Network& network, const Dataset& data, const ClassList& list, bool is_binding,
                          bool names_text_column) {
  Names names;
  for (const Names& spellings : list) names.push_back(spellings.front());
  for (const std::string& name : names) require_no_pair_class(network, name);
  for (const std::string& label : data.labels.texts()) require_no_pair_class(network, label);
  const Names& labels = data.labels.texts();
  // One side of a pair is an input only for a model that is known to classify something else.
  if (!data.pair.empty() && !(is_binding && names_text_column) &&
      (std::ranges::all_of(names.empty() ? labels : names, is_placeholder) || are_relations(names) ||
       are_relations(labels))) {
    throw unsupported(
        network, "a model of sentence pairs",
        fmt::format(
            "the data has two texts in a row ({}) and no names of classes that show another "
            "task (if the model reads one text, give --classes and --text-column, or drop the other column)",
            data.pair));
  }
  // transformers names a regression's one score in the same place as a class.
  const Json config = settings_beside(network.path(), "config.json");
  const Json named = config.value("id2label", Json::object());
  const bool may_be_quantity = list.empty() || (!is_binding && named.size() == 1 && !named.contains("1"));
  if (network.runtime().scores() == 1 && !network.runtime().gives_probabilities() && may_be_quantity &&
      labels.empty() && problem_type_of(config).empty()) {
    throw unsupported(
        network, "a regression",
        "nothing shows that its one score is a class's (if it is, name the class with --classes)");
  }
}

}  // namespace jostle::model
