// ONNX Runtime's low-bit, quantised and fused operators. The expected values are worked out by hand.
#include "compiler/reduce/reducer.hpp"
#include "helpers.hpp"
#include "targets/saturation.hpp"

namespace jostle {
namespace {

using Numbers = std::vector<double>;

Graph contrib_node(const std::string& op, const std::vector<Tensor>& operands, Attributes attributes = {}) {
  return single("com.microsoft." + op, operands, std::move(attributes));
}

Numbers numbers_of(const Graph& graph) {
  const Tensor y{Type::float64, Interpreter(graph).values().at("y").as_real()};
  return {y.reals().begin(), y.reals().end()};
}

bool is_accepted_answer(const Graph& graph, const Tensor& answer) {
  return Oracle(graph).judge(Outcome{.outputs = {answer}}).verdict == Verdict::pass;
}

Tensor filled_with(Type type, const Shape& shape, double number) {
  return make_tensor(type, at::full(shape, number, at::kDouble));
}
Tensor one_float(double number) { return make_scalar(Type::float32, number); }
Tensor one_byte(int number) { return make_scalar(Type::uint8, number); }
Tensor byte_array(const Shape& values, const Shape& shape) {
  return shaped(integers(values, Type::uint8), shape);
}

/// One column of 18 weights in two blocks, whose codes are 1, 2, 1, 2 and so on. A is 1, 0, ... 0, 10, 100.
Graph two_blocks(const std::vector<Tensor>& optional) {
  Numbers a(18);
  std::tie(a[0], a[16], a[17]) = std::tuple(1, 10, 100);
  std::vector operands{floats(a), filled_with(Type::uint8, {1, 2, 8}, 0x21),
                       shaped(floats({2, 0.5}), {1, 2})};
  operands.insert(operands.end(), optional.begin(), optional.end());
  return contrib_node("MatMulNBits", operands, {{"K", 18}, {"N", 1}, {"block_size", 16}});
}

TEST(MatMulNBits, TakesEachFormOfItsParameters) {
  EXPECT_EQ(numbers_of(two_blocks({})), Numbers{-7 * 2 + (-70 - 600) * 0.5});
  EXPECT_EQ(numbers_of(two_blocks({byte_array({0x30}, {1, 1})})), Numbers{1 * 2 + (-20 - 100) * 0.5});
  EXPECT_EQ(numbers_of(two_blocks({shaped(floats({0.5, 1}), {1, 2})})), Numbers{0.5 * 2 + 100 * 0.5});
  EXPECT_EQ(numbers_of(two_blocks({{}, filled_with(Type::int32, {18}, 0), floats({4})})),
            Numbers{(-7 - 70 - 600) * 2 + 4});
  EXPECT_THROW(numbers_of(two_blocks({{}, filled_with(Type::int32, {18}, 2)})), Invalid);
  EXPECT_THROW(numbers_of(two_blocks({byte_array({1, 2}, {1, 2})})), Invalid);
}

TEST(MatMulNBits, UnpacksTwoAndEightBitsAcrossSlabs) {
  const auto product = [](std::int64_t bits, std::int64_t n) {
    return numbers_of(
        contrib_node("MatMulNBits",
                     {floats({1, 10, 100}), filled_with(Type::uint8, {n, 1, 2 * bits}, 0b11'00'11'01),
                      make_tensor(Type::float32, at::arange(1, n + 1))},
                     {{"K", 3}, {"N", n}, {"bits", bits}, {"block_size", 16}}));
  };
  EXPECT_EQ(product(2, 1), Numbers{-1 + 10 - 200});
  EXPECT_EQ(product(8, 30000).back(), (205 - 128) * 111 * 30000);
}

TEST(MatMulNBits, MayRoundItsInputOnlyWhereTheAttributeSaysSo) {
  // Both weights are 1. In int8 with a step of 1, the second input is 1.
  const auto accepts = [](std::int64_t level, double answer) {
    return is_accepted_answer(
        contrib_node("MatMulNBits",
                     {floats({127, 1.25}), filled_with(Type::uint8, {1, 1, 8}, 0x99), floats({1})},
                     {{"K", 2}, {"N", 1}, {"block_size", 16}, {"accuracy_level", level}}),
        floats({answer}));
  };
  EXPECT_TRUE(accepts(0, 128.25));
  EXPECT_FALSE(accepts(0, 128.24));
  EXPECT_TRUE(accepts(4, 128));
  EXPECT_TRUE(accepts(4, 128.25));
  EXPECT_FALSE(accepts(4, 127));
}

TEST(MatMulNBits, ReducesToTheSizesThatMatter) {
  const Graph graph =
      contrib_node("MatMulNBits",
                   {filled_with(Type::float32, {3, 300}, 1), filled_with(Type::uint8, {9, 3, 64}, 7),
                    filled_with(Type::float32, {27}, 1), filled_with(Type::uint8, {9, 2}, 1)},
                   {{"K", 300}, {"N", 9}, {"block_size", 128}});
  const auto size = [](const Trial& trial, const char* name) {
    return std::get<std::int64_t>(trial.graph.nodes.front().attributes.at(name));
  };
  const Trial reduced = reduce(
      Trial(graph),
      [&](Trial& trial) {
        return trial.graph.size() == 1 && trial.graph.nodes.front().inputs.size() == 4 &&
               size(trial, "block_size") >= 32 && size(trial, "K") > size(trial, "block_size");
      },
      2000);
  EXPECT_EQ((Shape{size(reduced, "K"), size(reduced, "N"), size(reduced, "block_size")}), (Shape{33, 1, 32}));
}

TEST(MatMulBnb4, ReadsTheHighBitsFirst) {
  const auto product = [](std::int64_t format, std::int64_t transposes) {
    return numbers_of(contrib_node(
        "MatMulBnb4", {floats({1, 10}), byte_array({0x35, 0xF0}, {2}), floats({4})},
        {{"K", 2}, {"N", 2}, {"block_size", 16}, {"quant_type", format}, {"transB", transposes}}));
  };
  // As FP4 the weights are {{4, 2}, {-1, 0}}, and as NF4 the second row is {4, -4}.
  EXPECT_EQ(product(0, 1), (Numbers{24, -1}));
  EXPECT_EQ(product(0, 0), (Numbers{-6, 2}));
  EXPECT_EQ(product(1, 1).back(), -36);
}

TEST(GatherBlockQuantized, DequantisesThePickedSlices) {
  const Tensor table = byte_array({0x21, 0x93}, {2, 1});
  const Tensor scales = shaped(floats({1, 0.5}), {2, 1});
  EXPECT_EQ(numbers_of(contrib_node("GatherBlockQuantized", {table, integers({-1, 0, 2}), scales})),
            (Numbers{-2.5, 0.5, -7, -6, 0, 0}));
  EXPECT_EQ(numbers_of(contrib_node("GatherBlockQuantized",
                                    {table, integers({1}), scales, byte_array({0, 2}, {2, 1})})),
            (Numbers{0.5, 3.5}));
  // Gathered along the axis of the blocks.
  EXPECT_EQ(numbers_of(contrib_node(
                "GatherBlockQuantized",
                {filled_with(Type::int4, {1, 17}, -3), integers({15, 16}), shaped(floats({1, 2}), {1, 2})},
                {{"gather_axis", 1}, {"block_size", 16}})),
            (Numbers{-3, -6}));
}

TEST(FusedProducts, AddBeforeTheyActivate) {
  const Tensor x = shaped(floats({1, 2, 3}), {1, 1, 3});
  EXPECT_EQ(
      numbers_of(contrib_node(
          "FusedConv",
          {x, filled_with(Type::float32, {1, 1, 1}, 2), floats({1}), shaped(floats({-9, 0, 9}), {1, 1, 3})},
          {{"activation", std::string("Clip")}, {"activation_params", Numbers{-1, 6}}})),
      (Numbers{-1, 5, 6}));
  EXPECT_EQ(numbers_of(contrib_node(
                "FusedGemm", {shaped(floats({1, -4}), {2, 1}), shaped(floats({3}), {1, 1}), floats({2})},
                {{"activation", std::string("LeakyRelu")}, {"activation_alpha", 0.5}})),
            (Numbers{5, -5}));
}

TEST(FusedProducts, MoveTheFirstAxisBehindTheBatch) {
  // A is stored as [K, batch, M], with K = 2, a batch of 3 and M = 1.
  EXPECT_EQ(
      numbers_of(contrib_node(
          "FusedMatMul", {shaped(floats({1, 2, 3, 4, 5, 6}), {2, 3, 1}), shaped(floats({1, 10}), {1, 2, 1})},
          {{"transBatchA", 1}, {"transA", 1}, {"alpha", 2.0}})),
      (Numbers{82, 104, 126}));
}

TEST(QLinearOperators, DequantiseComputeAndSaturate) {
  // They stand for 1, 5 and 100, and for 3.
  const std::vector x{byte_array({12, 20, 210}, {3}), one_float(0.5), one_byte(10)};
  const std::vector other{byte_array({1}, {1}), one_float(3), Tensor()};
  const std::vector grid{one_float(0.25), one_byte(7)};
  const auto result = [](const char* op, const std::vector<std::vector<Tensor>>& groups,
                         Attributes attributes = {}) {
    std::vector<Tensor> operands;
    for (const auto& group : groups) operands.insert(operands.end(), group.begin(), group.end());
    return numbers_of(contrib_node(op, operands, std::move(attributes)));
  };
  EXPECT_EQ(result("QLinearAdd", {x, other, grid}), (Numbers{23, 39, 255}));
  EXPECT_EQ(result("QLinearMul", {x, other, grid}), (Numbers{19, 67, 255}));
  EXPECT_EQ(result("QLinearSigmoid", {x, grid}), (Numbers{10, 11, 11}));
  EXPECT_EQ(result("QLinearSoftmax", {x, grid}, {{"opset", 13}}), (Numbers{7, 7, 11}));
  EXPECT_EQ(result("QLinearConcat", {grid, x, {other[0], other[1], one_byte(2)}}, {{"axis", 0}}),
            (Numbers{11, 27, 255, 0}));
  EXPECT_EQ(result("QLinearWhere",
                   {{integers({1, 1, 0}, Type::boolean)}, x, {other[0], other[1], one_byte(0)}, grid}),
            (Numbers{11, 27, 19}));
}

TEST(QLinearOperators, AreJudgedToTheStepExceptAtATie) {
  const Graph graph = contrib_node("QLinearLeakyRelu",
                                   {byte_array({3, 4}, {2}), one_float(1), {}, one_float(2), one_byte(1)});
  EXPECT_TRUE(is_accepted_answer(graph, byte_array({2, 3}, {2})));
  EXPECT_TRUE(is_accepted_answer(graph, byte_array({3, 3}, {2})));
  EXPECT_FALSE(is_accepted_answer(graph, byte_array({3, 4}, {2})));
}

TEST(QLinearOperators, TakeChannelsLast) {
  const Tensor image = byte_array({1, 20, 3, 40}, {1, 2, 2});
  const Tensor one = one_float(1);
  const Tensor zero = one_byte(0);
  const Attributes last{{"channels_last", 1}};
  EXPECT_EQ(numbers_of(contrib_node("NhwcMaxPool", {image}, {{"kernel_shape", Shape{2}}})), (Numbers{3, 40}));
  EXPECT_EQ(numbers_of(contrib_node("QLinearGlobalAveragePool", {image, one, zero, one, zero}, last)),
            (Numbers{2, 30}));
  EXPECT_EQ(
      numbers_of(contrib_node("QLinearConv",
                              {image, one, zero, byte_array({5, 1}, {1, 2, 1}), one, zero, one, zero}, last)),
      (Numbers{25, 55}));
}

TEST(IntegerProducts, ScaleTheirExactSums) {
  const Tensor a = byte_array({3, 5}, {1, 2});
  const Tensor b = shaped(integers({1, -2, 3, 4}, Type::int8), {2, 2});
  const Tensor scales = floats({1, 0.5});
  const Tensor zeros = integers({0, 1}, Type::int8);
  // Less their zero points, the sums are 14 and 6.
  EXPECT_EQ(numbers_of(contrib_node("MatMulIntegerToFloat",
                                    {a, b, one_float(2), scales, one_byte(1), zeros, floats({1, 2})})),
            (Numbers{29, 8}));
  EXPECT_EQ(numbers_of(contrib_node(
                "QGemm", {a, one_float(2), one_byte(1), b, scales, zeros, integers({10}, Type::int32)},
                {{"alpha", 0.5}})),
            (Numbers{24, 8}));
  // A spans 255, so it is rounded to whole numbers.
  EXPECT_EQ(numbers_of(contrib_node("DynamicQuantizeMatMul", {floats({-55.25, 199.75}), b, scales})),
            (Numbers{545, 455}));
}

TEST(IntegerProducts, CancelExactly) {
  // The first row becomes -7 and 21 steps.
  const Tensor a = shaped(floats({-0.16435012, 0.46492872, -2.9807792, 2.7047887}), {2, 2});
  const Graph graph =
      contrib_node("DynamicQuantizeMatMul", {a, integers({-75, -25}, Type::int8), one_float(1)});
  EXPECT_EQ(numbers_of(graph).front(), 0);
}

TEST(IntegerProducts, HaveAnUnsignedFormThatCannotSaturate) {
  const Tensor a = byte_array({255, 255}, {1, 2});
  const Tensor b = filled_with(Type::int8, {2, 1}, 127);
  const Tensor one = one_float(1);
  for (const Graph& graph :
       {contrib_node("MatMulIntegerToFloat", {a, b, one, one}),
        contrib_node("DynamicQuantizeMatMul", {floats({255, 255}), b, one}),
        contrib_node("QGemm", {a, one, one_byte(0), b, one, make_scalar(Type::int8, 0)})}) {
    const Graph exact = without_saturation(graph).value_or(graph);
    EXPECT_EQ(numbers_of(exact), Numbers{2 * 255 * 127});
    const Interpreter run(exact);
    for (const std::string& name : exact.nodes.back().inputs)
      EXPECT_TRUE(name.empty() || run.values().at(name).type != Type::int8) << graph.nodes.back().op;
  }
}

TEST(QAttention, HasAnUnsignedFormThatCannotSaturate) {
  const Tensor one = one_float(1);
  const Graph graph = contrib_node(
      "QAttention",
      {byte_array({255, 255}, {1, 1, 2}), filled_with(Type::int8, {2, 3}, 127), floats({0, 0, 0}), one, one},
      {{"num_heads", 1}});
  const Graph exact = without_saturation(graph).value_or(graph);
  EXPECT_EQ(numbers_of(exact), Numbers{2 * 255 * 127});
  EXPECT_EQ(Interpreter(exact).values().at(exact.nodes.back().inputs[1]).type, Type::uint8);
}

TEST(DynamicQuantizeLSTM, IsAnLstmOnTheDequantisedWeights) {
  // One input and one hidden unit lose nothing by quantisation. Every weight is 0.5.
  const Tensor weights = filled_with(Type::uint8, {1, 1, 4}, 12);
  const Tensor scale = floats({0.25});
  const Tensor zero = byte_array({10}, {1});
  const Numbers y = numbers_of(contrib_node("DynamicQuantizeLSTM",
                                            {filled_with(Type::float32, {2, 1, 1}, 2),
                                             weights,
                                             weights,
                                             {},
                                             {},
                                             {},
                                             {},
                                             {},
                                             scale,
                                             zero,
                                             scale,
                                             zero},
                                            {{"hidden_size", 1}}));
  double hidden = 0;
  double cell = 0;
  for (const double actual : y) {
    const double gate = 1 / (1 + std::exp(-1 - hidden / 2));
    cell = gate * (cell + std::tanh(1 + hidden / 2));
    hidden = gate * std::tanh(cell);
    EXPECT_NEAR(actual, hidden, 1e-6);
  }
  EXPECT_EQ(y.size(), 2U);
}

TEST(QuantisedAndFusedOperators, DoNotHideAnErrorOfOnePercent) {
  for (const std::string name :
       {"MatMulNBits", "MatMulBnb4", "GatherBlockQuantized", "FusedConv", "FusedGemm", "FusedMatMul",
        "DynamicQuantizeMatMul", "MatMulIntegerToFloat", "DynamicQuantizeLSTM", "Inverse"}) {
    const CaseSource source({.nodes = 1,
                             .operators = {"com.microsoft." + name},
                             .large_chance = 0,
                             .empty_chance = 0,
                             .non_finite_chance = 0,
                             .pass_through_chance = 0,
                             .symbolic_chance = 0,
                             .motif_chance = 0,
                             .function_body_chance = 0});
    int caught = 0;
    int missed = 0;
    for (int index = 0; index < 200 && caught + missed < 10; ++index) {
      Trial trial = source.generate(1, index);
      const Tensor& y = trial.oracle.rounded_part(0);
      if (trial.graph.outputs.size() > 1 || y.type != Type::float32 || !any_set(y.data != 0) ||
          trial.graph.nodes.back().attributes.contains("accuracy_level"))
        continue;
      const Outcome wrong{.outputs = {make_tensor(y.type, y.data * 1.01)}};
      ++(trial.oracle.judge(wrong).verdict == Verdict::wrong_result ? caught : missed);
    }
    EXPECT_GE(caught, 9) << name;
  }
}

TEST(Forerunners, MeanWhatTheirDocumentationSays) {
  const Tensor square = shaped(floats({1, 2, 3, 4}), {2, 2});
  EXPECT_EQ(numbers_of(contrib_node("Inverse", {square})), (Numbers{-2, 1, 1.5, -0.5}));
  EXPECT_THROW(numbers_of(contrib_node("Inverse", {filled_with(Type::float32, {2, 2}, 1)})), Unspecified);

  EXPECT_EQ(numbers_of(contrib_node("Trilu", {square})), (Numbers{1, 2, 0, 4}));
  EXPECT_EQ(numbers_of(contrib_node("Range", {floats({2}), floats({5})})), (Numbers{2, 3, 4}));
  EXPECT_EQ(numbers_of(contrib_node("QuantizeLinear", {square, floats({1, 0.5})}, {{"axis", 0}})),
            (Numbers{1, 2, 6, 8}));
}

}  // namespace
}  // namespace jostle
