// Motifs, mutators, feedback and the published strategies.
#include "compiler/findings/listing.hpp"
#include "compiler/generate/jostle/motifs.hpp"
#include "compiler/generate/jostle/mutation.hpp"
#include "compiler/generate/lemon/lemon.hpp"
#include "graph/proto.hpp"
#include "helpers.hpp"

namespace jostle {
namespace {

const Repertoire& everything() {
  static const Repertoire repertoire({.exact_nodes = false}, {.max_opset = max_opset()});
  return repertoire;
}

/// How many of 30 draws give a case that ONNX accepts.
int valid_draws(const std::function<Graph(Recipe&)>& draw, const Repertoire& repertoire = everything()) {
  int valid = 0;
  for (int seed = 0; seed < 30; ++seed) {
    Random random(seed);
    Recipe recipe(repertoire, random, 21, Type::float32);
    try {
      valid += Trial(draw(recipe)).model.empty() ? 0 : 1;
    } catch (const NoAnswer&) {
      // Counted by its absence.
    }
  }
  return valid;
}

std::string contents_of(const Graph& graph) {
  std::string bytes;
  for (const auto& [name, contents] : Trial(graph).files()) bytes += contents;
  return bytes;
}

std::set<std::string> operators_in(const CaseSource& source, int cases) {
  std::set<std::string> seen;
  for (int index = 0; index < cases; ++index) {
    for (std::string& op : list_operators(source.generate(1, index).graph)) seen.insert(std::move(op));
  }
  return seen;
}

TEST(Motifs, AreMostlyValid) {
  const Repertoire huge({.exact_nodes = false, .huge_chance = 1}, {.max_opset = max_opset()});
  for (const Motif& motif : all_motifs())
    EXPECT_GE(valid_draws([&](Recipe& recipe) { return write_motif(motif, recipe).graph; },
                          motif.is_huge ? huge : everything()),
              15)
        << motif.name;
  EXPECT_GE(valid_draws([](Recipe& recipe) { return draw_function_body(recipe).graph; }), 15);
}

TEST(Mutators, EachMakesADifferentValidCase) {
  for (const Mutator& mutator : all_mutators()) {
    const auto mutant = [&](Recipe& recipe) -> Graph {
      for (int attempt = 0; attempt < 5; ++attempt) {
        try {
          const Evaluated start = draw_motif(recipe);
          Edit edit{start.graph, start.run.values(), recipe};
          mutator.apply(edit);
          const Graph result = evaluate(edit.graph, recipe).graph;
          if (contents_of(result) != contents_of(start.graph)) return result;
        } catch (const NoAnswer&) {
          // Another motif may suit it.
        }
      }
      throw Misfit("none");
    };
    EXPECT_GE(valid_draws(mutant), 3) << mutator.name;
  }
}

TEST(Generator, CoversBindingVersionsAndStructure) {
  const CaseSource source;
  std::set<std::string> seen;
  for (int index = 0; index < 1500; ++index) {
    const Graph graph = source.generate(1, index).graph;
    seen.insert(fmt::format("opset {}", graph.opset));
    for (const auto& [name, symbols] : graph.symbols) {
      for (const auto& symbol : symbols)
        seen.insert(!symbol ? "" : (symbol->empty() ? "unknown size" : "symbolic size"));
    }
    for (const auto& [name, value] : graph.second_inputs)
      seen.insert(value.shape() != graph.leaves.at(name).shape() ? "second size" : "");
    for (const Node& node : graph.nodes) {
      seen.insert({node.op, node.outlined ? "local function" : "",
                   node.uses().size() > node.inputs.size() ? "capture" : ""});
      const Node* sizes = node.op == "Reshape" ? graph.producer(node.inputs[1]) : nullptr;
      if (sizes != nullptr && sizes->op == "Concat") seen.insert("computed sizes");
    }
  }
  for (const char* wanted : {"opset 7", "opset 27", "unknown size", "symbolic size", "second size",
                             "local function", "capture", "computed sizes", "Constant", "If", "Loop", "Scan",
                             "SequenceAt", "LSTM", "GRU", "RNN", "Einsum", "Attention", "QLinearConv"})
    EXPECT_TRUE(seen.contains(wanted)) << wanted;
}

TEST(Feedback, DrawsLessOfWhatIsWastedButNotNone) {
  const CaseSource source(
      {.nodes = 2, .operators = {"Abs", "Neg", "Sin", "Cos", "Tanh", "Erf"}, .swarm_chance = 0});
  const auto cases_with_sin = [&](int first) {
    int count = 0;
    for (int index = first; index < first + 400; ++index) {
      const Trial trial = source.generate(1, index);
      const bool has_sin = contains(list_operators(trial.graph), "Sin");
      if (first > 0) source.strategy->observe(trial, {}, has_sin);
      count += has_sin ? 1 : 0;
    }
    return count;
  };
  const int before = cases_with_sin(0);
  cases_with_sin(400);
  const int after = cases_with_sin(800);
  EXPECT_GT(after, 0);
  EXPECT_LT(after, before / 3);
}

TEST(Feedback, GrowsCasesFromASavedOne) {
  const CaseSource source({.saved_chance = 1});
  source.strategy->adopt(Trial(single("Hardmax", {shaped(floats({1, 2, 3, 4}), {2, 2})})).files(), false);
  int kept = 0;
  for (int index = 0; index < 40; ++index)
    kept += contains(list_operators(source.generate(1, index).graph), "Hardmax") ? 1 : 0;
  EXPECT_GT(kept, 25);
}

int finite_cases(const CaseSource& source, int cases) {
  int finite = 0;
  for (int index = 0; index < cases; ++index) {
    const Trial trial = source.generate(1, index);
    EXPECT_EQ(trial.graph.size(), 10);
    finite += std::ranges::none_of(trial.oracle.values(),
                                   [](const auto& value) { return any_set(~value.second.data.isfinite()); })
                  ? 1
                  : 0;
  }
  return finite;
}

TEST(NnSmith, UsesManyOperatorsAndReplays) {
  const CaseSource source({.value_search = false}, "nnsmith");
  const std::string first = source.generate(1, 5).model;
  EXPECT_GE(operators_in(source, 100).size(), 55U);
  EXPECT_EQ(source.generate(1, 5).model, first);
}

TEST(NnSmith, ValueSearchMakesCasesFinite) {
  EXPECT_GE(finite_cases(CaseSource({}, "nnsmith"), 100), 95);
  EXPECT_LE(finite_cases(CaseSource({.value_search = false}, "nnsmith"), 100), 75);
}

TEST(NnSmith, BinningLeadsAwayFromTheSolversSmallSizes) {
  const auto share_of_large = [](bool binning) {
    const CaseSource source({.binning = binning, .value_search = false}, "nnsmith");
    Shape sizes;
    for (int index = 0; index < 40; ++index) {
      for (const auto& [name, leaf] : source.generate(1, index).graph.leaves) {
        if (is_float(leaf.type)) std::ranges::copy(leaf.data.sizes(), std::back_inserter(sizes));
      }
    }
    return static_cast<double>(std::ranges::count_if(sizes, [](std::int64_t size) { return size > 4; })) /
           static_cast<double>(sizes.size());
  };
  EXPECT_GT(share_of_large(true), 0.15);
  EXPECT_LT(share_of_large(false), 0.05);
}

TEST(GraphFuzzer, HasOneImageAndNeverBroadcasts) {
  const CaseSource source({}, "graphfuzzer");
  for (int index = 0; index < 100; ++index) {
    const Trial trial = source.generate(1, index);
    const Values& values = trial.oracle.values();
    EXPECT_EQ(trial.graph.size(), 10);
    EXPECT_EQ(trial.graph.inputs.size(), 1U);
    for (const Node& node : trial.graph.nodes) {
      EXPECT_EQ(values.at(node.outputs[0]).rank(), 4);
      if (kin_of(node.op) == "arithmetic")
        EXPECT_EQ(values.at(node.inputs[0]).shape(), values.at(node.inputs[1]).shape());
    }
  }
  const std::set<std::string> used = operators_in(source, 100);
  EXPECT_TRUE(used.contains("Slice") && used.contains("Pad") && used.contains("Cast"));
}

TEST(Lemon, EachOfItsTwelveMutatorsChangesANetworkAndKeepsItsInterface) {
  const Repertoire plain = plain_repertoire(everything());
  const std::vector<Graph> networks = default_networks(plain, 14);
  ASSERT_EQ(networks.size(), 4U);
  ASSERT_EQ(model_mutators().size(), 12U);
  for (const ModelMutator& mutator : model_mutators()) {
    const auto mutant = [&](Recipe& recipe) {
      const Graph& parent = recipe.random.pick(networks);
      Graph graph = parent;
      mutator.apply(graph, Interpreter(parent).values(), recipe.random);
      prune(graph);
      EXPECT_EQ(describe_type(Interpreter(graph).values().at(graph.outputs.at(0))), "float32[1, 10]");
      EXPECT_NE(contents_of(graph), contents_of(parent)) << mutator.name;
      return graph;
    };
    EXPECT_GE(valid_draws(mutant), 5) << mutator.name;
  }
}

TEST(Lemon, FeedsBackMutantsThatWidenTheDifference) {
  const CaseSource source({}, "lemon");
  int largest = 0;
  for (int index = 0; index < 150; ++index) {
    const Trial trial = source.generate(1, index);
    const Tensor& y = trial.oracle.values().at(trial.graph.outputs[0]);
    source.strategy->observe(trial, {.outputs = {{y.type, y.data + trial.graph.size()}}}, false);
    largest = std::max(largest, trial.graph.size());
  }
  // No seed has more than 15 nodes, and no mutator adds more than three.
  EXPECT_GT(largest, 18);
}

}  // namespace

}  // namespace jostle
