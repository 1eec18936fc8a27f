#pragma once

#include "compiler/generate/growing_graph.hpp"
#include "compiler/generate/jostle/pool.hpp"
#include "compiler/generate/strategy.hpp"

namespace jostle {

/// The default strategy. A case starts from nothing, a motif, a piece of a user's model or a saved case. The
/// start is mutated, and then grown to the wanted size.
class Generator final : public Strategy {
 public:
  Generator(const Repertoire& repertoire, const UserModels& models)
      : repertoire_(repertoire), models_(models) {}

  void observe(const Trial& trial, const Outcome& outcome, bool wasted) override;
  void adopt(const Files& saved, bool in_optimizer) override { pool_.add(saved, in_optimizer); }
  bool uses_feedback(bool has_corpus) const override {
    return repertoire_.policy.avoid_known || (has_corpus && repertoire_.policy.saved_chance > 0);
  }

 private:
  Trial attempt(Random& random) override;
  int draw_opset(Random& random) const;
  Type draw_type(Random& random, int opset) const;
  /// Nothing for a case that grows from scratch. It may change the recipe's opset and type.
  std::optional<Evaluated> draw_start(Recipe& recipe) const;

  const Repertoire& repertoire_;
  const UserModels& models_;
  Pool pool_;
  Avoidance avoidance_;
};

}  // namespace jostle
