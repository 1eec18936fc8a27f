#include "model/findings/accuracy_bar.hpp"

#include <fmt/format.h>

#include <cmath>
#include <map>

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
  if (now.correct == 0) return 1;
  double sum = 0;
  for (std::int64_t k = now.correct; k <= now.labelled; ++k)
    sum += std::exp(log_choose(now.labelled, k) + k * std::log(chance) +
                    (now.labelled - k) * std::log1p(-chance));
  return sum;
}

}  // namespace

std::optional<Accuracy> bar_for(const Accuracy& now, std::span<const Accuracy> accepted) {
  std::optional<Accuracy> bar;
  for (const Accuracy& each : accepted) {
    const bool is_akin = each.input == now.input && each.against == now.against;
    if (each.is_about(now) || (is_akin && !(bar && bar->is_about(now)))) bar = each;
  }
  return bar;
}

double chance_accuracy(std::span<const std::int64_t> labels, std::span<const std::int64_t> predictions,
                       std::int64_t classes) {
  std::map<std::int64_t, double> shares;
  for (const std::int64_t label : labels) shares[label] += 1 / static_cast<double>(labels.size());
  // On data of one class, a perfect model looks like one that always gives it.
  if (shares.size() < 2) return 1 / static_cast<double>(classes);
  double sum = 0;
  for (const std::int64_t prediction : predictions) sum += shares[prediction];
  return sum / static_cast<double>(predictions.size());
}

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

}  // namespace jostle::model
