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

bool are_plain(const std::vector<Step>& steps) {
  const auto used = [](const Step& step) {
    return step.kind->camera != nullptr ? step.amount / step.kind->camera->plain_strength : HUGE_VAL;
  };
  if (steps.size() != 2) return steps.size() == 1 && used(steps[0]) <= 1;
  return steps[0].kind->family() != steps[1].kind->family() &&
         std::max(used(steps[0]), used(steps[1])) <= 1 && used(steps[0]) + used(steps[1]) <= 1.5;
}

bool Validity::allows(const Image& mutant, const Image& reference) const {
  const Distance apart = distance(reference, mutant);
  if (apart.linf <= 255 * beta_) return true;
  return static_cast<double>(apart.changed) <
         alpha_ * static_cast<double>(std::ssize(reference.values) - std::ranges::count(reference.values, 0));
}

bool Validity::allows(const Mutant& mutant, const Image& seed) const {
  if (is_by_camera(mutant.steps)) return are_plain(mutant.steps);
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
    Mutant child{.seed = parent.seed, .steps = parent.steps};
    child.steps.push_back(*step);
    // Where there is no room, the oldest step makes some.
    while (menu.is_camera() && !are_plain(child.steps)) child.steps.erase(child.steps.begin());
    child.image =
        child.steps.size() > parent.steps.size() ? step->apply(parent.image) : apply_all(child.steps, seed);
    if (child.image == parent.image || child.image == seed) continue;
    if (menu.is_camera()) return child;
    if (step->kind->is_geometric ? validity.allows(child, seed) : validity.allows(child.image, reference))
      return child;
  }
  return std::nullopt;
}

}  // namespace jostle::model
