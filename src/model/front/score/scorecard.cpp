#include "model/front/score/scorecard.hpp"

#include <cmath>

#include "base/lists.hpp"
#include "report/svg.hpp"

namespace jostle {
namespace {

/// With fewer, the intervals cannot be trusted.
constexpr std::int64_t fewest_inputs = 30;

/// A pass rules out a loss of this size, or of a larger margin.
constexpr double plain_loss = 0.05;

/// A model that goes less of the way from chance to all must be significantly above chance.
constexpr double least_skill = 0.25;

/// Which of some paired sums is meant, and how it is estimated.
struct Side {
  Sums PairedSums::* sums;
  Estimate (*estimate)(const Sums&);

  Estimate operator()(const PairedSums& paired) const { return estimate(paired.*sums); }
};

constexpr Side of_model{&PairedSums::model, share_of};
constexpr Side of_baseline{&PairedSums::baseline, share_of};
constexpr Side of_difference{&PairedSums::difference, difference_of};

Json figures_of(const SliceSums& slice, const Side& side) {
  return {{"clean", side(slice.clean)}, {"mean", side(slice.changed)}};
}

Json figures_of(const message::ScoreSums& sums, const Side& side) {
  Json figures = figures_of(sums.all, side);
  const auto add = [&](const char* list, const PairedSums& paired, Json names) {
    if (!figures.contains(list)) figures[list] = Json::array();
    names.update(side(paired));
    if (paired.model.inputs > 0) figures[list].push_back(std::move(names));
  };
  for (const KindSums& kind : sums.kinds) {
    add("kinds", kind.all, {{"name", kind.name}});
    for (int strength = 0; const PairedSums& each : kind.strengths)
      add("changes", each, {{"name", kind.name}, {"strength", ++strength}});
  }
  for (int strength = 0; const PairedSums& each : sums.strengths)
    add("strengths", each, {{"strength", ++strength}});
  return figures;
}

Json slices_of(const std::map<std::string, SliceSums>& slices, bool has_baseline) {
  return map_to_vector(slices, [&](const auto& entry) {
    Json figures = figures_of(entry.second, of_model);
    figures["name"] = entry.first;
    if (has_baseline)
      figures.update({{"baseline", figures_of(entry.second, of_baseline)},
                      {"difference", figures_of(entry.second, of_difference)}});
    return figures;
  });
}

std::string points(double share) { return fmt::format("{:.1f} points", 100 * share); }

bool is_at_chance(const Estimate& clean, double chance) {
  return clean.low <= chance && clean.accuracy < chance + least_skill * (1 - chance);
}

/// Holds the sums against the gate.
class Ruling {
 public:
  Ruling(const message::ScoreSums& sums, const Gate& gate)
      : sums_(sums), gate_(gate), clean_(of_model(sums.all.clean)) {
    const bool has_baseline = sums.models.size() > 1;
    if (has_baseline) compare();
    hold_to_floor();
    if (clean_.inputs < fewest_inputs) {
      regressions.clear();
      faults.clear();
      doubts = {fmt::format("{} cannot give a verdict.", counted(clean_.inputs, sums.input))};
      needed = std::max(fewest_inputs, has_baseline ? inputs_to_rule_out(Sums{.inputs = 1, .draws = 1}) : 0);
    }
    if (sums.all.changed.model.inputs == 0)
      doubts.push_back(fmt::format("No change could be made to any {}.", sums.input));
    if (needed > 0 && faults.empty()) advise();
  }

  Names regressions;
  /// Why it fails, and why it cannot pass, in sentences.
  Names faults;
  Names doubts;
  std::int64_t needed = 0;

 private:
  double unseen_loss() const { return std::max(plain_loss, gate_.margin); }

  void count_if_large(const std::string& name, const std::string& where, const PairedSums& paired) {
    const Estimate difference = of_difference(paired);
    if (-difference.accuracy <= gate_.margin + 1e-12) return;
    regressions.push_back(name);
    faults.push_back(fmt::format("{}, it loses {} ({:.1f} to {:.1f}): {} against {}.", where,
                                 points(-difference.accuracy), -100 * difference.high, -100 * difference.low,
                                 percent(of_model(paired).accuracy), percent(of_baseline(paired).accuracy)));
  }

  /// How many inputs like these would leave no room for an `unseen_loss`.
  std::int64_t inputs_to_rule_out(const Sums& differences) const {
    const auto scaled = [&](double inputs) {
      const double by = inputs / differences.inputs;
      return Sums{inputs,
                  by * differences.draws,
                  by * differences.total,
                  by * differences.draws_squared,
                  by * differences.total_squared,
                  by * differences.product};
    };
    // So many may show the loss instead.
    const auto is_open = [&](const Estimate& then) {
      return then.low <= -unseen_loss() && then.high >= -gate_.margin;
    };
    double inputs = differences.inputs;
    while (inputs < 1e7 && is_open(difference_of(scaled(inputs)))) inputs = std::ceil(1.01 * inputs);
    return std::llround(inputs);
  }

