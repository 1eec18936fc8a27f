// NNSmith (Liu et al., ASPLOS 2023): symbolic growth, attribute binning, and gradient search for values.
#include "compiler/generate/nnsmith/symbolic_graph.hpp"
#include "compiler/generate/strategy.hpp"

namespace jostle {
namespace {

constexpr int tries_per_node = 200;

class NnSmith final : public Strategy {
 public:
  explicit NnSmith(const Repertoire& repertoire) : repertoire_(plain_repertoire(repertoire)) {}

 private:
  Trial attempt(Random& random) override {
    Recipe recipe(repertoire_, random, published_opset(repertoire_), Type::float32);
    Graph graph = solve(recipe);
    if (recipe.policy.value_search) search_values(graph, random);
    return Trial(std::move(graph));
  }

  static Graph solve(Recipe& recipe) {
    // The solver's choices depend on all that its context has seen, so each case gets a new one.
    z3::context context;
    SymbolicGraph graph(context, recipe);
    for (int size = 0, failures = 0; size < recipe.policy.nodes;) {
      if (failures == tries_per_node) throw Misfit("no operator fits");
      failures = graph.try_insertion() ? 0 : failures + 1;
      size += failures == 0 ? 1 : 0;
    }
    if (recipe.policy.binning) graph.bin_unknowns();
    return graph.concretize();
  }

  Repertoire repertoire_;
};

}  // namespace

std::unique_ptr<Strategy> make_nnsmith(const Repertoire& repertoire, const UserModels& /*models*/) {
  return std::make_unique<NnSmith>(repertoire);
}

}  // namespace jostle
