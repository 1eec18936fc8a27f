// Projected gradient descent on the margin: the control for the gradient methods. It knows nothing of
// neurons, and counts them only as DLFuzz does, for comparison.
#include "model/search/ascent.hpp"

namespace jostle::model {
namespace {

class Pgd final : public Ascent {
 public:
  Pgd(Search& given, bool is_grey)
      : Ascent(given, 1, is_grey ? 0.5 : 0.25, 20),
        linf_(static_cast<float>(search.shop.tunables.number("linf", is_grey ? 76 : 8, 1, 255))),
        step_size_(static_cast<float>(search.shop.tunables.number("step_size", linf_ / 4, 1e-3, 255))) {}

 private:
  void aim(Walker& walker, std::size_t /*model*/, const Pass& pass, std::int64_t row,
           std::span<float> logits) const override {
    const std::int64_t label = seed_of(walker).label;
    const std::span<const float> scores = row_of(pass.logits, row);
    std::int64_t rival = label == 0 ? 1 : 0;
    for (std::int64_t i = 0; i < std::ssize(scores); ++i)
      rival = i != label && scores[i] > scores[rival] ? i : rival;
    // Past the boundary it turns back, since two models can disagree only near it.
    logits[rival] = scores[label] >= scores[rival] ? 1 : -1;
    logits[label] = -logits[rival];
  }

  bool arrive(Walker& /*walker*/, const Passes& passes, std::int64_t row, Attempt& attempt) override {
    neuron_counts.front().add(row_of(passes.front().scaled, row));
    return attempt.answer.fault != Fault::none;
  }

  void move(Walker& walker, std::span<const float> direction) const override {
    const std::vector<std::uint8_t>& seed = seed_of(walker).image.values;
    // A seed that comes round again starts from a random point of the ball, or it would take the same path.
    const bool scatters = walker.steps == 1 && walker.number > std::ssize(search.subject.seeds);
    for (std::size_t i = 0; i < seed.size(); ++i) {
      const float step = scatters ? static_cast<float>(walker.random.uniform(-linf_, linf_))
                                  : (direction[i] == 0 ? 0 : std::copysign(step_size_, direction[i]));
      walker.position[i] = std::clamp(walker.position[i] + step, static_cast<float>(seed[i]) - linf_,
                                      static_cast<float>(seed[i]) + linf_);
    }
  }

  float linf_;
  float step_size_;
};

}  // namespace

std::unique_ptr<Method> make_pgd(Search& search) {
  const Classifier& model = search.subject.model();
  return std::make_unique<Pgd>(search, model.preprocessing.channels == 1 && !model.has_large_images());
}

}  // namespace jostle::model