  void compare() {
    const std::string inputs = sums_.input + "s";
    if (const Estimate old = of_baseline(sums_.all.clean);
        gate_.min_accuracy != 0 && is_at_chance(old, sums_.models.back().chance))
      doubts.push_back(fmt::format(
          "The baseline's clean accuracy, {}, is no better than chance, so nothing can be worse than it.",
          share_in_words(old)));
    for (const auto& [name, where, paired] : {std::tuple{"clean", "On unchanged " + inputs, sums_.all.clean},
                                              {"mean", "Over all changes", sums_.all.changed}}) {
      if (chance_of_such_loss(paired.difference) < loss_level) count_if_large(name, where, paired);
      const Estimate difference = of_difference(paired);
      if (difference.low > -unseen_loss() || difference.inputs == 0) continue;
      doubts.push_back(fmt::format("{}, a loss of {} cannot be ruled out: the difference is {}.", where,
                                   points(unseen_loss()), difference_in_words(difference)));
      needed = std::max({needed, inputs_to_rule_out(paired.difference), clean_.inputs + 1});
    }
    std::vector<KindSums> kinds = sums_.kinds;
    std::erase_if(kinds, [](const KindSums& kind) { return kind.all.model.inputs == 0; });
    std::ranges::stable_sort(kinds, {},
                             [](const KindSums& kind) { return of_difference(kind.all).accuracy; });
    // Any change of the weights moves each kind a little, and of many such losses one is soon measured above
    // the margin by chance. So the margin is part of each test.
    const auto chances = map_to_vector(
        kinds, [&](const KindSums& kind) { return chance_of_such_loss(kind.all.difference, gate_.margin); });
    const std::vector<bool> significant = significant_by_holm(chances, loss_level);
    for (std::size_t i = 0; i < kinds.size(); ++i) {
      if (significant[i]) count_if_large(kinds[i].name, "Under " + kinds[i].name, kinds[i].all);
    }
  }

  void hold_to_floor() {
    if (!gate_.min_accuracy) {
      const double chance = sums_.models.front().chance;
      if (is_at_chance(clean_, chance))
        faults.push_back(fmt::format("Its clean accuracy, {}, is no better than chance ({}).",
                                     share_in_words(clean_), percent(chance)));
      return;
    }
    const double floor = *gate_.min_accuracy;
    if (clean_.accuracy < floor - 1e-12) {
      faults.push_back(fmt::format("Its clean accuracy, {}, is below the floor of {}.",
                                   share_in_words(clean_), percent(floor)));
    } else if (clean_.low <= floor - plain_loss) {
      doubts.push_back(fmt::format("Its clean accuracy, {}, may be {} below the floor of {}.",
                                   share_in_words(clean_), points(plain_loss), percent(floor)));
      const double excess = (clean_.accuracy - clean_.low) / (clean_.accuracy - floor + plain_loss);
      needed = std::max<std::int64_t>(needed,
                                      std::llround(static_cast<double>(clean_.inputs) * excess * excess) + 1);
    }
  }

  void advise() {
    doubts.push_back(fmt::format(
        "A verdict needs about {} {}s{}.", with_separators(needed), sums_.input,
        needed <= sums_.labelled
            ? fmt::format("; --cases {} takes so many",
                          std::llround(std::ceil(static_cast<double>(needed) * sums_.cases_for_input)))
            : fmt::format(" with labels, and the data has {}", with_separators(sums_.labelled))));
  }

  const message::ScoreSums& sums_;
  const Gate& gate_;
  Estimate clean_;
};

Json detectable_losses(const message::ScoreSums& sums, double margin) {
  std::vector<double> kinds;
  for (const KindSums& kind : sums.kinds) {
    if (kind.all.model.inputs > 0) kinds.push_back(detectable_loss(kind.all.difference, sums.kinds.size()));
  }
  std::ranges::sort(kinds);
  return {{"clean", std::max(detectable_loss(sums.all.clean.difference, 1), margin)},
          {"mean", std::max(detectable_loss(sums.all.changed.difference, 1), margin)},
          {"kind", kinds.empty() ? 1 : std::min(kinds[kinds.size() / 2] + margin, 1.0)}};
}

}  // namespace

std::string percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

std::string share_in_words(const Estimate& share) {
  return fmt::format("{} ({:.1f} to {:.1f})", percent(share.accuracy), 100 * share.low, 100 * share.high);
}

std::string difference_in_words(const Estimate& difference) {
  return fmt::format("{:+.1f} ({:+.1f} to {:+.1f})", 100 * difference.accuracy, 100 * difference.low,
                     100 * difference.high);
}

Json scorecard_of(const message::ScoreSums& sums, const Gate& gate) {
  const bool has_baseline = sums.models.size() > 1;
  const Ruling ruling(sums, gate);
  const bool is_open = ruling.faults.empty() && !ruling.doubts.empty();
  Json card = figures_of(sums, of_model);
  card.update({{"model", sums.models.front()},
               {"input", sums.input},
               {"task", sums.task},
               {"inputs", std::llround(sums.all.clean.model.inputs)},
               {"labelled", sums.labelled},
               {"cases", std::llround(sums.all.clean.model.draws + sums.all.changed.model.draws)},
               {"classes", slices_of(sums.classes, has_baseline)},
               {"caveats", sums.caveats},
               {"margin", gate.margin},
               {"min_accuracy", gate.min_accuracy},
               {"regressions", ruling.regressions},
               {"verdict", is_open ? "inconclusive" : (ruling.faults.empty() ? "pass" : "fail")},
               {"reasons", is_open ? ruling.doubts : ruling.faults}});
  if (is_open && ruling.needed > 0) card["inputs_needed"] = ruling.needed;
  if (!sums.groups.empty()) card["groups"] = slices_of(sums.groups, has_baseline);
  if (!has_baseline) return card;
  card.update({{"baseline", figures_of(sums, of_baseline)},
               {"difference", figures_of(sums, of_difference)},
               {"detectable", detectable_losses(sums, gate.margin)}});
  card["baseline"]["model"] = sums.models.back();
  return card;
}

}  // namespace jostle
