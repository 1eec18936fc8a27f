// Whether a clean accuracy is low enough to be a finding.
#include "model/findings/write_up.hpp"
#include "protocol/write_up.hpp"

namespace jostle::model {
namespace {

/// One-sided.
constexpr double loss_significance = 0.05;
constexpr double skill_significance = 0.01;
/// Few inputs show no skill significantly, so a model also escapes by going this part of the way from chance
/// to all. That is Cohen's kappa.
constexpr double least_kappa = 0.25;

double log_choose(std::int64_t n, std::int64_t k) {
  return std::lgamma(n + 1) - std::lgamma(k + 1) - std::lgamma(n - k + 1);
}

/// Fisher's exact test: how often two equally good models would differ this much in this direction.
double chance_of_loss(const Accuracy& now, const Accuracy& before) {
  const std::int64_t correct = now.correct + before.correct;
  double sum = 0;
  for (std::int64_t k = std::max<std::int64_t>(correct - before.labelled, 0); k <= now.correct; ++k)
    sum += std::exp(log_choose(now.labelled, k) + log_choose(before.labelled, correct - k) -
                    log_choose(now.labelled + before.labelled, correct));
  return sum;
}

/// The binomial test: how often blind answers would do this well.
double chance_of_luck(const Accuracy& now, double chance) {
  if (now.correct == 0 || chance >= 1) return 1;
  if (chance <= 0) return 0;
  double sum = 0;
  for (std::int64_t k = now.correct; k <= now.labelled; ++k)
    sum += std::exp(log_choose(now.labelled, k) + k * std::log(chance) +
                    (now.labelled - k) * std::log1p(-chance));
  return sum;
}

/// The last of the `accepted` that is about the same model. Failing that, the last for another number of
/// classes, since a model that gains a class must not lose its bar.
std::optional<Accuracy> bar_for(const Accuracy& now, std::span<const Accuracy> accepted) {
  std::optional<Accuracy> bar;
  for (const Accuracy& each : accepted) {
    const bool is_akin = each.input == now.input && each.against == now.against;
    if (each.is_about(now) || (is_akin && !(bar && bar->is_about(now)))) bar = each;
  }
  return bar;
}

/// Why `now` is a finding, such as "no better than chance". Empty if it is none.
std::string objection_to(const Accuracy& now, double chance, const std::optional<Accuracy>& accepted) {
  if (now.labelled == 0) {
    return accepted && now.classes_given == 1 && accepted->classes_given > 1
               ? fmt::format(
                     "The model gives every {} one class, and the accepted one gave {} different ones",
                     now.input, accepted->classes_given)
               : "";
  }
  const std::string lead =
      fmt::format("Clean accuracy is {:.1f}% ({} of {})", 100 * now.share(), now.correct, now.labelled);
  if (now.share() < chance + least_kappa * (1 - chance) && chance_of_luck(now, chance) > skill_significance)
    return fmt::format("{}, no better than chance ({:.1f}%)", lead, 100 * chance);
  if (accepted && accepted->labelled > 0 && chance_of_loss(now, *accepted) < loss_significance)
    return fmt::format("{}, below the accepted {:.1f}% ({} of {})", lead, 100 * accepted->share(),
                       accepted->correct, accepted->labelled);
  return {};
}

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

Finding finding_of(const Network& model, const Accuracy& now, const std::string& objection,
                   const Json& origin) {
  // Accepting one loss must not cover the next.
  Finding finding{fmt::format("accuracy-{}-of-{}", now.correct, now.labelled), std::string(low_accuracy),
                  objection};
  if (now.against > 0) {
    finding.id += fmt::format("-against-{}", now.against);
    finding.title = fmt::format("--against {}: {}", one_line(model.name(), 100), objection);
  }
  Json record = origin;
  record["accuracy"] = now;
  const std::string advice = fmt::format(
      "That is on unchanged {}s, so few broken seeds say nothing of this model. If it should do better, "
      "check the preprocessing and the labels too.\n",
      now.input);
  return written_up(finding, {Severity::high, "the model is wrong on unchanged data"}, "model", record,
                    {{"", advice}, build_tested({describe_model(model)})});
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
