#pragma once

#include <optional>

#include "model/mutate/mutant.hpp"

namespace jostle::model {

/// Looks for a smaller mutant with the same fault: drops steps, then weakens those that are left. A
/// perturbation is scaled down. It runs nothing itself, so that the candidates of many can share a batch.
class Shrinker {
 public:
  /// `seed` and `validity` must outlive it.
  Shrinker(Mutant faulty, const Image& seed, const Validity& validity);

  /// The next valid candidate, or nothing once it is done.
  std::optional<Mutant> propose();
  /// Must follow each candidate.
  void hear(Mutant candidate, bool still_fails);

  /// The mutants that failed, the smallest last.
  const std::vector<Mutant>& trail() const { return trail_; }

 private:
  enum class Phase : std::uint8_t { dropping, weakening, dropping_again, scaling, done };

  std::optional<Mutant> next();
  /// Takes the outcome of the last of `next`.
  void learn(bool still_fails);
  void start_weakening(std::size_t position);
  Mutant with_steps(std::vector<Step> steps) const;

  const Image& seed_;
  const Validity& validity_;
  std::vector<Mutant> trail_;
  Phase phase_;
  /// The step that is being worked on.
  std::size_t position_ = 0;
  std::vector<Step> ladder_;
  /// The rungs of the ladder, or the scales, that are still open: from `low_` up to `high_`, which fails.
  std::int64_t low_ = 0;
  std::int64_t high_ = 0;
  bool has_weakened_ = false;
};

}  // namespace jostle::model
