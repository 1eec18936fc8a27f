#include "model/findings/shrinker.hpp"

namespace jostle::model {
namespace {

/// A perturbation is tried at multiples of one part in this many.
constexpr std::int64_t scale_parts = 16;

}  // namespace

Shrinker::Shrinker(Mutant faulty, const Image& seed, const Validity& validity)
    : seed_(seed),
      validity_(validity),
      phase_(faulty.steps.empty() ? Phase::scaling : Phase::dropping),
      high_(scale_parts - 1) {
  trail_.push_back(std::move(faulty));
}

Mutant Shrinker::with_steps(std::vector<Step> steps) const {
  return {trail_.front().seed, apply_all(steps, seed_), std::move(steps)};
}

void Shrinker::start_weakening(std::size_t position) {
  const std::vector<Step>& steps = trail_.back().steps;
  position_ = position;
  if (position == steps.size()) {
    // A step that is now weaker may have become needless.
    phase_ = has_weakened_ ? Phase::dropping_again : Phase::done;
    position_ = 0;
    return;
  }
  phase_ = Phase::weakening;
  ladder_ = steps[position].weaker();
  low_ = 0;
  high_ = std::ssize(ladder_);
}

std::optional<Mutant> Shrinker::next() {
  while (phase_ != Phase::done) {
    std::vector<Step> steps = trail_.back().steps;
    const std::int64_t middle = (low_ + high_) / 2;
    if (phase_ == Phase::scaling) {
      if (low_ == high_) break;
      Mutant scaled = trail_.front();
      const float scale = static_cast<float>(middle + 1) / scale_parts;
      std::ranges::transform(seed_.values, scaled.image.values, scaled.image.values.begin(),
                             [&](float from, float to) { return to_pixel(from + scale * (to - from)); });
      return scaled;
    }
    if (phase_ == Phase::weakening) {
      if (low_ == high_) {
        start_weakening(position_ + 1);
        continue;
      }
      steps[position_] = ladder_[middle];
      return with_steps(std::move(steps));
    }
    if (steps.size() > 1 && position_ < steps.size()) {
      steps.erase(steps.begin() + static_cast<std::ptrdiff_t>(position_));
      return with_steps(std::move(steps));
    }
    if (phase_ == Phase::dropping_again) break;
    start_weakening(0);
  }
  phase_ = Phase::done;
  return std::nullopt;
}

void Shrinker::learn(bool still_fails) {
  if (phase_ == Phase::weakening || phase_ == Phase::scaling) {
    const std::int64_t middle = (low_ + high_) / 2;
    (still_fails ? high_ : low_) = still_fails ? middle : middle + 1;
    has_weakened_ |= still_fails;
  } else {
    // Without one step, an earlier one may be needless too.
    position_ = still_fails ? 0 : position_ + 1;
  }
}

std::optional<Mutant> Shrinker::propose() {
  while (std::optional<Mutant> candidate = next()) {
    // A scaled perturbation is as valid as the whole, or more so.
    if (candidate->image != seed_ && (phase_ == Phase::scaling || validity_.allows(*candidate, seed_)))
      return candidate;
    learn(/*still_fails=*/false);
  }
  return std::nullopt;
}

void Shrinker::hear(Mutant candidate, bool still_fails) {
  if (still_fails) trail_.push_back(std::move(candidate));
  learn(still_fails);
}

}  // namespace jostle::model
