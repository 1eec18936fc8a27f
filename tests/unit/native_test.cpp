#include "interp/native.hpp"

#include "compiler/findings/listing.hpp"
#include "graph/edit.hpp"
#include "helpers.hpp"

namespace jostle {
namespace {

std::vector<at::Tensor> run(const NativeProgram& program, const Names& inputs,
                            const std::vector<at::Tensor>& values, const Names& outputs) {
  std::vector<at::Tensor> results(outputs.size());
  program.run(program.route(inputs, outputs), values,
              [&](std::size_t position, const at::Tensor& value) { results[position] = value; });
  return results;
}

/// Whether every float of the case is float32, since the native mode does not round narrower ones.
bool is_plain(const Trial& trial) {
  return trial.graph.second_inputs.empty() &&
         std::ranges::all_of(trial.oracle.values(), [](const auto& entry) {
           return !entry.second.is_sequence() &&
                  (!is_float(entry.second.type) || entry.second.type == Type::float32);
         });
}

/// Judges the native mode as a target. Returns how many cases passed.
int passes_among(const CaseSource& source, int count) {
  int passed = 0;
  for (int index = 0; index < count; ++index) {
    Trial trial = source.generate(1, index);
    const Graph& graph = trial.graph;
    if (!is_plain(trial) || std::ranges::any_of(graph.nodes, &Node::has_body)) continue;
    std::vector<at::Tensor> inputs;
    Graph pruned = graph;
    prune(pruned);
    for (const std::string& name : pruned.inputs) inputs.push_back(graph.leaves.at(name).data);
    try {
      const std::vector<at::Tensor> results =
          run(NativeProgram(graph, at::kCPU), pruned.inputs, inputs, graph.outputs);
      Outcome outcome;
      for (std::size_t i = 0; i < results.size(); ++i)
        outcome.outputs.push_back(make_tensor(trial.oracle.values().at(graph.outputs[i]).type, results[i]));
      const Judgement judgement = trial.oracle.judge(outcome);
      EXPECT_FALSE(judgement.failed()) << index << ": " << judgement.detail << "\n"
                                       << list_graph(graph, trial.oracle.values());
      passed += judgement.verdict == Verdict::pass ? 1 : 0;
    } catch (const NoAnswer&) {
      // A function body with control flow.
    }
  }
  return passed;
}

TEST(Native, AgreesWithTheReference) {
  EXPECT_GT(passes_among(CaseSource({.nodes = 4, .non_finite_chance = 0, .float32_chance = 1}), 1500), 700);
}

TEST(Native, AgreesOnTheOperatorsThatHaveTunedKernels) {
  const Names tuned{
      "Add",     "AveragePool", "BatchNormalization", "Clip", "Conv", "DequantizeLinear", "Gelu",
      "MaxPool", "Pad",         "QuantizeLinear",     "Relu"};
  EXPECT_GT(
      passes_among(CaseSource({.nodes = 4, .operators = tuned, .non_finite_chance = 0, .float32_chance = 1}),
                   800),
      400);
}

TEST(Native, NeverOverwritesAValueThatIsStillRead) {
  const Graph graph = graph_of({{"Neg", {"x"}, {"a"}},
                                {"Identity", {"a"}, {"view"}},
                                {"Relu", {"view"}, {"b"}},
                                {"Add", {"b", "a"}, {"c"}},
                                {"Relu", {"x"}, {"d"}}},
                               {{"x", floats({1, -2})}});
  Graph whole = graph;
  whole.outputs = {"c", "d"};
  const at::Tensor x = floats({1, -2}).data.to(at::kFloat);
  const std::vector<at::Tensor> results = run(NativeProgram(whole, at::kCPU), {"x"}, {x}, {"b", "c", "d"});
  EXPECT_TRUE(at::cat({x, results[0], results[1], results[2]})
                  .equal(floats({1, -2, 0, 2, -1, 4, 1, 0}).data.to(at::kFloat)));
}

TEST(Native, AGradientPassesQuantisation) {
  Graph graph =
      graph_of({{"QuantizeLinear", {"x", "scale"}, {"q"}}, {"DequantizeLinear", {"q", "scale"}, {"y"}}},
               {{"x", floats({0.3, 900})}, {"scale", shaped(floats({0.5}), {})}});
  graph.inputs = {"x"};
  const at::Tensor x = floats({0.3, 900}).data.to(at::kFloat).requires_grad_();
  const at::Tensor y = run(NativeProgram(graph, at::kCPU), {"x"}, {x}, {"y"}).front();
  y.sum().backward();
  EXPECT_TRUE(at::cat({y, x.grad()}).equal(floats({0.5, 127.5, 1, 0}).data.to(at::kFloat)));
}

TEST(Native, NamesWhatASkipConnectionBringsIn) {
  const NativeProgram program(
      graph_of(
          {{"Neg", {"x"}, {"a"}}, {"Abs", {"a"}, {"b"}}, {"Exp", {"b"}, {"c"}}, {"Add", {"c", "a"}, {"y"}}},
          {{"x", floats({1})}}),
      at::kCPU);
  EXPECT_EQ(program.side_inputs("b", "y"), Names{"a"});
  EXPECT_EQ(program.side_inputs("a", "y"), Names());
  EXPECT_THROW(program.route({"b"}, {"y"}), Invalid);
}

}  // namespace

}  // namespace jostle
