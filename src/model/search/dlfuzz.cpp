// DLFuzz: raises the runner-up classes and some chosen neurons, and lowers the seed's own class.
#include "model/criteria/families.hpp"
#include "model/search/ascent.hpp"

namespace jostle::model {
namespace {

const Setting dlfuzz_threshold{"threshold", "0.5|0.25", "dlfuzz: a neuron is covered above this", 0, 1};
const Setting dlfuzz_steps{"steps", "5|3", "dlfuzz: steps from one queued input", 1, most_count};
const Setting objective_neurons{"neurons", "5|10", "dlfuzz: neurons in the objective", 0, most_count};
const Setting dlfuzz_neuron_weight{"neuron_weight", "0.5", "dlfuzz: of the neurons' values"};
const Setting dlfuzz_step_size{"step_size", "5.1|0.5", "dlfuzz: in pixel values", 1e-3, 255};
const Setting queued_distance{"max_distance", "0.02",
                              "dlfuzz: the relative L2 distance below which an input is queued"};
const Setting neuron_strategies{
    "strategies", "3", "dlfuzz: 1 often covered, 2 rarely, 3 large weights, 4 near the threshold, or 0", 0,
    4};

constexpr std::int64_t rival_classes = 4;

enum class Choice : std::uint8_t { uncovered, often_covered, rarely_covered, large_weights, near_threshold };

/// The tenth of the neurons whose incoming weights have the largest positive mean.
std::vector<double> large_weights_of(const Network& model) {
  const NativeProgram& program = model.interpreter("dlfuzz").program();
  std::vector<at::Tensor> means;
  for (std::size_t i = 0; i < model.taps().size(); ++i) {
    const Tap& tap = model.taps()[i];
    const at::Tensor weights = tap.weights.empty() ? at::Tensor() : program.constant(tap.weights);
    const bool fits =
        weights.defined() && weights.dim() > 1 && weights.size(tap.weights_axis) == model.sizes()[i];
    means.push_back(fits ? weights.to(at::kFloat).movedim(tap.weights_axis, 0).flatten(1).mean(1).cpu()
                         : at::zeros({model.sizes()[i]}));
  }
  const at::Tensor all = at::cat(means).unsqueeze(0);
  std::vector<double> chances(all.numel());
  for (const std::int32_t neuron : top_positions(row_of(all, 0), (all.numel() + 9) / 10))
    chances[neuron] = row_of(all, 0)[neuron] > 0 ? 1 : 0;
  return chances;
}

class DlFuzz final : public Ascent {
 public:
  DlFuzz(Search& given, bool large)
      : Ascent(given, 1, dlfuzz_threshold.for_size(large), dlfuzz_steps.for_size(large)),
        neurons_(search.context.tunables.count(objective_neurons.for_size(large))),
        neuron_weight_(static_cast<float>(search.context.tunables.number(dlfuzz_neuron_weight))),
        step_size_(static_cast<float>(search.context.tunables.number(dlfuzz_step_size.for_size(large)))),
        max_distance_(search.context.tunables.number(queued_distance)),
        large_weights_(large_weights_of(search.subject.model())) {
    for (const std::int64_t number : search.context.tunables.counts(neuron_strategies))
      choices_.push_back(static_cast<Choice>(number));
    const Network& model = search.subject.model();
    for (std::size_t i = 0; i < model.taps().size(); ++i)
      is_dense_.insert(is_dense_.end(), model.sizes()[i], model.taps()[i].dense);
  }

 private:
  void aim(Walker& walker, std::size_t /*model*/, const Pass& pass, std::int64_t row,
           std::span<float> logits) const override {
    const std::int64_t label = class_of(seed_of(walker).label);
    if (walker.steps == 0) {
      walker.rivals.clear();
      const at::Tensor scores = pass.logits.narrow(0, row, 1).nan_to_num();
      for (const std::int32_t rival : top_positions(row_of(scores, 0), rival_classes + 1)) {
        if (rival != label && std::ssize(walker.rivals) < rival_classes) walker.rivals.push_back(rival);
      }
      choose_neurons(walker, row_of(pass.scaled, row));
    }
    for (const std::int64_t rival : walker.rivals) logits[rival] = 0.5;
    logits[label] = -1;
  }

  /// How likely each neuron is to be drawn. Near the threshold, `from_below` says on which side.
  std::vector<double> chances_for(Choice choice, std::span<const float> scaled, bool from_below) const {
    if (choice == Choice::large_weights) return large_weights_;
    const auto& [counts, threshold] = neuron_counts.front();
    const std::int64_t largest = std::ranges::max(counts);
    std::vector<double> chances(counts.size());
    for (std::size_t i = 0; i < counts.size(); ++i) {
      const float gap = scaled[i] - threshold;
      const bool is_near = !is_dense_[i] && (from_below ? gap > -0.2 && gap < 0 : gap > 0 && gap < 0.25);
      if (choice == Choice::uncovered) chances[i] = counts[i] == 0 ? 1 : 0;
      if (choice == Choice::often_covered) chances[i] = static_cast<double>(counts[i]);
      if (choice == Choice::rarely_covered) chances[i] = static_cast<double>(largest - counts[i]);
      if (choice == Choice::near_threshold) chances[i] = is_near ? 1 : 0;
    }
    return chances;
  }

  void choose_neurons(Walker& walker, std::span<const float> scaled) const {
    auto& chosen = walker.neurons.front() = {};
    for (std::int64_t i = 0; i < neurons_; ++i) {
      const Choice choice = choices_[i % choices_.size()];
      const bool from_below = i / choices_.size() % 2 == 0;
      std::vector<double> chances = chances_for(choice, scaled, from_below);
      // Before anything is covered, or once everything is, every neuron is as good as the next.
      if (choice != Choice::near_threshold && std::ranges::max(chances) == 0) std::ranges::fill(chances, 1);
      for (const auto& [neuron, weight] : chosen) chances[neuron] = 0;
      if (std::ranges::max(chances) == 0) continue;
      chosen.emplace_back(walker.random.weighted(chances),
                          choice == Choice::near_threshold && !from_below ? -neuron_weight_ : neuron_weight_);
    }
  }

  bool arrive(Walker& walker, const Passes& passes, std::int64_t row, Attempt& attempt) override {
    NeuronCounts& counts = neuron_counts.front();
    const double rise = static_cast<double>(counts.add(row_of(passes.front().scaled, row))) /
                        static_cast<double>(counts.counts.size());
    attempt.accepted = walker.steps > 0 && rise > 0.01 / static_cast<double>(walker.number) &&
                       distance(seed_of(walker).image, walker.image).relative < max_distance_;
    if (attempt.accepted) walker.queue.push_back(walker.position);
    return false;
  }

  void move(Walker& walker, std::span<const float> direction) const override {
    for (std::size_t i = 0; i < direction.size(); ++i) walker.position[i] += step_size_ * direction[i];
  }

  std::int64_t neurons_;
  float neuron_weight_;
  float step_size_;
  double max_distance_;
  std::vector<double> large_weights_;
  std::vector<Choice> choices_;
  std::vector<bool> is_dense_;
};

}  // namespace

std::unique_ptr<Method> make_dlfuzz(Search& search) {
  // The paper has settings for MNIST and for ImageNet. Small colour images are nearer to the second.
  const Network& model = search.subject.model();
  return std::make_unique<DlFuzz>(search, model.has_large_images() || model.preprocessing.channels > 1);
}

}  // namespace jostle::model
