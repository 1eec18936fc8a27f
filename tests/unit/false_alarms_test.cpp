// Answers that look wrong and are not, each beside one that is.
#include "helpers.hpp"
#include "targets/whole_steps.hpp"

namespace jostle {
namespace {

using Floats = std::vector<double>;

bool is_finding(const Graph& graph, const Tensor& answer) {
  return Oracle(graph).judge({.outputs = {answer}}).failed();
}
bool must_run(const Graph& graph) {
  return Oracle(graph).judge({.kind = Outcome::Kind::error, .message = "refused"}).failed();
}

TEST(FalseAlarms, AnApproximationMayHitWhatAClassicalOperatorComparesWith) {
  const auto expect_hit = [](const std::string& op, const Attributes& attributes, double hit) {
    const auto after_sigmoid = [&](double x) {
      return graph_of({{"Sigmoid", {"x"}, {"p"}}, {"ai.onnx.ml." + op, {"p"}, {"y"}, attributes}},
                      {{"x", shaped(floats({x}), {1, 1})}});
    };
    EXPECT_FALSE(is_finding(after_sigmoid(17), shaped(floats({hit}), {1, 1}))) << op;
    EXPECT_TRUE(is_finding(after_sigmoid(10), shaped(floats({hit}), {1, 1}))) << op;
  };
  expect_hit("LabelEncoder", {{"keys_floats", Floats{3, 1, NAN}}, {"values_floats", Floats{5, 7, 9}}}, 7);
  expect_hit("Imputer", {{"replaced_value_float", 1.0}, {"imputed_value_floats", Floats{7}}}, 7);
  expect_hit("TreeEnsembleRegressor",
             {{"n_targets", 1},
              {"nodes_treeids", Shape{0, 0, 0}},
              {"nodes_nodeids", Shape{0, 1, 2}},
              {"nodes_featureids", Shape{0, 0, 0}},
              {"nodes_modes", Names{"BRANCH_EQ", "LEAF", "LEAF"}},
              {"nodes_values", Floats{1, 0, 0}},
              {"nodes_truenodeids", Shape{1, 0, 0}},
              {"nodes_falsenodeids", Shape{2, 0, 0}},
              {"target_treeids", Shape{0, 0}},
              {"target_nodeids", Shape{1, 2}},
              {"target_ids", Shape{0, 0}},
              {"target_weights", Floats{7, 2}}},
             7);
}

TEST(FalseAlarms, AGivenFloatHitsNoKeyBesideIt) {
  const Graph graph = single("ai.onnx.ml.LabelEncoder", {floats({1 - 0x1p-24})},
                             {{"keys_floats", Floats{1}}, {"values_floats", Floats{7}}});
  EXPECT_TRUE(is_finding(graph, floats({7})));
}

TEST(FalseAlarms, TheDefaultEpsilonMayBeTakenAsWritten) {
  const Tensor one = floats({1}, Type::float64);
  const Tensor zero = floats({0}, Type::float64);
  const std::vector operands{shaped(one, {1, 1}), one, zero, zero, zero};
  const Tensor answer = shaped(floats({1 / std::sqrt(1e-5)}, Type::float64), {1, 1});
  EXPECT_FALSE(is_finding(single("BatchNormalization", operands), answer));
  EXPECT_TRUE(is_finding(single("BatchNormalization", operands, {{"epsilon", double{1e-5F}}}), answer));
}

TEST(FalseAlarms, AnOldClipNeedNotBoundInfinityUnasked) {
  const Tensor infinity = floats({INFINITY});
  EXPECT_FALSE(is_finding(single("Clip", {infinity}, {{"min", 0.0}}, 7), infinity));
  EXPECT_TRUE(is_finding(single("Clip", {infinity}, {{"max", 6.0}}, 7), infinity));
}

TEST(FalseAlarms, ANegativeZeroPointMayBeRefused) {
  const auto with_zero = [](double zero) {
    return single("DequantizeLinear",
                  {floats({1}, Type::float8e4m3fn), floats({1}), floats({zero}, Type::float8e4m3fn)});
  };
  EXPECT_FALSE(must_run(with_zero(-0.0)));
  EXPECT_TRUE(must_run(with_zero(0)));
}

TEST(FalseAlarms, AScaleOfZeroMayBeRefused) {
  EXPECT_FALSE(must_run(single("QuantizeLinear", {floats({1}), floats({0})})));
  EXPECT_TRUE(must_run(single("QuantizeLinear", {floats({1}), floats({-1})})));
}

TEST(FalseAlarms, APadAsWideAsTheWindowMayBeRefused) {
  const auto dilated_by = [](std::int64_t dilation) {
    return single("MaxPool", {shaped(floats({1, 2, 3}), {1, 1, 3})},
                  {{"kernel_shape", Shape{2}},
                   {"pads", Shape{0, 2}},
                   {"strides", Shape{4}},
                   {"dilations", Shape{dilation}}});
  };
  EXPECT_FALSE(must_run(dilated_by(1)));
  EXPECT_TRUE(must_run(dilated_by(2)));
}

TEST(FalseAlarms, TypesThatTheFunctionBodyCannotMixMayBeRefused) {
  for (const Type type : {Type::float16, Type::float32}) {
    const Tensor one = shaped(floats({1}), {1, 1, 1, 1});
    const Tensor other = make_tensor(type, one.data);
    EXPECT_EQ(must_run(single("Attention", {one, one, other}, {}, 23)), type == Type::float32);
    EXPECT_EQ(must_run(single("RMSNormalization", {one, other}, {}, 23)), type == Type::float32);
  }
}

TEST(FalseAlarms, HalfASpectrumThatIsTooLongHasNoAnswer) {
  const auto restored_to = [](std::int64_t length) {
    return single("DFT", {shaped(floats({1, 0, 3, 4, 5, 0}), {1, 3, 2}), shaped(integers({length}), {})},
                  {{"inverse", 1}, {"onesided", 1}});
  };
  EXPECT_THROW(Interpreter(restored_to(3)), Unspecified);
  EXPECT_NO_THROW(Interpreter(restored_to(4)));
}

TEST(FalseAlarms, AQuantisedSoftmaxMayTakeWholeSteps) {
  const auto quantized_by = [](double scale) {
    return graph_of(
        {{"Softmax", {"x"}, {"p"}}, {"Transpose", {"p"}, {"t"}}, {"QuantizeLinear", {"t", "s"}, {"y"}}},
        {{"x", floats({0})}, {"s", shaped(floats({scale}), {})}});
  };
  const Graph odd = quantized_by(1 / 82.8);
  const Graph coarse = with_whole_steps(odd, true).value_or(odd);
  EXPECT_TRUE(is_finding(odd, integers({82}, Type::uint8)));
  EXPECT_FALSE(is_finding(coarse, integers({82}, Type::uint8)));
  EXPECT_TRUE(is_finding(coarse, integers({81}, Type::uint8)));
  EXPECT_FALSE(with_whole_steps(odd, false));
  const Graph usual = quantized_by(1.0 / 256);
  EXPECT_FALSE(with_whole_steps(usual, true));
}

TEST(FalseAlarms, SoMayOneInsideABody) {
  const Node softmax{"com.microsoft.QLinearSoftmax", {"item", "s", "z", "s", "z"}, {"p"}, {{"opset", 13}}};
  const Body body =
      std::make_shared<Subgraph>(Subgraph{{{"item", Type::uint8}}, {{"p", Type::uint8}}, {softmax}});
  const Graph graph = graph_of({{"SequenceConstruct", {"x"}, {"items"}},
                                {"SequenceMap", {"items"}, {"all"}, {{"body", body}}},
                                {"ConcatFromSequence", {"all"}, {"y"}, {{"axis", 0}}}},
                               {{"x", integers({0}, Type::uint8)},
                                {"s", shaped(floats({1 / 82.8}), {})},
                                {"z", shaped(integers({0}, Type::uint8), {})}});
  EXPECT_TRUE(is_finding(graph, integers({82}, Type::uint8)));
  EXPECT_FALSE(is_finding(with_whole_steps(graph, false).value_or(graph), integers({82}, Type::uint8)));
}

}  // namespace
}  // namespace jostle
