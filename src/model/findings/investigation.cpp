#include "model/findings/investigation.hpp"

namespace jostle::model {
namespace {

/// A second mutant is worth showing only if it is this much further from being right.
constexpr float least_gain = 0.25F;

bool shows_features(const Network& model) {
  return model.obstacle().empty() && !model.anatomy().is_narrow && !model.anatomy().layers.empty();
}

std::string first_non_finite(const Network& model, const Pass& pass, std::int64_t row) {
  if (!pass.neurons.defined() || !pass.logits[row].isfinite().all().item<bool>()) return "";
  const std::vector<at::Tensor> layers = pass.neurons[row].split_with_sizes(model.sizes());
  const auto found = std::ranges::find_if(
      layers, [](const at::Tensor& layer) { return !layer.isfinite().all().item<bool>(); });
  return found == layers.end() ? "" : model.taps()[found - layers.begin()].value;
}

class Investigator {
 public:
  Investigator(const Search& search, const std::vector<const Attempt*>& faulty)
      : subject_(search.subject),
        pool_(search.context.machine.pool),
        medium_(*subject_.medium),
        faulty_(faulty),
        features_(faulty.size()) {
    for (std::size_t i = 0; i < faulty.size(); ++i) {
      shrinkers_.push_back(medium_.shrinker(faulty[i]->mutant));
      features_[i].push_back(faulty[i]->answer.features);
      watches_neurons_ |= faulty[i]->answer.fault == Fault::non_finite && !subject_.model().taps().empty();
    }
  }

  /// Runs the next candidate of each. Returns how many there were.
  std::int64_t shrink_once() {
    std::vector<std::optional<Mutant>> proposals(shrinkers_.size());
    pool_.for_each(std::ssize(shrinkers_), [&](std::int64_t i) { proposals[i] = shrinkers_[i]->propose(); });
    std::vector<Mutant> candidates;
    std::vector<std::size_t> owners;
    for (std::size_t i = 0; i < proposals.size(); ++i) {
      std::optional<Mutant>& proposal = proposals[i];
      if (!proposal) continue;
      candidates.push_back(std::move(*proposal));
      owners.push_back(i);
    }
    if (candidates.empty()) return 0;
    const Passes passes =
        subject_.run(medium_.batch_of(candidates), {watches_neurons_ ? Detail::neurons : Detail::logits});
    for (std::int64_t row = 0; row < std::ssize(owners); ++row) {
      const std::size_t owner = owners[row];
      const Answer answer = subject_.answer(passes, row, candidates[row].seed);
      const bool still_fails = answer.fault == faulty_[owner]->answer.fault;
      if (still_fails) features_[owner].push_back(answer.features);
      shrinkers_[owner]->hear(std::move(candidates[row]), still_fails);
    }
    return std::ssize(owners);
  }

  /// Asks the engines about each seed, and about its mutants from the smallest up until it agrees.
  std::vector<std::optional<Confirmed>> confirm() {
    const std::vector<Mutant> seeds =
        map_to_vector(faulty_, [&](const Attempt* each) { return medium_.unchanged(each->mutant.seed); });
    const Passes clean = subject_.confirm(medium_.batch_of(seeds), watches_neurons_);
    std::vector<std::int64_t> open = all_axes(std::ssize(faulty_));
    std::erase_if(open,
                  [&](std::int64_t i) { return !judge(subject_.task(), clean, i, label_of(i), 0).is_right; });
    std::vector<std::optional<Confirmed>> results(faulty_.size());
    for (std::size_t back = 1; !open.empty(); ++back) {
      const auto place = [&](std::int64_t i) { return shrinkers_[i]->trail().size() - back; };
      const std::vector<Mutant> mutants =
          map_to_vector(open, [&](std::int64_t i) { return shrinkers_[i]->trail()[place(i)]; });
      const Passes passes = subject_.confirm(medium_.batch_of(mutants), watches_neurons_);
      for (std::int64_t row = 0; row < std::ssize(open); ++row) {
        const std::int64_t i = open[row];
        const Answer answer = judge(subject_.task(), passes, row, label_of(i), 0);
        if (answer.fault != faulty_[i]->answer.fault) continue;
        const Mutant& mutant = mutants[row];
        const at::Tensor logits = at::stack({clean.front().logits[i], passes.front().logits[row]});
        const at::Tensor features =
            shows_features(subject_.model())
                ? at::stack({subject_.seed_pass.features[mutant.seed], features_[i][place(i)]})
                : at::Tensor();
        results[i] = {{mutant, answer, logits.slice(0, 1)},
                      first_non_finite(subject_.model(), passes.front(), row),
                      logits.slice(0, 0, 1),
                      features_of(subject_.model(), {logits, features})};
      }
      std::erase_if(open, [&](std::int64_t i) { return results[i] || place(i) == 0; });
    }
    return results;
  }

