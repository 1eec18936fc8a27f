#pragma once

#include "compiler/generate/recipe.hpp"
#include "compiler/generate/user_models.hpp"
#include "compiler/oracle/trial.hpp"

namespace jostle {

/// A way to make cases. Until it is told anything, a case depends only on the build, the repertoire, the
/// user's models, the seed and the index.
class Strategy {
 public:
  virtual ~Strategy() = default;

  /// A valid case. Throws InputError if the chosen operators cannot make one.
  Trial generate(std::uint64_t seed, std::uint64_t index);
  /// Hears what the optimised target did with the last case. A `wasted` case showed only a known finding, or
  /// that the target lacks something.
  virtual void observe(const Trial& /*trial*/, const Outcome& /*outcome*/, bool /*wasted*/) {}
  /// Hears of a case that joined the run's corpus, and whether it reached more of the optimiser.
  virtual void adopt(const Files& /*saved*/, bool /*in_optimizer*/) {}
  /// Whether those two change the cases that follow. Nothing is adopted unless the run `has_corpus`.
  virtual bool uses_feedback(bool /*has_corpus*/) const { return false; }

 private:
  /// Throws a NoAnswer to be asked again.
  virtual Trial attempt(Random& random) = 0;
};

/// Both arguments must outlive the strategy. Throws InputError.
using MakeStrategy = std::unique_ptr<Strategy>(const Repertoire& repertoire, const UserModels& models);

MakeStrategy make_jostle, make_nnsmith, make_graphfuzzer, make_lemon;

/// Throws InputError if no strategy has this name.
MakeStrategy& strategy_named(std::string_view name);

/// For the published strategies: a repertoire without the default strategy's odd values and wiring.
Repertoire plain_repertoire(const Repertoire& repertoire);

/// The opset that NNSmith exports to, or the target's newest if that is older.
inline int published_opset(const Repertoire& repertoire) {
  return std::min(14, repertoire.support.max_opset);
}

}  // namespace jostle
