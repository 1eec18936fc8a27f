// LEMON (Wang et al., ESEC/FSE 2020): mutates whole models, and steers towards mutants on which two backends
// differ more. Here the backends are the target and the reference.
#include "compiler/generate/lemon/lemon.hpp"

#include "compiler/generate/strategy.hpp"
#include "graph/edit.hpp"

namespace jostle {
namespace {

constexpr std::size_t most_mutants = 50;
/// How many nodes a mutant may have beyond its first ancestor's.
constexpr int most_added_nodes = 40;
/// The parameter of the geometric distribution over the ranked mutators.
constexpr double rank_decay = 0.08;

double mean_difference(const Trial& trial, const Outcome& outcome) {
  double sum = 0;
  for (std::size_t i = 0; i < std::min(outcome.outputs.size(), trial.graph.outputs.size()); ++i) {
    const Tensor& expected = trial.oracle.values().at(trial.graph.outputs[i]);
    if (expected.size() > 0 && expected.shape() == outcome.outputs[i].shape())
      sum += (expected.as_real() - outcome.outputs[i].as_real()).abs().nan_to_num().mean().item<double>();
  }
  return sum;
}

class Lemon final : public Strategy {
 public:
  Lemon(const Repertoire& repertoire, const UserModels& models)
      : repertoire_(plain_repertoire(repertoire)), scores_(model_mutators().size()) {
    std::vector<Graph> seeds =
        models.empty() ? default_networks(repertoire_, published_opset(repertoire_)) : std::vector<Graph>();
    for (std::size_t i = 0; i < models.size(); ++i) seeds.push_back(with_plain_names(models.model(i)));
    if (seeds.empty())
      throw InputError(
          "--strategy lemon: the chosen operators rule out its networks; name your own with --corpus");
    for (Graph& seed : seeds)
      parents_.push_back({.most_nodes = seed.size() + most_added_nodes, .model = std::move(seed)});
    seed_count_ = parents_.size();
  }

  bool uses_feedback(bool /*has_corpus*/) const override { return true; }

  void observe(const Trial& trial, const Outcome& outcome, bool /*wasted*/) override {
    const double difference = mean_difference(trial, outcome);
    const bool widened = difference > parents_[parent_].difference;
    ++parents_[parent_].times_chosen;
    ++scores_[mutator_].uses;
    scores_[mutator_].widenings += widened ? 1 : 0;
    previous_mutator_ = mutator_;
    if (!widened) return;
    parents_.push_back({parents_[parent_].most_nodes, trial.graph, trial.oracle.values(), difference});
    if (parents_.size() > seed_count_ + most_mutants)
      parents_.erase(parents_.begin() + static_cast<std::ptrdiff_t>(seed_count_));
  }

 private:
  struct Parent {
    int most_nodes;
    Graph model;
    /// Computed when first needed.
    Values values;
    double difference = 0;
    int times_chosen = 0;
  };
  struct Score {
    int uses = 0;
    int widenings = 0;

    double rate() const { return uses == 0 ? 1 : static_cast<double>(widenings) / uses; }
  };

  /// Metropolis-Hastings: a mutator that ranks below the last one is accepted less often.
  std::size_t draw_mutator(Random& random) const {
    const auto rank = [&](std::size_t mutator) {
      return std::ranges::count_if(
          scores_, [&](const Score& other) { return other.rate() > scores_[mutator].rate(); });
    };
    while (true) {
      const std::size_t proposed = random.bits() % scores_.size();
      if (random.chance(std::pow(1 - rank_decay, rank(proposed) - rank(previous_mutator_)))) return proposed;
    }
  }

  Trial attempt(Random& random) override {
    const auto weights =
        map_to_vector(parents_, [](const Parent& each) { return 1.0 / (1 + each.times_chosen); });
    Parent& parent = parents_[parent_ = random.weighted(weights)];
    if (parent.values.empty()) parent.values = Interpreter(parent.model).values();
    Graph mutant = parent.model;
    model_mutators()[mutator_ = draw_mutator(random)].apply(mutant, parent.values, random);
    prune(mutant);
    if (mutant.size() == 0 || mutant.size() > parent.most_nodes) throw Misfit("too few or too many layers");
    Trial trial(std::move(mutant));
    for (const Node& node : trial.graph.nodes) {
      // A user's model may hold operators that are never drawn. Only what the mutation added counts.
      const bool is_inherited = std::ranges::any_of(parent.model.nodes, [&](const Node& old) {
        return old.op == node.op && old.outputs == node.outputs;
      });
      if (!is_inherited && !repertoire_.admits(node, trial.graph.opset, trial.oracle.values()))
        throw Misfit("{} is not to be drawn", node.op);
    }
    return trial;
  }

  Repertoire repertoire_;
  /// The seeds, then the latest mutants.
  std::vector<Parent> parents_;
  std::size_t seed_count_;
  std::vector<Score> scores_;
  /// What the last case was made from.
  std::size_t parent_ = 0;
  std::size_t mutator_ = 0;
  std::size_t previous_mutator_ = 0;
};

}  // namespace

std::unique_ptr<Strategy> make_lemon(const Repertoire& repertoire, const UserModels& models) {
  return std::make_unique<Lemon>(repertoire, models);
}

}  // namespace jostle
