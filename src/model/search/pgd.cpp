// Projected gradient descent on the margin: the control for the gradient methods. It knows nothing of
// neurons, and counts them only as DLFuzz does, for comparison.
#include "model/search/ascent.hpp"

namespace jostle::model {
namespace {

const Setting pgd_threshold{"threshold", "0.5|0.25",
                            "pgd: a neuron is covered above this; the second is for coloured images", 0, 1};
const Setting pgd_steps{"steps", "20", "pgd: steps from one seed", 1, most_count};
const Setting pgd_bound{"linf", "76|8", "pgd: most change to a value; the second is for coloured images", 1,
                        255};
const Setting pgd_step_size{"step_size", "", "pgd: in pixel values; by default a quarter of linf", 1e-3, 255};

class Pgd final : public Ascent {
 public:
  Pgd(Search& given, bool is_grey)
      : Ascent(given, 1, pgd_threshold.for_size(!is_grey), pgd_steps),
        linf_(static_cast<float>(search.context.tunables.number(pgd_bound.for_size(!is_grey)))),
        step_size_(static_cast<float>(search.context.tunables.number(pgd_step_size, linf_ / 4))) {}

 private:
  void aim(Walker& walker, std::size_t /*model*/, const Pass& pass, std::int64_t row,
           std::span<float> logits) const override {
    const Margin margin = search.subject.task().margin(row_of(pass.logits, row), seed_of(walker).label);
    // Past the boundary it turns back, since two models can disagree only near it.
    margin.set_slope(logits, margin.value >= 0 ? -1 : 1);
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
  const Network& model = search.subject.model();
  return std::make_unique<Pgd>(search, model.preprocessing.channels == 1 && !model.has_large_images());
}

}  // namespace jostle::model
