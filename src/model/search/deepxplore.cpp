// DeepXplore: pushes one model away from the class that all of them give, and raises a neuron that each has
// not covered.
#include <numeric>

#include "model/search/ascent.hpp"

namespace jostle::model {
namespace {

const Setting xplore_threshold{"threshold", "0", "deepxplore: a neuron is covered above this", 0, 1};
const Setting xplore_steps{"steps", "50", "deepxplore: steps from one seed", 1, most_count};
const Setting xplore_constraint{"constraint", "light", "deepxplore: light, occlusion or blackout"};
const Setting pushed_model{"target_model", "0", "deepxplore: the model to push away from the others"};
const Setting pushed_weight{"difference_weight", "1", "deepxplore: of that model's score"};
const Setting xplore_neuron_weight{"neuron_weight", "0.1", "deepxplore: of the neurons' values"};
const Setting xplore_step_size{"step_size", "", "deepxplore: in pixel values; 10, or 255|10 for blackout",
                               1e-3, 255};
const Setting light_scale{"light_gain", "10|10000", "deepxplore: scales the light constraint"};
const Setting blackout_side{"patch", "6|10", "deepxplore: the side of the blackout", 1, most_count};
const Setting occlusion_side{"patch", "10|50", "deepxplore: the side of the occlusion", 1, most_count};

class DeepXplore final : public Ascent {
 public:
  DeepXplore(Search& given, const Tunables& tunables, bool large)
      : Ascent(given, given.subject.models(), xplore_threshold, xplore_steps),
        constraint_(tunables.choice(xplore_constraint, {"occlusion", "blackout"})),
        target_(tunables.count(pushed_model.within(0, static_cast<double>(neuron_counts.size() - 1)))),
        difference_weight_(static_cast<float>(tunables.number(pushed_weight))),
        neuron_weight_(static_cast<float>(tunables.number(xplore_neuron_weight))),
        // The authors' MNIST script takes its step of 10 on pixels from 0 to 1. With 10 of 255, these two
        // constraints find next to nothing on small images.
        step_size_(static_cast<float>(
            tunables.number(xplore_step_size, !large && constraint_ == "blackout" ? 255 : 10))),
        light_gain_(tunables.number(light_scale.for_size(large))),
        patch_(static_cast<int>(
            tunables.count((constraint_ == "occlusion" ? occlusion_side : blackout_side).for_size(large)))) {}

 private:
  void aim(Walker& walker, std::size_t model, const Pass& /*pass*/, std::int64_t /*row*/,
           std::span<float> logits) const override {
    logits[class_of(seed_of(walker).label)] = model == target_ ? -difference_weight_ : 1;
    if (walker.steps > 0) return;
    const std::vector<std::int64_t> uncovered = neuron_counts[model].uncovered();
    const std::int64_t neuron = uncovered.empty()
                                    ? walker.random.between(0, std::ssize(neuron_counts[model].counts) - 1)
                                    : walker.random.pick(uncovered);
    walker.neurons[model] = {{neuron, neuron_weight_}};
  }

  bool arrive(Walker& /*walker*/, const Passes& passes, std::int64_t row, Attempt& attempt) override {
    if (attempt.answer.fault == Fault::none) return false;
    for (std::size_t model = 0; model < passes.size(); ++model)
      neuron_counts[model].add(row_of(passes[model].scaled, row));
    return true;
  }

  void move(Walker& walker, std::span<const float> direction) const override {
    if (constraint_ == "light") {
      const double mean =
          std::reduce(direction.begin(), direction.end(), 0.0) / static_cast<double>(direction.size());
      for (float& value : walker.position) value += step_size_ * static_cast<float>(light_gain_ * mean);
      return;
    }
    const Image& image = walker.image;
    const int height = std::min(patch_, image.height);
    const int width = std::min(patch_, image.width);
    const bool occludes = constraint_ == "occlusion";
    const std::int64_t top = occludes ? 0 : walker.random.between(0, image.height - height);
    const std::int64_t left = occludes ? 0 : walker.random.between(0, image.width - width);
    const auto for_patch = [&](auto visit) {
      for (std::int64_t y = top; y < top + height; ++y) {
        for (std::int64_t i = 0; i < std::int64_t{width} * image.channels; ++i)
          visit((y * image.width + left) * image.channels + i);
      }
    };
    double sum = 0;
    for_patch([&](std::int64_t i) { sum += direction[i]; });
    if (occludes || sum < 0)
      for_patch([&](std::int64_t i) { walker.position[i] += step_size_ * (occludes ? direction[i] : -1); });
  }

  std::string constraint_;
  std::size_t target_;
  float difference_weight_;
  float neuron_weight_;
  float step_size_;
  double light_gain_;
  int patch_;
};

}  // namespace

std::unique_ptr<Method> make_deepxplore(Search& search) {
  return std::make_unique<DeepXplore>(search, search.context.tunables,
                                      search.subject.model().has_large_images());
}

}  // namespace jostle::model
