// The default strategy. A case starts from nothing, a motif, a piece of a user's model or a saved case. The
// start is mutated, and then grown to the wanted size.
#include "compiler/generate/jostle/motifs.hpp"
#include "compiler/generate/jostle/mutation.hpp"
#include "compiler/generate/jostle/pool.hpp"
#include "compiler/generate/strategy.hpp"

namespace jostle {
namespace {

/// How many of the newest opsets count as current.
constexpr int current_opsets = 5;

/// Makes room in a saved case for what mutation and growth will add.
Evaluated thinned(Graph graph, Recipe& recipe) {
  Evaluated whole = evaluate(std::move(graph), recipe);
  const int room = recipe.random.one_of({0, 1, 1, 2, 3, 5});
  const std::size_t count = whole.graph.nodes.size();
  if (room == 0 || whole.graph.size() <= room) return whole;
  std::set<std::size_t> cut;
  const std::size_t first = recipe.random.bits() % count;
  while (std::ssize(cut) < room) cut.insert((first + cut.size()) % count);
  return evaluate(cut_nodes(whole.graph, cut, whole.run.values(), Binding::input), recipe);
}

class Generator final : public Strategy {
 public:
  Generator(const Repertoire& repertoire, const UserModels& models)
      : repertoire_(repertoire), models_(models) {}

  void observe(const Trial& trial, const Outcome& /*outcome*/, bool wasted) override {
    if (repertoire_.policy.avoid_known)
      avoidance_.record(features_of(trial.graph, trial.oracle.values()), wasted);
  }

  void adopt(const Files& saved, bool in_optimizer) override { pool_.add(saved, in_optimizer); }
  bool uses_feedback(bool has_corpus) const override {
    return repertoire_.policy.avoid_known || (has_corpus && repertoire_.policy.saved_chance > 0);
  }

 private:
  int draw_opset(Random& random) const {
    const std::vector<int>& opsets = repertoire_.opsets();
    const std::int64_t last = std::ssize(opsets) - 1;
    const std::int64_t first = random.chance(repertoire_.policy.old_opset_chance)
                                   ? 0
                                   : std::max<std::int64_t>(last + 1 - current_opsets, 0);
    // The better of two draws, since the oldest opsets have the fewest operators.
    return opsets[std::max(random.between(first, last),
                           first == 0 && random.chance(0.5) ? random.between(0, last) : first)];
  }

  Type draw_type(Random& random, int opset) const {
    if (!repertoire_.menu(opset, Type::float32).empty() && random.chance(repertoire_.policy.float32_chance))
      return Type::float32;
    // The more operators a type has, the more there is to test on it.
    const std::vector<double> weights = map_to_vector(all_types, [&](Type type) {
      return std::pow(repertoire_.menu(opset, type).size(), 2) * (type == Type::float32 ? 0.001 : 1);
    });
    return all_types[random.weighted(weights)];
  }

  /// A target that rewrites models works on patterns and on shapes, so it gets three draws at each of those.
  double raised_for_rewriters(double chance) const {
    return repertoire_.support.rewrites ? 1 - std::pow(1 - chance, 3) : chance;
  }

  /// Nothing for a case that grows from scratch. It may change the recipe's opset and type.
  std::optional<Evaluated> draw_start(Recipe& recipe) const {
    const Policy& policy = recipe.policy;
    Random& random = recipe.random;
    if (!models_.empty() && random.chance(policy.corpus_chance))
      return mutate(evaluate(models_.piece(random, policy.nodes), recipe), recipe, /*at_least=*/0);
    // With feedback off, what the pool holds must not move the random stream.
    if (policy.saved_chance > 0 && !pool_.empty() && random.chance(policy.saved_chance))
      return mutate(thinned(pool_.draw(random), recipe), recipe, 1);
    if (random.chance(policy.function_body_chance)) return mutate(draw_function_body(recipe), recipe, 0);
    if (random.chance(raised_for_rewriters(policy.motif_chance)))
      return mutate(draw_motif(recipe), recipe, 0);
    return std::nullopt;
  }

  Trial attempt(Random& random) override {
    const Policy& policy = repertoire_.policy;
    const int opset = draw_opset(random);
    Recipe recipe(repertoire_, random, opset, draw_type(random, opset));
    recipe.favoured_share = random.chance(policy.swarm_chance) ? random.one_of({0.025, 0.05, 0.1}) : 0;
    if (avoidance_.is_active()) recipe.avoidance = &avoidance_;

    std::optional<Evaluated> start = draw_start(recipe);
    if (start && recipe.avoidance != nullptr &&
        random.chance(avoidance_.rejection_chance(features_of(start->graph, start->run.values()))))
      throw Misfit("it would most likely show a known finding");
    GrowingGraph growing = start ? GrowingGraph(recipe, std::move(*start)) : GrowingGraph(recipe);
    if (growing.grow_to(policy.nodes) && random.chance(policy.local_function_chance)) growing.outline_some();
    if (!growing.grow_to(policy.nodes)) throw Misfit("no operator fits");

    auto [graph, run] = std::move(growing).finish();
    if (graph.size() < policy.nodes || (policy.exact_nodes && graph.size() > policy.nodes))
      throw Misfit("the wrong number of nodes");
    // Many tools that read cases know only tensors, so sequences stay inside wherever the operators allow it.
    const auto is_sequence = [&](const std::string& name) { return run.values().at(name).is_sequence(); };
    if (repertoire_.allows("SequenceAt") && repertoire_.allows("SequenceConstruct") &&
        (std::ranges::any_of(graph.inputs, is_sequence) || std::ranges::any_of(graph.outputs, is_sequence)))
      throw Misfit("a sequence at the edge of the graph");
    if (random.chance(raised_for_rewriters(policy.symbolic_chance))) make_symbolic(graph, recipe);
    return Trial(std::move(graph), std::max(max_start_elements, recipe.leaves.element_limit()),
                 std::move(run));
  }

  const Repertoire& repertoire_;
  const UserModels& models_;
  Pool pool_;
  Avoidance avoidance_;
};

}  // namespace

std::unique_ptr<Strategy> make_jostle(const Repertoire& repertoire, const UserModels& models) {
  return std::make_unique<Generator>(repertoire, models);
}

}  // namespace jostle