  /// Gives each result the mildest mutant that fails clearly, or else the one that comes nearest to that.
  /// Returns how many were run.
  std::int64_t find_clear(std::vector<std::optional<Confirmed>>& results) {
    std::vector<std::vector<Mutant>> tries(results.size());
    pool_.for_each(std::ssize(results), [&](std::int64_t i) {
      const std::optional<Confirmed>& least = results[i];
      if (!least || least->answer.fault == Fault::non_finite || least->answer.clarity >= sure_margin) return;
      tries[i] = medium_.stronger(least->mutant);
      if (shrinkers_[i]->trail().size() > 1) tries[i].push_back(shrinkers_[i]->trail().front());
    });
    std::vector<Mutant> mutants;
    for (const std::vector<Mutant>& each : tries) mutants.insert(mutants.end(), each.begin(), each.end());
    if (mutants.empty()) return 0;
    const Passes passes = subject_.confirm(medium_.batch_of(mutants), /*with_neurons=*/false);
    for (std::int64_t i = 0, row = 0; i < std::ssize(results); ++i) {
      for (Mutant& mutant : tries[i]) {
        const Answer answer = judge(subject_.task(), passes, row++, label_of(i), 0);
        Confirmed& least = *results[i];  // NOLINT(bugprone-unchecked-optional-access): it has tries
        const float best = least.clear ? least.clear->answer.clarity : least.answer.clarity + least_gain;
        if (answer.fault == least.answer.fault && answer.clarity > best &&
            (!least.clear || best < sure_margin))
          least.clear = {std::move(mutant), answer, passes.front().logits.slice(0, row - 1, row)};
      }
    }
    return std::ssize(mutants);
  }

 private:
  const Label& label_of(std::int64_t i) const { return subject_.seeds[faulty_[i]->mutant.seed].label; }

  const Subject& subject_;
  ThreadPool& pool_;
  const Medium& medium_;
  const std::vector<const Attempt*>& faulty_;
  std::vector<std::unique_ptr<Shrinker>> shrinkers_;
  /// For each mutant of each trail.
  std::vector<std::vector<at::Tensor>> features_;
  bool watches_neurons_ = false;
};

}  // namespace

Investigation investigate(const Search& search, const std::vector<const Attempt*>& faulty, bool shrinks) {
  if (faulty.empty()) return {};
  Investigator investigator(search, faulty);
  Investigation investigation;
  while (const std::int64_t count = shrinks ? investigator.shrink_once() : 0)
    investigation.candidates += count;
  investigation.results = investigator.confirm();
  if (shrinks) investigation.candidates += investigator.find_clear(investigation.results);
  return investigation;
}

at::Tensor features_of(const Network& model, const Pass& pass) {
  return shows_features(model) ? pass.features : pass.logits.softmax(1);
}

std::string features_name(const Network& model) {
  return fmt::format("{} ({})", model.name(),
                     shows_features(model) ? "the input of its last layer" : "its class probabilities");
}

}  // namespace jostle::model
