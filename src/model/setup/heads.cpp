#include "model/setup/heads.hpp"

#include "model/data/names.hpp"
#include "model/network/function_engine.hpp"
#include "model/setup/side_files.hpp"
#include "model/tasks/pairs.hpp"

namespace jostle::model {
namespace {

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

std::optional<Head> given_head(const Options& options) {
  for (const std::string& name : options[option::task]) {
    if (const std::optional<Head> head = head_named(name)) return head;
  }
  return std::nullopt;
}

/// What the model's own files say, if anything.
std::optional<Head> stated_head(const Network& network) {
  const Json config = settings_beside(network.path(), "config.json");
  const std::string problem = problem_type_of(config);
  const bool has_one_score = network.engine().scores == 1;
  if (problem == "regression") return Head::values;
  if (problem.starts_with("single")) return Head::classes;
  // One label that is present or absent makes two classes.
  if (problem.starts_with("multi") && mentions(problem, "label"))
    return has_one_score ? Head::classes : Head::labels;
  if (has_sigmoid_of(network.anatomy(), network.engine().output))
    return has_one_score ? std::nullopt : std::optional(Head::labels);
  // That is how transformers trains one score. A cross-encoder's is usually the odds of a match.
  const Json names = config.value("id2label", Json::object());
  if (has_one_score && problem.empty() && names.size() == 1 && names.front() == "LABEL_0" &&
      !is_cross_encoder(config))
    return Head::values;
  return std::nullopt;
}

/// Of a model with one score.
Head head_by_labels(const Network& network, const Labels& labels) {
  constexpr std::size_t most_grades = 10;
  // A stray word among quantities is then refused as such.
  Names texts = labels.texts();
  const std::size_t words = std::erase_if(texts, std::not_fn(is_numeric));
  const auto is_fraction = [](const std::string& text) {
    return text.find_first_of(".,") != std::string::npos;
  };
  if (words >= texts.size()) return Head::classes;
  if (texts.size() > most_grades || std::ranges::any_of(texts, is_fraction)) return Head::values;
  if (texts.size() <= 2) return Head::classes;
  throw InputError(
      "{}: it has one score, and the labels are {}; give --task regression, or --task classification if "
      "there should be only two",
      network.name(), fmt::join(texts, ", "));
}

}  // namespace

std::optional<Head> head_named(const std::string& name) {
  for (const Head head : {Head::classes, Head::labels, Head::values}) {
    if (task_name(head) == name) return head;
  }
  return std::nullopt;
}

Head find_head(const Options& options, const Network& network, const Labels& labels) {
  const Engine& engine = network.engine();
  if (const std::optional<Head> head = given_head(options))
    return *head == Head::labels && engine.scores == 1 ? Head::classes : *head;
  if (const std::optional<Head> head = stated_head(network)) return *head;
  const auto* function = dynamic_cast<const FunctionEngine*>(&engine);
  if (engine.scores > 1) {
    const bool has_chances = function != nullptr && function->is_bounded && !engine.gives_probabilities();
    return has_chances && !labels.several.empty() ? Head::labels : Head::classes;
  }
  if (function != nullptr && function->is_whole)
    throw InputError(
        "{}: it returns one whole number for each input; return a score for each class, as predict_proba "
        "does, or "
        "give --task regression",
        network.name());
  return head_by_labels(network, labels);
}

HeadChoice same_head(const Options& options, Head head) {
  return [head, is_given = given_head(options).has_value()](const Network& network) {
    if (const Head own = stated_head(network).value_or(head); own != head && !is_given)
      throw InputError("{}: its task is {}, and the other model's is {}", network.name(), task_name(own),
                       task_name(head));
    return head;
  };
}

}  // namespace jostle::model
