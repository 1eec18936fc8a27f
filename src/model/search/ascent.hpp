// What the gradient methods share. Each of a batch of walkers follows the gradient of an objective from its
// own seed. A walker moves through real numbers, but the models only ever see it rounded to pixels.
#pragma once

#include "model/search/method.hpp"

namespace jostle::model {

/// For each neuron, how many inputs have taken its scaled value above a threshold.
class NeuronCounts {
 public:
  NeuronCounts(std::int64_t neurons, double level) : counts(neurons), threshold(static_cast<float>(level)) {}

  /// Returns how many neurons the row is the first to cover.
  std::int64_t add(std::span<const float> scaled);
  std::vector<std::int64_t> uncovered() const;

  std::vector<std::int64_t> counts;
  float threshold;
};

struct Walker {
  /// Negative while it is idle.
  std::int64_t seed = -1;
  /// How many seeds the run had begun with this one.
  std::int64_t number = 0;
  std::vector<float> position;
  Image image;
  /// Whether its last step changed a pixel.
  bool is_new = false;
  /// Since it set out, or took an input from its queue.
  std::int64_t steps = 0;
  Random random{0};
  /// For each model, the neurons in its objective and their weights.
  std::vector<std::vector<std::pair<std::int64_t, float>>> neurons;
  std::vector<std::int64_t> rivals;
  std::vector<std::vector<float>> queue;
};

class Ascent : public Method {
 public:
  /// The first `models` are observed, and add their gradients.
  Ascent(Search& given, std::size_t models, const Tunable& threshold, const Tunable& steps);

  Progress advance(std::int64_t turn, std::int64_t most) override;
  /// Of the first model.
  double coverage() const override;
  std::string coverage_name() const override { return "nc on scaled layers"; }
  Json memory() const override;
  void restore(const Json& memory, const Json& journal) override;

 protected:
  /// Sets the weights of one model's logits in the walker's objective, and at step 0 the walker's neurons for
  /// that model. `pass` has the walker at `row`. Several threads call this at once.
  virtual void aim(Walker& walker, std::size_t model, const Pass& pass, std::int64_t row,
                   std::span<float> logits) const = 0;
  /// Updates the counts from a walker's pass, and says whether it is done with its present input.
  virtual bool arrive(Walker& walker, const Passes& passes, std::int64_t row, Attempt& attempt) = 0;
  /// Moves the walker along the gradient, which is normalised to a root mean square of about 1.
  virtual void move(Walker& walker, std::span<const float> direction) const = 0;

  const Seed& seed_of(const Walker& walker) const { return search.subject.seeds[walker.seed]; }

  Search& search;
  std::vector<NeuronCounts> neuron_counts;

 private:
  void set_out(Walker& walker);
  Weights objective(std::size_t model, const Pass& pass, std::int64_t first);

  std::int64_t most_steps_;
  std::int64_t laps_;
  std::vector<Walker> walkers_;
  std::vector<std::int64_t> order_;
  std::int64_t cursor_ = 0;
  std::int64_t begun_ = 0;
};

}  // namespace jostle::model
