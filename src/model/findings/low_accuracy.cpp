#include "model/findings/low_accuracy.hpp"

#include "base/layout.hpp"
#include "base/markdown.hpp"
#include "model/findings/accuracy_bar.hpp"

namespace jostle::model {
namespace {

/// Without labels, another model's answers are all that shows a dead one.
bool is_dead_beside(const Grade& grade, const Grade& other) {
  const auto agreements = std::ranges::count(other.predictions, grade.predictions.front());
  return grade.accuracy.labelled == 0 && grade.accuracy.classes_given == 1 &&
         other.accuracy.classes_given > 1 && 4 * agreements < 3 * std::ssize(other.predictions);
}

std::string objection_among(const Grade& grade, std::span<const Grade> all,
                            std::span<const Accuracy> accepted) {
  const Accuracy& now = grade.accuracy;
  std::string objection = objection_to(now, grade.chance, bar_for(now, accepted));
  if (!objection.empty()) return objection;
  if (grade.is_undecided) return fmt::format("The model's highest scores are equal for every {}", now.input);
  if (std::ranges::any_of(all, std::bind_front(is_dead_beside, std::cref(grade))))
    return fmt::format("The model gives every {} one class, and another model does not", now.input);
  return {};
}

Finding finding_of(const Classifier& model, const Accuracy& now, const std::string& objection,
                   const Json& origin) {
  // Accepting one loss must not cover the next.
  Finding finding{fmt::format("accuracy-{}-of-{}", now.correct, now.labelled), std::string(low_accuracy),
                  objection};
  if (now.against > 0) {
    finding.id += fmt::format("-against-{}", now.against);
    finding.title = fmt::format("--against {}: {}", one_line(model.name(), 100), objection);
  }
  Json record{{"format", finding_format}, {"fuzzer", "model"},      {"id", finding.id},
              {"kind", finding.kind},     {"title", finding.title}, {"accuracy", now},
              {"jostle", jostle_version}};
  record.update(origin);
  finding.files["finding.json"] = to_text(record, 2) + "\n";
  finding.files["report.md"] = fmt::format(
      "# {}\n\nThat is on unchanged {}s, so few broken seeds say nothing of this model. If it should do "
      "better, "
      "check the preprocessing and the labels too.\n\n## Tested\n\n- {} (fingerprint {}), on {}\n\n"
      "Found by Jostle {}.\n",
      escape_markdown(finding.title), now.input, escape_markdown(one_line(model.name())), model.fingerprint(),
      escape_markdown(model.describe_inputs()), jostle_version);
  return finding;
}

}  // namespace

std::vector<Finding> low_accuracy_of(const Subject& subject, const Options& options, const Json& origin) {
  const std::vector<Accuracy> accepted = options[option::accepted_accuracies];
  std::vector<Finding> findings;
  for (const Grade& grade : subject.grades) {
    if (const std::string objection = objection_among(grade, subject.grades, accepted); !objection.empty())
      findings.push_back(
          finding_of(subject.model(grade.accuracy.against), grade.accuracy, objection, origin));
  }
  return findings;
}

}  // namespace jostle::model
