// Subgraphs, sequences, local functions and second runs.
#include "compiler/findings/listing.hpp"
#include "compiler/reduce/reducer.hpp"
#include "graph/case_file.hpp"
#include "graph/edit.hpp"
#include "graph/proto.hpp"
#include "helpers.hpp"
#include "properties.hpp"

namespace jostle {
namespace {

Body body_of(const Names& inputs, std::vector<Node> nodes, const Names& outputs) {
  Subgraph body{.nodes = std::move(nodes)};
  for (const std::string& name : inputs) body.inputs.push_back({name});
  for (const std::string& name : outputs) body.outputs.push_back({name});
  return std::make_shared<Subgraph>(body);
}

Tensor scalar(std::int64_t value, Type type) { return shaped(integers({value}, type), {}); }

/// Doubles x while it is below 5, at most `trips` times, and lists each value.
Graph doubling(std::int64_t trips, bool has_condition) {
  const Body body =
      body_of({"i", "go", "v"},
              {{"Add", {"v", "v"}, {"w"}}, {"Less", {"w", "five"}, {"again"}}, {"Identity", {"w"}, {"each"}}},
              {"again", "w", "each"});
  Values leaves{
      {"n", scalar(trips, Type::int64)}, {"x", shaped(floats({1}), {})}, {"five", shaped(floats({5}), {})}};
  if (has_condition) leaves["yes"] = scalar(1, Type::boolean);
  return graph_of({{"Loop", {"n", has_condition ? "yes" : "", "x"}, {"last", "all"}, {{"body", body}}}},
                  leaves);
}

Graph branching(const std::string& condition) {
  return graph_of({{"Mul", {"x", "x"}, {"square"}},
                   {"Less", {"square", "limit"}, {"small"}},
                   {"If",
                    {condition},
                    {"y"},
                    {{"then_branch", body_of({}, {{"Neg", {"square"}, {"a"}}}, {"a"})},
                     {"else_branch", body_of({}, {{"Abs", {"x"}, {"b"}}}, {"b"})}}}},
                  {{"x", floats({0.1})}, {"limit", floats({0.010000001})}, {"no", scalar(0, Type::boolean)}});
}

TEST(Loop, StopsAtItsCountOrItsCondition) {
  const auto all = [](const Graph& graph) { return list_elements(Interpreter(graph).values().at("all")); };
  EXPECT_EQ(all(doubling(2, true)), "2, 4");
  EXPECT_EQ(all(doubling(9, true)), "2, 4, 8");
  EXPECT_EQ(all(doubling(4, false)), "2, 4, 8, 16");
  EXPECT_THROW(all(doubling(0, true)), Unspecified);
  EXPECT_THROW(Interpreter(doubling(INT64_MAX, false), 4096), TooLarge);
}

/// Squares x `trips` times. The body gives its input `condition` as the next condition.
Graph looping(std::int64_t trips, const std::string& condition, const Tensor& x) {
  const Body body = body_of(
      {"i", "go", "v"}, {{"Identity", {condition}, {"again"}}, {"Mul", {"v", "v"}, {"w"}}}, {"again", "w"});
  return graph_of({{"Loop", {"n", "", "x"}, {"y"}, {{"body", body}}}},
                  {{"n", scalar(trips, Type::int64)}, {"x", x}});
}

TEST(Loop, NeedsABoolFromItsBodyEvenIfThatNeverRuns) {
  for (const int trips : {0, 2}) {
    EXPECT_NO_THROW(Interpreter{looping(trips, "go", floats({2}))});
    EXPECT_THROW(Interpreter{looping(trips, "i", floats({2}))}, Invalid);
  }
}

TEST(Loop, ShowsTheIntegersThatWrapInItsBody) {
  const auto excess = [](std::int64_t trips) {
    const Graph graph = looping(trips, "go", integers({4}, Type::int8));
    const Interpreter run(graph);
    return Range{{"wrapping"}}.excess_in(graph, run.values(), run.plain_nodes());
  };
  EXPECT_EQ(excess(1), "");
  EXPECT_EQ(excess(2), "integers that wrap");
}

TEST(Loop, PassesGradients) {
  Graph graph = doubling(3, false);
  const at::Tensor x = graph.leaves.at("x").data.requires_grad_();
  Interpreter(graph).values().at("last").data.backward();
  EXPECT_EQ(x.grad().item<double>(), 8);
}

TEST(If, ABranchThatDependsOnRoundingIsNoEvidence) {
  const Outcome wrong{.outputs = {floats({7})}};
  EXPECT_EQ(Oracle(branching("no")).judge(wrong).verdict, Verdict::wrong_result);
  EXPECT_EQ(Oracle(branching("small")).judge(wrong).verdict, Verdict::inconclusive);
}

TEST(If, ATargetMayRefuseABranchThatWouldNotRun) {
  const Outcome refusal{.kind = Outcome::Kind::error};
  Graph graph = branching("no");
  EXPECT_EQ(Oracle(graph).judge(refusal).verdict, Verdict::error);
  graph.nodes.back().attributes["then_branch"] =
      body_of({}, {{"Softmax", {"x"}, {"a"}, {{"axis", 3}}}}, {"a"});
  EXPECT_EQ(Oracle(graph).judge(refusal).verdict, Verdict::inconclusive);
  EXPECT_EQ(Oracle(graph).judge({.outputs = {floats({7})}}).verdict, Verdict::wrong_result);
}

TEST(If, IsNotMovedToAnOpsetWhoseBranchesMustAgreeInShape) {
  Graph graph = branching("no");
  EXPECT_LT(in_older_opsets(Trial(graph)).front().graph.opset, 11);
  graph.nodes.back().attributes["then_branch"] =
      body_of({}, {{"Concat", {"x", "x"}, {"a"}, {{"axis", 0}}}}, {"a"});
  EXPECT_EQ(in_older_opsets(Trial(graph)).front().graph.opset, 11);
  graph.opset = 10;
  EXPECT_EQ(Oracle(graph).judge({.kind = Outcome::Kind::error}).verdict, Verdict::inconclusive);
}

TEST(Edits, FollowCapturedValues) {
  Graph graph = branching("no");
  prune(graph);
  EXPECT_EQ(list_operators(graph), Names({"Mul", "If", "Abs", "Neg"}));
  EXPECT_EQ(graph.nodes.back().uses(), Names({"no", "x", "square"}));
  replace_uses(graph, "square", "x");
  prune(graph);
  EXPECT_EQ(graph.size(), 1);
  EXPECT_EQ(list_elements(Trial(with_plain_names(graph)).oracle.values().at("y0")), "0.1");
}

TEST(Oracle, JudgesTheLengthAndTheItemsOfASequence) {
  Oracle oracle(single("SplitToSequence", {floats({1, 2})}));
  const auto verdict = [&](std::vector<Tensor> items) {
    return oracle.judge({.outputs = {make_sequence(Type::float32, std::move(items))}});
  };
  EXPECT_EQ(verdict({floats({1}), floats({2})}).verdict, Verdict::pass);
  EXPECT_EQ(verdict({floats({1})}).verdict, Verdict::wrong_shape);
  EXPECT_EQ(verdict({floats({1}), floats({3})}).detail, "y[1][0] is 3, expected 2 (1 of 1 element wrong)");
}

TEST(Oracle, JudgesASecondRunWhoseInputsFitTheModel) {
  Graph graph = single("Neg", {floats({1})});
  graph.second_inputs["x0"] = floats({2, 3});
  EXPECT_THROW(Trial{graph}, Invalid);
  graph.symbols["x0"] = {"n"};
  Trial trial(graph);
  EXPECT_EQ(trial.oracle.judge({.outputs = {floats({-1}), floats({-2, -3})}}).verdict, Verdict::pass);
  EXPECT_EQ(trial.oracle.judge({.outputs = {floats({-1}), floats({-2})}}).verdict, Verdict::wrong_shape);
  EXPECT_TRUE(trial.files().contains("test_data_set_1/output_0.pb"));
}

TEST(Cases, ListOnlyTheSymbolicSizesThatTheModelHas) {
  Graph graph = single("Neg", {floats({1})});
  const std::string fixed = Trial(graph).model;
  graph.symbols["x0"] = {"n"};
  EXPECT_NE(Trial(graph).model, fixed);
  graph.symbols["x0"] = {"n", "m"};
  const Trial reshaped(graph);
  EXPECT_EQ(reshaped.model, fixed);
  EXPECT_TRUE(reshaped.graph.symbols.empty());
}

TEST(Cases, ComputeTheSameAfterARoundTripAndWithoutScaffolding) {
  const CaseSource source({.operators = {"If", "Loop", "Scan", "Add", "Transpose", "LeakyRelu", "Identity",
                                         "SplitToSequence", "SequenceAt"},
                           .old_opset_chance = 0,
                           .second_run_chance = 0,
                           .local_function_chance = 0.5});
  const auto outputs = [](const Graph& graph) {
    const Interpreter run(graph);
    Names bytes;
    for (const std::string& name : graph.outputs) bytes.push_back(serialize(run.values().at(name), ""));
    return bytes;
  };
  expect_property(40, [&](std::uint64_t seed) {
    const Trial trial = source.generate(seed, 0);
    RC_ASSERT(outputs(graph_of_files(trial.files())) == outputs(trial.graph));
    const std::vector<Graph> plainer = without_scaffolding(trial);
    if (!plainer.empty()) RC_ASSERT(outputs(plainer.front()) == outputs(trial.graph));
  });
}

TEST(Reducer, TakesANodeOutOfALoop) {
  const Trial result = reduce(
      Trial(doubling(3, false)), [](Trial& trial) { return contains(list_operators(trial.graph), "Add"); },
      500);
  EXPECT_EQ(list_operators(result.graph), Names{"Add"});
}

TEST(Operators, ThatOnnxDefinesByAFunctionKeepTheRulesOfTheirText) {
  const Tensor scores = shaped(floats({1, 2, 3, 4}), {1, 2, 2});
  EXPECT_NO_THROW(Interpreter(single("SoftmaxCrossEntropyLoss", {scores, shaped(integers({0, 1}), {1, 2})})));
  EXPECT_THROW(Interpreter(single("SoftmaxCrossEntropyLoss", {scores, shaped(integers({0}), {1, 1})})),
               Invalid);
  EXPECT_THROW(Interpreter(single("RMSNormalization", {floats({1}), floats({1, 2})}, {}, 23)), Invalid);
  EXPECT_THROW(Interpreter(single("CumSum", {floats({1}), shaped(integers({0}), {1, 1})})), Invalid);
  // ONNX's own function bodies give Range lists of one, so a target may take those or refuse them.
  EXPECT_GT(Interpreter(single("Range", {floats({0}), floats({2}), floats({1})})).notes().refusals(), 0);
  EXPECT_THROW(Interpreter(single("Range", {floats({0, 1}), floats({2}), floats({1})})), Invalid);
}

}  // namespace

}  // namespace jostle
