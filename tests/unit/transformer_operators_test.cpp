// ONNX Runtime's transformer operators. Most attention tests give the keys equal scores and one-hot values,
// so that a row of the output lists the weights.
#include "compiler/reduce/reducer.hpp"
#include "helpers.hpp"

namespace jostle {
namespace {

Graph fused_node(const std::string& name, const std::vector<Tensor>& operands, Attributes attributes = {},
                 std::size_t outputs = 1) {
  Graph graph = single(mentions(name, ".") ? name : "com.microsoft." + name, operands, std::move(attributes));
  while (graph.outputs.size() < outputs) graph.outputs.push_back(fmt::format("y{}", graph.outputs.size()));
  graph.nodes.front().outputs = graph.outputs;
  return graph;
}

void expect_elements(const Graph& graph, const std::vector<double>& expected, std::size_t output = 0) {
  const Tensor result = Interpreter(graph).values().at(graph.outputs.at(output));
  ASSERT_EQ(result.size(), std::ssize(expected));
  EXPECT_TRUE(result.as_real().flatten().allclose(real_list(expected), 1e-5, 1e-6, /*equal_nan=*/true))
      << graph.nodes.front().op << " gives " << result.data.flatten();
}

Tensor block_of(const Shape& shape, const std::vector<double>& values) {
  return shaped(floats(values), shape);
}
Tensor zeros_of(const Shape& shape) { return make_tensor(Type::float32, at::zeros(shape)); }
Tensor one_hot_rows(std::int64_t rows) { return make_tensor(Type::float32, at::eye(rows).unsqueeze(0)); }
Tensor lengths_of(const Shape& values) { return integers(values, Type::int32); }

constexpr double one_third = 1.0 / 3;
const double log_of_three = std::log(3.0);

TEST(FusedAttention, ReadsEachFormOfMask) {
  // The weights make V the input, and Q and K zero.
  const Tensor weights = make_tensor(Type::float32, at::cat({at::zeros({3, 2}), at::eye(3)}, 1));
  const auto masked_by = [&](const Tensor& mask, Attributes attributes = {}) {
    attributes.insert({{"num_heads", 1}, {"qkv_hidden_sizes", Shape{1, 1, 3}}});
    return fused_node("Attention", {one_hot_rows(3), weights, zeros_of({5}), mask}, attributes);
  };
  expect_elements(masked_by(lengths_of({2})), {.5, .5, 0, .5, .5, 0, .5, .5, 0});
  expect_elements(masked_by(lengths_of({3, 1})), {0, .5, .5, 0, .5, .5, 0, .5, .5});
  expect_elements(masked_by(shaped(lengths_of({1, 0, 1}), {1, 3}), {{"unidirectional", 1}}),
                  {1, 0, 0, 1, 0, 0, .5, 0, .5});
  expect_elements(masked_by(shaped(lengths_of({0, 0, 1, 0, 1, 0, 1, 1, 0}), {1, 3, 3})),
                  {0, 0, 1, 0, 1, 0, .5, .5, 0});
  expect_elements(masked_by(lengths_of({1}), {{"mask_filter_value", -log_of_three}}),
                  {.6, .2, .2, .6, .2, .2, .6, .2, .2});
  EXPECT_THROW(Interpreter(masked_by(lengths_of({1, 1, 1}))), Invalid);
  EXPECT_THROW(Interpreter(masked_by({}, {{"do_rotary", 1}})), Unsupported);
}

TEST(FusedAttention, DequantisesAndAppendsToThePast) {
  // The input is 2, so Q, K and V are 0, 2 and 9.
  const Graph graph = fused_node("QAttention",
                                 {shaped(integers({7}, Type::uint8), {1, 1, 1}),
                                  shaped(integers({0, 1, 2}, Type::int8), {1, 3}),
                                  floats({0, 0, 1}),
                                  floats({0.5}),
                                  floats({1, 1, 2}),
                                  {},
                                  integers({3}, Type::uint8),
                                  {},
                                  block_of({2, 1, 1, 1, 1}, {4, 5})},
                                 {{"num_heads", 1}}, 2);
  expect_elements(graph, {7});
  expect_elements(graph, {4, 2, 5, 9}, 1);
}

TEST(FusedAttention, ScalesAndBiasesTheScoresOfEachHead) {
  const Tensor bias = block_of({1, 2, 1, 2}, {0, 0, 2 * log_of_three, 0});
  expect_elements(fused_node("MultiHeadAttention",
                             {block_of({1, 1, 2}, {2, 2}),
                              block_of({1, 2, 2}, {0, 0, log_of_three, log_of_three}),
                              block_of({1, 2, 2}, {4, 40, 8, 80}),
                              {},
                              {},
                              bias},
                             {{"num_heads", 2}, {"scale", 0.5}}),
                  {7, 50});
}

TEST(FusedAttention, MayAlignFewerQueriesWithEitherEndButNotWithBoth) {
  Oracle oracle(fused_node("MultiHeadAttention",
                           {zeros_of({1, 2, 1}), zeros_of({1, 3, 1}), block_of({1, 3, 1}, {2, 4, 12})},
                           {{"num_heads", 1}, {"unidirectional", 1}}));
  const auto accepts = [&](const std::vector<double>& answer) {
    return oracle.judge({.outputs = {block_of({1, 2, 1}, answer)}}).accepted();
  };
  EXPECT_TRUE(accepts({2, 3}));
  EXPECT_TRUE(accepts({3, 6}));
  EXPECT_FALSE(accepts({2, 6}));
}

/// One head of width 1 with equal scores. `values` is [batch, length].
Graph decoding_step(const Tensor& values, const Tensor& past, const Shape& last, std::int64_t total,
                    Attributes attributes = {}, const std::map<std::size_t, Tensor>& others = {}) {
  const Tensor added{values.type, values.data.unsqueeze(2)};
  std::vector<Tensor> operands{zeros_of(added.shape()), added, added, past, past, lengths_of(last),
                               lengths_of({total})};
  for (const auto& [index, operand] : others) {
    operands.resize(index + 1);
    operands[index] = operand;
  }
  attributes.insert({{"num_heads", 1}, {"kv_num_heads", 1}});
  return fused_node("GroupQueryAttention", operands, attributes, 3);
}

TEST(GroupQueryAttention, LeavesPaddingOpenAndNeverReadsIt) {
  const Graph prompt = decoding_step(block_of({2, 3}, {2, 4, 12, 1, 3, NAN}), {}, {2, 1}, 3);
  expect_elements(prompt, {2, 3, 6, 1, 2, NAN});
  const Graph token =
      decoding_step(block_of({2, 1}, {12, 3}), block_of({2, 1, 2, 1}, {2, 4, 1, 99}), {2, 1}, 3);
  expect_elements(token, {6, 2});
  expect_elements(token, {2, 4, 12, 1, 3, NAN}, 2);
  const Graph chunk = decoding_step(block_of({1, 2}, {4, 99}), block_of({1, 1, 4, 1}, {2, 99, 99, 99}), {1},
                                    4, {}, {{16, lengths_of({1})}});
  expect_elements(chunk, {3, NAN});
  expect_elements(chunk, {2, 4, NAN, NAN}, 2);
}

TEST(GroupQueryAttention, RejectsStepsThatItsKernelsRuleOut) {
  EXPECT_THROW(Interpreter(decoding_step(zeros_of({2, 2}), zeros_of({2, 1, 1, 1}), {2, 2}, 3)), Invalid);
  EXPECT_THROW(Interpreter(decoding_step(zeros_of({1, 2}), zeros_of({1, 1, 1, 1}), {1}, 2)), Invalid);
  EXPECT_THROW(Interpreter(decoding_step(zeros_of({1, 2}), {}, {2}, 2)), Invalid);
}

TEST(GroupQueryAttention, HasWindowsAndSinks) {
  const Tensor values = block_of({1, 3}, {2, 4, 12});
  expect_elements(decoding_step(values, {}, {2}, 3, {{"local_window_size", 2}}), {2, 3, 8});
  expect_elements(decoding_step(values, {}, {2}, 3, {{"causal", 0}}), {6, 6, 6});
  expect_elements(decoding_step(values, {}, {2}, 3, {{"smooth_softmax", 1}}), {1, 2, 4.5});
  expect_elements(decoding_step(values, {}, {2}, 3, {}, {{11, floats({log_of_three})}}), {0.5, 1.2, 3});
  // The fourth token finds the cache full, which then keeps only the window.
  const Graph sliding = decoding_step(block_of({1, 1}, {20}), block_of({1, 1, 3, 1}, {2, 4, 12}), {3}, 4,
                                      {{"local_window_size", 2}, {"sliding_window_cache", 1}});
  expect_elements(sliding, {16});
  expect_elements(sliding, {12, 20, NAN}, 2);
}

TEST(GroupQueryAttention, UnpacksRotatesAndCaps) {
  // Two query heads share one key. Position 1 is a quarter turn, which takes (1, 0) to (0, 1).
  const Graph graph =
      fused_node("GroupQueryAttention",
                 {block_of({1, 1, 8}, {1000, 0, 0, 0, 1, 0, 8, 0}),
                  {},
                  {},
                  zeros_of({1, 1, 1, 2}),
                  block_of({1, 1, 1, 2}, {0, 8}),
                  lengths_of({1}),
                  lengths_of({2}),
                  block_of({2, 1}, {1, 0}),
                  block_of({2, 1}, {0, 1})},
                 {{"num_heads", 2}, {"kv_num_heads", 1}, {"do_rotary", 1}, {"softcap", log_of_three}}, 3);
  expect_elements(graph, {6, 2, 4, 4});
  expect_elements(graph, {0, 0, 0, 1}, 1);
}

TEST(RotaryEmbeddings, PairHalvesOrNeighbours) {
  const auto turned = [](const std::string& op, const Tensor& positions, Attributes attributes) {
    return fused_node(op,
                      {block_of({1, 1, 4}, {1, 2, 3, 4}), positions, block_of({2, 2}, {1, 1, 0, 0}),
                       block_of({2, 2}, {0, 0, 1, 1})},
                      std::move(attributes));
  };
  expect_elements(turned("RotaryEmbedding", integers({1}), {}), {-3, -4, 1, 2});
  expect_elements(turned("RotaryEmbedding", integers({1}), {{"interleaved", 1}}), {-2, 1, -4, 3});
  const Attributes partial{{"num_heads", 1}, {"rotary_embedding_dim", 2}};
  expect_elements(fused_node("RotaryEmbedding",
                             {block_of({1, 1, 4}, {1, 2, 3, 4}), integers({1}), block_of({2, 1}, {1, 0}),
                              block_of({2, 1}, {0, 1})},
                             partial),
                  {-2, 1, 3, 4});
  EXPECT_THROW(Interpreter(turned("RotaryEmbedding", integers({1}), partial)), Unspecified);
  expect_elements(
      turned("MRotaryEmbedding", shaped(integers({0, 0, 1}), {3, 1, 1}), {{"mrope_section", Shape{1, 0, 1}}}),
      {1, -4, 3, 2});
}

TEST(FusedNormalizations, SumFirst) {
  // The sum is (1, 7), whose mean is 4, deviation 3 and root mean square 5.
  const Tensor x = block_of({1, 2}, {0, 3});
  const Tensor scale = floats({5, 10});
  const Graph centred =
      fused_node("SkipLayerNormalization", {x, x, scale, floats({1, 2}), floats({1, 1})}, {}, 4);
  expect_elements(centred, {-4, 12});
  expect_elements(centred, {one_third}, 2);
  expect_elements(centred, {1, 7}, 3);
  expect_elements(fused_node("SkipSimplifiedLayerNormalization", {x, x, scale, floats({1, 1})}), {1, 14});
  expect_elements(fused_node("onnxruntime.SimplifiedLayerNormalization", {floats({1, 7}), scale}), {1, 14});
  expect_elements(fused_node("GatedRMSNorm", {floats({1, 7}), scale, floats({0, log_of_three})},
                             {{"activation", std::string("sigmoid")}}),
                  {0.5, 10.5});
  const Tensor ids = shaped(lengths_of({1, 0}), {1, 2});
  const Graph embedded = fused_node("EmbedLayerNormalization",
                                    {ids,
                                     {},
                                     block_of({2, 2}, {9, 0, 1, 4}),
                                     block_of({2, 2}, {0, 3, 0, 1}),
                                     {},
                                     scale,
                                     floats({1, 2}),
                                     ids},
                                    {}, 2);
  expect_elements(embedded, {-4, 12, 6, -8});
  expect_elements(embedded, {1}, 1);
}

TEST(FusedActivations, MatchTheirFormulas) {
  expect_elements(fused_node("BiasGelu", {floats({3}), floats({-2})}), {0.8413447});
  expect_elements(fused_node("FastGelu", {floats({1})}), {0.8411920});
  expect_elements(fused_node("QuickGelu", {floats({2})}, {{"alpha", log_of_three}}), {1.8});
  expect_elements(
      fused_node("onnxruntime.ScaledTanh", {floats({1})}, {{"alpha", 5.0}, {"beta", log_of_three}}), {4});
  expect_elements(
      fused_node("onnxruntime.ParametricSoftplus", {floats({1})}, {{"alpha", 0.5}, {"beta", log_of_three}}),
      {std::log(2.0)});
  const Tensor image = block_of({1, 2, 1, 2}, {1, 7, 0, 2});
  expect_elements(
      fused_node("onnxruntime.ImageScaler", {image}, {{"scale", 2.0}, {"bias", std::vector{1.0, -1.0}}}),
      {3, 15, -1, 3});
  expect_elements(fused_node("onnxruntime.MeanVarianceNormalization", {image}, {{"normalize_variance", 0}}),
                  {-3, 3, -1, 1});
}

TEST(Experts, AreWeightedByTheRouter) {
  // The experts multiply by 1, 10 and 100, and have shares of 1, 3 and 6 tenths.
  const auto routed = [](const std::vector<double>& logits, Attributes attributes) {
    return fused_node("MoE",
                      {block_of({1, 1}, {3}),
                       block_of({1, 3}, logits),
                       block_of({3, 1, 1}, {1, 1, 1}),
                       {},
                       block_of({3, 1, 1}, {1, 10, 100})},
                      std::move(attributes));
  };
  const std::vector logits{0.0, log_of_three, std::log(6.0)};
  expect_elements(routed(logits, {}), {180});
  expect_elements(routed(logits, {{"k", 2}, {"normalize_routing_weights", 1}}), {210});
  expect_elements(routed({0, 1, 1}, {}), {NAN});
  // With the low half of a byte first and 8 for zero, the first layer gives 2 and 3.
  const auto bytes = [](const Shape& values) { return shaped(integers(values, Type::uint8), {1, 2, 1}); };
  expect_elements(fused_node("QMoE", {block_of({1, 2}, {1, 3}),
                                      zeros_of({1, 1}),
                                      bytes({0x8a, 0x98}),
                                      block_of({1, 2}, {1, 1}),
                                      {},
                                      bytes({0x99, 0x87}),
                                      block_of({1, 2}, {2, 1})}),
                  {10, -2});
}

TEST(RecurrentLayers, CarryTheirState) {
  // The state goes from 8 to 4, and half of the way to the value 10.
  const auto one = [](double value) { return block_of({1, 1, 1}, {value}); };
  const Graph attention = fused_node(
      "LinearAttention", {one(2), one(1), one(10), block_of({1, 1, 1, 1}, {8}), one(std::log(0.5)), one(0.5)},
      {{"q_num_heads", 1}, {"kv_num_heads", 1}}, 2);
  expect_elements(attention, {14});
  expect_elements(attention, {7}, 1);
  const Graph convolution = fused_node(
      "CausalConvWithState", {block_of({1, 1, 2}, {2, 3}), block_of({1, 1, 2}, {10, 1}), {}, one(1)}, {}, 2);
  expect_elements(convolution, {12, 23});
  expect_elements(convolution, {3}, 1);
}

TEST(FusedOperators, ShowAnErrorOfOnePercent) {
  for (const char* name :
       {"Attention", "QAttention", "MultiHeadAttention", "GroupQueryAttention", "RotaryEmbedding",
        "SkipLayerNormalization", "SkipSimplifiedLayerNormalization", "EmbedLayerNormalization", "FastGelu",
        "QuickGelu", "MoE", "QMoE", "LinearAttention", "CausalConvWithState"}) {
    const CaseSource source({.nodes = 1,
                             .operators = {qualified_name(microsoft_domain, name)},
                             .empty_chance = 0,
                             .non_finite_chance = 0,
                             .float32_chance = 1,
                             .symbolic_chance = 0,
                             .mutation_chance = 0});
    int caught = 0;
    for (int index = 0; index < 10; ++index) {
      Trial trial = source.generate(1, index);
      const Outcome outcome{.outputs = map_to_vector(trial.graph.outputs, [&](const std::string& output) {
                              const Tensor& right = trial.oracle.values().at(output);
                              const bool is_first = output == trial.graph.nodes.back().outputs.front();
                              return is_first ? make_tensor(right.type, right.data * 1.01) : right;
                            })};
      caught += trial.oracle.judge(outcome).verdict == Verdict::wrong_result ? 1 : 0;
    }
    EXPECT_GE(caught, 8) << name;
  }
}

TEST(Reducer, ShrinksHeadsAndLengthsThatAreTied) {
  const Tensor past = zeros_of({1, 2, 9, 32});
  const Graph graph = fused_node(
      "GroupQueryAttention", {zeros_of({1, 5, 256}), {}, {}, past, past, lengths_of({13}), lengths_of({14})},
      {{"num_heads", 4}, {"kv_num_heads", 2}}, 3);
  const auto continues_a_past = [](Trial& trial) {
    const Names& inputs = trial.graph.nodes.empty() ? Names() : trial.graph.nodes.front().inputs;
    const auto size = [&](std::size_t index, int axis) {
      return trial.oracle.values().at(inputs[index]).data.size(axis);
    };
    return inputs.size() == 7 && !inputs[3].empty() && size(3, 3) % 8 == 0 && size(0, 1) > 1;
  };
  const Graph small = reduce(Trial(graph), continues_a_past, 2000).graph;
  EXPECT_LE(small.leaves.at("x0").size(), 2 * 32);
  // Lengths that have become equal shrink only together, so the past may keep two rows.
  EXPECT_LE(small.leaves.at("x3").size(), 2 * 8);
}

}  // namespace
}  // namespace jostle
