// What ONNX's node tests leave out: old opsets, integer corners, and the graphs that have no answer.
#include "compiler/findings/listing.hpp"
#include "helpers.hpp"

namespace jostle {
namespace {

std::string result_of(const Graph& graph) {
  const Tensor y = Interpreter(graph).values().at(graph.outputs.front());
  return describe_type(y) + " " + list_elements(y);
}

bool leaves_open(const Graph& graph) { return Interpreter(graph).notes().open_results() > 0; }

TEST(Integers, WrapInAdditionAndMultiplication) {
  EXPECT_EQ(result_of(single("Add", {integers({127}, Type::int8), integers({1}, Type::int8)})),
            "int8[1] -128");
  EXPECT_EQ(result_of(single("Mul", {integers({65535}, Type::uint16), integers({65535}, Type::uint16)})),
            "uint16[1] 1");
}

TEST(Integers, DivideExactly) {
  EXPECT_EQ(result_of(single("Div", {integers({-7, 7, INT64_MAX}), integers({2, -2, 3})})),
            "int64[3] -3, -3, 3074457345618258602");
  EXPECT_EQ(result_of(single("Mod", {integers({-7, 7, INT64_MIN}), integers({3, -3, -1})})),
            "int64[3] 2, -2, 0");
  EXPECT_EQ(result_of(single("Div", {integers({-1}, Type::uint64), integers({2}, Type::uint64)})),
            "uint64[1] 9223372036854775807");
  EXPECT_EQ(result_of(single("Pow", {integers({15}), integers({15})})), "int64[1] 437893890380859375");
}

TEST(Integers, Uint64KeepsItsOrder) {
  const Tensor x = integers({1, -1, 5}, Type::uint64);
  EXPECT_EQ(result_of(single("ReduceMax", {x})), "uint64[1] 18446744073709551615");
  EXPECT_EQ(result_of(single("ArgMin", {x})), "int64[1] 0");
  EXPECT_EQ(result_of(single("Less", {x, integers({2}, Type::uint64)})), "bool[3] 1, 0, 0");
  EXPECT_EQ(result_of(single("Cast", {x}, {{"to", onnx_code(Type::float32)}})),
            "float32[3] 1, 1.8446744e+19, 5");
  EXPECT_EQ(result_of(single("BitShift", {x, integers({63}, Type::uint64)}, {{"direction", "RIGHT"}})),
            "uint64[3] 0, 1, 0");
}

TEST(Integers, WhatTheSpecificationLeavesOpenIsMarked) {
  EXPECT_TRUE(leaves_open(single("Div", {integers({INT64_MIN}), integers({-1})})));
  EXPECT_TRUE(leaves_open(single("Cast", {floats({300})}, {{"to", onnx_code(Type::uint8)}})));
  EXPECT_TRUE(leaves_open(single("ReduceProd", {integers({1 << 20, 1 << 20}, Type::int32)})));
  EXPECT_TRUE(leaves_open(single("ReduceMean", {integers({1, 2})})));
  EXPECT_FALSE(leaves_open(single("ReduceMean", {integers({1, 3})})));
  EXPECT_FALSE(leaves_open(single("Cast", {floats({255.5})}, {{"to", onnx_code(Type::uint8)}})));
}

TEST(Opsets, SoftmaxFlattenedItsInputBefore13) {
  const Tensor x = shaped(floats({0, 0, 0, 0}), {1, 2, 2});
  EXPECT_EQ(result_of(single("Softmax", {x}, {{"axis", 1}}, 12)), "float32[1, 2, 2] 0.25, 0.25, 0.25, 0.25");
  EXPECT_EQ(result_of(single("Softmax", {x}, {{"axis", 1}}, 13)), "float32[1, 2, 2] 0.5, 0.5, 0.5, 0.5");
}

TEST(Opsets, AttributesThatBecameInputs) {
  const Tensor x = floats({1, 2, 3});
  EXPECT_EQ(result_of(single("Clip", {x}, {{"max", 2.0}}, 10)), "float32[3] 1, 2, 2");
  EXPECT_EQ(result_of(single("Slice", {x}, {{"starts", Shape{1}}, {"ends", Shape{9}}}, 9)),
            "float32[2] 2, 3");
  EXPECT_EQ(result_of(single("Pad", {x}, {{"pads", Shape{1, -1}}, {"value", 7.0}}, 10)),
            "float32[3] 7, 1, 2");
  EXPECT_EQ(result_of(single("Unsqueeze", {x}, {{"axes", Shape{1}}}, 11)), "float32[3, 1] 1, 2, 3");
  EXPECT_EQ(result_of(single("Upsample", {x}, {{"scales", std::vector{2.0}}, {"mode", "linear"}}, 7)),
            "float32[6] 1, 1.5, 2, 2.5, 3, 3");
  EXPECT_THROW(result_of(single("Add", {x, x}, {}, 6)), Unsupported);
  EXPECT_THROW(result_of(single("Gelu", {x}, {}, 19)), Invalid);
}

TEST(Corners, FollowTheSpecification) {
  const Tensor x = floats({1, 2, 3});
  EXPECT_EQ(result_of(single("Pad", {x, integers({5, 0})}, {{"mode", "reflect"}})),
            "float32[8] 2, 1, 2, 3, 2, 1, 2, 3");
  EXPECT_EQ(result_of(single("Slice", {x, integers({-1}), integers({INT64_MAX}), {}, integers({-1})})),
            "float32[0] ");
  EXPECT_EQ(result_of(single("Slice",
                             {x, integers({INT64_MAX}), integers({INT64_MIN}), {}, integers({INT64_MIN})})),
            "float32[1] 3");
  EXPECT_EQ(result_of(single("ReduceMax", {floats({})})), "float32[1] -inf");
  EXPECT_EQ(result_of(single("OneHot", {floats({-0.5}), integers({2}), integers({0, 1})})),
            "int64[1, 2] 1, 0");
  EXPECT_EQ(
      result_of(single("QuantizeLinear", {floats({0.5, 1.5, 1e9, -HUGE_VAL}), shaped(floats({1}), {})})),
      "uint8[4] 0, 2, 255, 0");
}

TEST(Corners, InvalidGraphsAreToldFromOpenOnes) {
  const Tensor x = floats({1, 2, 3});
  EXPECT_THROW(result_of(single("Gather", {x, integers({3})})), Invalid);
  EXPECT_THROW(result_of(single("Add", {x, floats({1, 2})})), Invalid);
  EXPECT_THROW(result_of(single("Add", {x, integers({1})})), Invalid);
  EXPECT_THROW(result_of(single("PRelu", {floats({1}), x})), Invalid);
  EXPECT_THROW(result_of(single("CenterCropPad", {shaped(floats({1, 2}), {1, 2}), integers({1})})), Invalid);
  EXPECT_THROW(
      result_of(single("Resize", {x, {}, floats({2})},
                       {{"coordinate_transformation_mode", std::string("half_pixel_symmetric")}}, 18)),
      Invalid);
  EXPECT_THROW(result_of(single("GroupNormalization", {shaped(x, {1, 3}), floats({1}), floats({1})},
                                {{"num_groups", 1}})),
               Invalid);
  EXPECT_THROW(result_of(single("ScatterElements", {x, integers({0, 0}), floats({4, 5})})), Unspecified);
  EXPECT_THROW(
      result_of(single(
          "MaxPool", {shaped(x, {1, 1, 3})},
          {{"auto_pad", "VALID"}, {"ceil_mode", 1}, {"kernel_shape", Shape{2}}, {"strides", Shape{2}}})),
      Unspecified);
  EXPECT_THROW(result_of(single("Expand", {x, integers({1 << 30, 3})})), TooLarge);
}

TEST(Corners, ATargetMayRefuseAScaleThatIsShapedUnlikeItsZeroPoint) {
  const auto scale = [](const Shape& shape) { return make_tensor(Type::float32, at::ones(shape)); };
  const auto bytes = [](const Shape& shape) { return make_tensor(Type::uint8, at::ones(shape)); };
  const auto may_refuse = [](const std::string& op, const std::vector<Tensor>& operands) {
    return Interpreter(single(op, operands)).notes().refusals() > 0;
  };
  const auto product = [&](const std::string& op, const Shape& x, const Shape& w, const Shape& w_scale,
                           const Shape& w_zero) {
    return may_refuse(
        op, {bytes(x), scale({}), bytes({}), bytes(w), scale(w_scale), bytes(w_zero), scale({}), bytes({})});
  };
  EXPECT_FALSE(product("QLinearMatMul", {1, 1}, {1, 2}, {2}, {2}));
  EXPECT_TRUE(product("QLinearMatMul", {1, 1}, {1, 2}, {2}, {}));
  EXPECT_FALSE(product("QLinearConv", {1, 1, 1}, {3, 1, 1}, {3}, {3}));
  EXPECT_FALSE(product("QLinearConv", {1, 1, 1}, {3, 1, 1}, {}, {}));
  EXPECT_TRUE(product("QLinearConv", {1, 1, 1}, {3, 1, 1}, {1}, {1}));
  EXPECT_FALSE(may_refuse("DequantizeLinear", {bytes({2}), scale({}), bytes({})}));
  EXPECT_TRUE(may_refuse("DequantizeLinear", {bytes({2}), scale({}), bytes({1})}));
}

TEST(Functions, AnOperatorWithOnlyABodyIsInlinedWithItsAttributes) {
  ASSERT_FALSE(find_operator("Swish")->evaluate);
  EXPECT_EQ(result_of(single("Swish", {floats({4})}, {{"alpha", 0.0}}, 24)), "float32[1] 2");
  EXPECT_EQ(result_of(single("Swish", {floats({40})}, {}, 24)), "float32[1] 40");
}

/// The derivative of the first output's weighted sum along a direction in the first input: by the
/// interpreter's gradient, and by central differences. Nothing if the node has no gradient to check.
std::optional<std::pair<double, double>> slopes(Graph graph) {
  if (graph.inputs.empty()) return std::nullopt;
  Tensor& x = graph.leaves.at(graph.inputs.front());
  const at::Tensor start = x.data;
  if (x.type != Type::float64 || x.size() == 0) return std::nullopt;
  const auto pattern = [](const at::Tensor& like) {
    return (at::arange(like.numel(), at::kDouble) + 1).sin().reshape(like.sizes());
  };
  const auto loss_at = [&](const at::Tensor& point) {
    x.data = point;
    const at::Tensor y = Interpreter(graph).values().at(graph.outputs.front()).data;
    return y.is_floating_point() ? (y * pattern(y)).sum() : at::Tensor();
  };
  const at::Tensor variable = start.clone().requires_grad_();
  const at::Tensor loss = loss_at(variable);
  if (!loss.defined() || !loss.requires_grad()) return std::nullopt;
  loss.backward();
  constexpr double step = 1e-6;
  const at::Tensor change = loss_at(start + step * pattern(start)) - loss_at(start - step * pattern(start));
  return std::pair((variable.grad() * pattern(start)).sum().item<double>(),
                   change.item<double>() / (2 * step));
}

TEST(Gradients, MatchFiniteDifferencesForEveryFloatOperator) {
  // Their float results do not vary smoothly with a float input, or they have no float64 form.
  const std::set<std::string> without{"MeanVarianceNormalization",
                                      "ai.onnx.ml.Binarizer",
                                      "ai.onnx.ml.LabelEncoder",
                                      "ai.onnx.ml.TreeEnsemble",
                                      "Cast",
                                      "CastLike",
                                      "Ceil",
                                      "Floor",
                                      "Round",
                                      "Sign",
                                      "BitCast",
                                      "DequantizePacked",
                                      "ConstantOfShape",
                                      "DequantizeLinear",
                                      "EyeLike",
                                      "Hardmax",
                                      "OneHot",
                                      "QuantizeLinear",
                                      "Range",
                                      "com.microsoft.Range",
                                      "Unique",
                                      "RMSNormalization",
                                      "ArgMax",
                                      "ArgMin",
                                      "IsInf",
                                      "IsNaN",
                                      "NonZero",
                                      "Shape",
                                      "Size",
                                      "BlackmanWindow",
                                      "HammingWindow",
                                      "HannWindow"};
  for (const Operator& op : all_operators()) {
    const Schema* schema = find_schema(op.name, max_opset());
    if (!op.draw || schema == nullptr || without.contains(op.name) || !schema->output(0).takes_tensors ||
        !subject_formal(op, *schema).takes_tensors || op.unroll ||
        !contains(schema->output(0).types, Type::float64))
      continue;
    const CaseSource generator({.nodes = 1,
                                .operators = {op.name},
                                .leaf_elements = 64,
                                .edge_value_chance = 0,
                                .float32_chance = 0,
                                .motif_chance = 0,
                                .function_body_chance = 0});
    int agreed = 0;
    int disagreed = 0;
    for (int index = 0; index < 600 && agreed + disagreed < 9; ++index) {
      const auto both = slopes(generator.generate(1, index).graph);
      if (!both || !std::isfinite(both->second)) continue;
      ++(std::abs(both->first - both->second) <= 1e-4 * (1 + std::abs(both->second)) ? agreed : disagreed);
    }
    // Generated values sit on kinks and ties on purpose, where the two rightly differ.
    EXPECT_GT(agreed, disagreed) << op.name;
  }
}

TEST(Gradients, PassThroughRoundingToNarrowTypes) {
  const at::Tensor x = real_list(std::vector{3.0}).requires_grad_();
  const Graph graph =
      graph_of({{"Cast", {"x"}, {"h"}, {{"to", onnx_code(Type::float16)}}}, {"Mul", {"h", "h"}, {"y"}}},
               {{"x", {Type::float32, x}}});
  Interpreter(graph).values().at("y").data.sum().backward();
  EXPECT_EQ(x.grad().item<double>(), 6);
}

}  // namespace
}  // namespace jostle
