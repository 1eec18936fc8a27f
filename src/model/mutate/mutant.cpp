#include "model/mutate/mutant.hpp"

namespace jostle::model {

Image apply_all(const std::vector<Step>& steps, Image seed) {
  for (const Step& step : steps) seed = step.apply(seed);
  return seed;
}

Image reference_of(const std::vector<Step>& steps, const Image& seed) {
  const auto geometric =
      std::ranges::find_if(steps, [](const Step& step) { return step.kind->is_geometric; });
  return geometric == steps.end() ? seed : geometric->apply(seed);
}

bool has_geometric(const std::vector<Step>& steps) {
  return std::ranges::any_of(steps, [](const Step& step) { return step.kind->is_geometric; });
}

bool Validity::allows(const Image& mutant, const Image& reference) const {
  const Distance apart = distance(reference, mutant);
  if (apart.linf <= 255 * beta_) return true;
  return static_cast<double>(apart.changed) <
         alpha_ * static_cast<double>(std::ssize(reference.values) - std::ranges::count(reference.values, 0));
}

bool Validity::allows(const Mutant& mutant, const Image& seed) const {
  const bool is_own_reference = mutant.steps.size() == 1 && has_geometric(mutant.steps);
  return is_own_reference || allows(mutant.image, reference_of(mutant.steps, seed));
}

std::optional<Mutant> mutate(const Mutant& parent, const Image& seed, const Menu& menu,
                             const Validity& validity, Random& random) {
  constexpr int most_draws = 50;
  const Image reference = reference_of(parent.steps, seed);
  for (int draw = 0; draw < most_draws; ++draw) {
    const std::optional<Step> step = menu.draw(random, !has_geometric(parent.steps));
    if (!step) break;
    Mutant child{parent.seed, step->apply(parent.image), parent.steps};
    child.steps.push_back(*step);
    if (child.image == parent.image || child.image == seed) continue;
    if (step->kind->is_geometric ? validity.allows(child, seed) : validity.allows(child.image, reference))
      return child;
  }
  return std::nullopt;
}

}  // namespace jostle::model
