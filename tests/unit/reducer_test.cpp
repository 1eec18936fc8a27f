#include "compiler/reduce/reducer.hpp"

#include "compiler/findings/listing.hpp"
#include "graph/edit.hpp"
#include "helpers.hpp"
#include "properties.hpp"

namespace jostle {
namespace {

std::string reduced(const Graph& graph, const StillFails& still_fails) {
  const Trial result(with_plain_names(reduce(Trial(graph), still_fails, 2000).graph));
  return list_graph(result.graph, result.oracle.values());
}

TEST(Reducer, KeepsOnlyTheNodeAndTheValueThatMatter) {
  const Tensor x = shaped(floats({0.3, -7.25, HUGE_VAL, 4.1, 5.5, 900}, Type::float64), {2, 3});
  const Graph graph = graph_of(
      {{"Neg", {"x"}, {"a"}}, {"LeakyRelu", {"a"}, {"b"}, {{"alpha", 0.5}}}, {"Add", {"b", "x"}, {"c"}}},
      {{"x", x}});
  const auto leaky_relu_of_infinity = [](Trial& trial) {
    return std::ranges::any_of(trial.graph.nodes, [&](const Node& node) {
      return node.op == "LeakyRelu" && any_set(trial.oracle.values().at(node.inputs[0]).data.isinf());
    });
  };
  EXPECT_EQ(reduced(graph, leaky_relu_of_infinity),
            "input x0: float32[] = {-inf}\ny0: float32[] = LeakyRelu(x0)\noutput y0");
}

TEST(Reducer, ShrinksTiedAxesTogetherAndFillsEmptyOnes) {
  const Graph graph = single("MatMul", {make_tensor(Type::float32, at::ones({0, 7, 5})),
                                        make_tensor(Type::float32, at::ones({5, 6}))});
  EXPECT_EQ(reduced(graph, [](Trial& trial) { return trial.graph.size() == 1; }),
            "input x0: float32[1] = {1}\ninitializer c0: float32[1] = {1}\ny0: float32[] = MatMul(x0, "
            "c0)\noutput y0");
}

TEST(Reducer, LeavesAByteLargeOnlyIfItMustBe) {
  const auto reduced_above = [](int least) {
    return reduced(single("Abs", {integers({250}, Type::uint8)}), [&](Trial& trial) {
      const Tensor& x = trial.graph.leaves.begin()->second;
      return trial.graph.size() == 1 && x.type == Type::uint8 && any_set(x.data > least);
    });
  };
  EXPECT_TRUE(reduced_above(20).starts_with("input x0: uint8[] = {125}"));
  EXPECT_TRUE(reduced_above(200).starts_with("input x0: uint8[] = {250}"));
}

TEST(Reducer, StopsAtItsBudget) {
  int asked = 0;
  reduce(CaseSource().generate(1, 0), [&](Trial&) { return ++asked < 0; }, 5);
  EXPECT_EQ(asked, 5);
}

TEST(Reducer, KeepsTheFailureOfAnyGeneratedCase) {
  const CaseSource generator;
  expect_property(60, [&](std::uint64_t seed) {
    const Trial start = generator.generate(seed, 0);
    const Node node = *rc::gen::elementOf(start.graph.nodes);
    const std::string& op = node.op;
    RC_PRE(op != "Constant");
    const Trial result =
        reduce(start, [&](Trial& trial) { return contains(list_operators(trial.graph), op); }, 2000);
    RC_ASSERT(list_operators(result.graph).front() == op);
    RC_ASSERT(result.graph.size() == 1);
    RC_ASSERT(Trial(result.graph).model == result.model);
  });
}

}  // namespace
}  // namespace jostle
