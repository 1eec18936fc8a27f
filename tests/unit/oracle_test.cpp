#include "helpers.hpp"

namespace jostle {
namespace {

std::string verdict_on(const Graph& graph, const Outcome& outcome) {
  return std::string(format_as(Oracle(graph).judge(outcome).verdict));
}
std::string verdict_on(const Graph& graph, const Tensor& answer) {
  return verdict_on(graph, Outcome{.outputs = {answer}});
}

TEST(Oracle, AllowsRoundingAndNoMore) {
  const Graph graph = single("Exp", {floats({1})});
  EXPECT_EQ(verdict_on(graph, floats({2.718283})), "pass");
  EXPECT_EQ(verdict_on(graph, floats({2.7184})), "wrong-result");
  EXPECT_EQ(verdict_on(graph, floats({NAN})), "wrong-result");
  EXPECT_EQ(verdict_on(graph, floats({HUGE_VAL})), "wrong-result");
  EXPECT_EQ(verdict_on(graph, floats({2.718282, 0})), "wrong-shape");
  EXPECT_EQ(verdict_on(graph, floats({2.718282}, Type::float64)), "wrong-type");
}

TEST(Oracle, CancellationWidensOnlyWhatItTouches) {
  const Graph graph = single("ReduceSum", {shaped(floats({1e8, 1, -1e8, 1, 1, 1}), {2, 3}), integers({1})},
                             {{"keepdims", 0}});
  EXPECT_EQ(verdict_on(graph, floats({0, 3})), "pass");
  EXPECT_EQ(verdict_on(graph, floats({0, 3.001})), "wrong-result");
}

TEST(Oracle, AMovedNaNMustArriveButAComputedOneIsOpen) {
  EXPECT_EQ(verdict_on(single("Identity", {floats({NAN})}), floats({NAN})), "pass");
  EXPECT_EQ(verdict_on(single("Identity", {floats({NAN})}), floats({0})), "wrong-result");
  EXPECT_EQ(verdict_on(single("IsNaN", {floats({NAN})}), integers({0}, Type::boolean)), "wrong-result");
  EXPECT_EQ(verdict_on(single("Sqrt", {floats({-1})}), floats({0})), "inconclusive");
  EXPECT_EQ(verdict_on(single("Relu", {floats({NAN, 1})}), floats({0, 1})), "pass");
}

TEST(Oracle, AnInfinityThatEveryRunGivesIsRequired) {
  const Graph graph = single("Neg", {floats({HUGE_VAL})});
  EXPECT_EQ(verdict_on(graph, floats({-HUGE_VAL})), "pass");
  EXPECT_EQ(verdict_on(graph, floats({-3.4e38})), "wrong-result");
}

TEST(Oracle, IntegersAreExactUnlessLeftOpen) {
  const Graph graph = single("Cast", {floats({1e20, 7.9})}, {{"to", onnx_code(Type::int32)}});
  EXPECT_EQ(verdict_on(graph, integers({12345, 7}, Type::int32)), "pass");
  EXPECT_EQ(verdict_on(graph, integers({0, 8}, Type::int32)), "wrong-result");
  EXPECT_EQ(verdict_on(single("Neg", {integers({INT64_MAX})}), integers({INT64_MIN})), "wrong-result");
}

TEST(Oracle, ATargetMayRefuseToDivideByZeroButNotToOverflow) {
  const Outcome crash{Outcome::Kind::crash, {}, "killed by SIGFPE"};
  EXPECT_EQ(verdict_on(single("Div", {integers({1}), integers({0})}), crash), "inconclusive");
  EXPECT_EQ(verdict_on(single("Div", {integers({INT64_MIN}), integers({-1})}), crash), "crash");
}

TEST(Oracle, AShapeThatDependsOnRoundingIsNotJudged) {
  const Graph graph = graph_of(
      {{"Add", {"a", "b"}, {"sum"}}, {"Equal", {"sum", "c"}, {"keep"}}, {"Compress", {"a", "keep"}, {"y"}}},
      {{"a", floats({0.1})}, {"b", floats({0.2})}, {"c", floats({0.3})}});
  EXPECT_EQ(verdict_on(graph, floats({})), "inconclusive");
}

TEST(Oracle, ANormalisationMayCancelInItsLastStep) {
  // x a + b with b = 1 - x a loses the 1.
  const Graph graph =
      single("InstanceNormalization", {shaped(floats({1e10}), {1, 1, 1}), floats({0.07}), floats({1})});
  EXPECT_EQ(verdict_on(graph, shaped(floats({0}), {1, 1, 1})), "pass");
}

TEST(Oracle, ATinyLogSoftmaxMayBeZero) {
  const Graph graph = graph_of({{"LogSoftmax", {"x"}, {"a"}}, {"Abs", {"a"}, {"b"}}, {"Log", {"b"}, {"y"}}},
                               {{"x", floats({35, 1})}});
  EXPECT_EQ(verdict_on(graph, floats({-HUGE_VAL, 3.5263605})), "pass");
}

TEST(Oracle, AValueBelowItsErrorMayVanishBeforeItIsScaledUp) {
  const Graph graph = graph_of({{"LogSoftmax", {"x"}, {"logs"}},
                                {"LpNormalization", {"logs"}, {"signs"}, {{"axis", 0}}},
                                {"LpNormalization", {"signs"}, {"y"}}},
                               {{"x", shaped(floats({-20, 4}), {1, 2})}});
  EXPECT_NE(verdict_on(graph, shaped(floats({-1, 0}), {1, 2})), "wrong-result");
  EXPECT_EQ(verdict_on(graph, shaped(floats({1000, 0}), {1, 2})), "wrong-result");
}

TEST(Oracle, AnOpenUnsignedResultMayHaveItsTopBitSet) {
  const Graph graph = graph_of({{"Cast", {"x"}, {"open"}, {{"to", onnx_code(Type::uint32)}}},
                                {"Cast", {"open"}, {"signed"}, {{"to", onnx_code(Type::int32)}}},
                                {"GreaterOrEqual", {"signed", "least"}, {"y"}}},
                               {{"x", floats({-2})}, {"least", integers({-1}, Type::int32)}});
  EXPECT_NE(verdict_on(graph, integers({0}, Type::boolean)), "wrong-result");
}

TEST(Oracle, AnOpenResultMayHaveAnyLowByte) {
  const Graph graph = graph_of({{"Cast", {"x"}, {"open"}, {{"to", onnx_code(Type::uint16)}}},
                                {"Cast", {"open"}, {"byte"}, {{"to", onnx_code(Type::int8)}}},
                                {"Min", {"byte", "most"}, {"y"}}},
                               {{"x", floats({-50})}, {"most", integers({-19}, Type::int8)}});
  EXPECT_NE(verdict_on(graph, integers({-50}, Type::int8)), "wrong-result");
}

TEST(Oracle, TheOldNearestNeighbourIsOpenUnlessTheScaleIsWhole) {
  const auto upsample = [](double scale) {
    return single("Upsample", {floats({3, 4})}, {{"scales", std::vector{scale}}}, 7);
  };
  EXPECT_EQ(verdict_on(upsample(2), floats({3, 4, 4, 4})), "wrong-result");
  EXPECT_NE(verdict_on(upsample(1.5), floats({3, 4, 4})), "wrong-result");
  EXPECT_EQ(verdict_on(upsample(1.5), floats({3, 9, 4})), "wrong-result");
}

TEST(Oracle, AnOpenIndexMayPickAnyElement) {
  const Graph graph = single("OneHot", {floats({NAN}), integers({6}), floats({1, 2})});
  const Outcome outcome{.outputs = {shaped(floats({1, 1, 1, 1, 2, 1}), {1, 6})}};
  EXPECT_TRUE(Oracle(graph).judge(outcome, extra_members).accepted());
}

TEST(Oracle, AnOperandThatIsUncertainNearAPoleIsOpen) {
  const Graph graph = graph_of({{"Mul", {"x", "x"}, {"a"}}, {"Cos", {"a"}, {"b"}}, {"Atanh", {"b"}, {"y"}}},
                               {{"x", floats({398.70376, 1})}});
  EXPECT_EQ(verdict_on(graph, floats({HUGE_VAL, 0.6045824})), "pass");
  EXPECT_EQ(verdict_on(single("Log", {floats({0})}), floats({-88})), "wrong-result");
}

TEST(Oracle, Float16MayBeComputedInFloat32) {
  const Graph graph =
      graph_of({{"Exp", {"x"}, {"a"}},
                {"Ceil", {"a"}, {"b"}},
                {"Mul", {"b", "w"}, {"c"}},
                {"ReduceSum", {"c"}, {"y"}}},
               {{"x", floats({-142, -60}, Type::float16)}, {"w", floats({1, -1}, Type::float16)}});
  EXPECT_EQ(verdict_on(graph, floats({-1}, Type::float16)), "pass");
}

TEST(Oracle, TheOrderOfVanishingProbabilitiesIsOpen) {
  const Graph graph =
      graph_of({{"Softmax", {"x"}, {"p"}}, {"ArgMin", {"p"}, {"y"}}}, {{"x", floats({-400, -300, -200, 0})}});
  EXPECT_EQ(verdict_on(graph, integers({2})), "inconclusive");
}

TEST(Oracle, AnAlmostWholeCoordinateMayBeWhole) {
  const Graph graph =
      graph_of({{"Resize", {"x", "", "s"}, {"r"}, {{"mode", "linear"}}}, {"Ceil", {"r"}, {"y"}}},
               {{"x", floats({0, 2, 0, 3, 0})}, {"s", floats({0.6})}});
  EXPECT_EQ(verdict_on(graph, floats({1, 0, 1})), "pass");
}

TEST(Oracle, AFunctionBodyMayBeFollowedOrImprovedOn) {
  const Graph softplus = single("Softplus", {floats({141, 0}, Type::float16)});
  EXPECT_EQ(verdict_on(softplus, floats({HUGE_VAL, 0.693}, Type::float16)), "pass");
  const Graph narrowed =
      single("RMSNormalization", {floats({1e-54}, Type::float64), floats({1}, Type::float64)},
             {{"epsilon", 1.0}}, 23);
  EXPECT_EQ(verdict_on(narrowed, floats({1e-54}, Type::float64)), "pass");
}

/// Answers with one outcome when optimising and another when not.
class TwoFaced final : public Target {
 public:
  TwoFaced(Outcome plain, Outcome optimized) : plain_(std::move(plain)), optimized_(std::move(optimized)) {}
  const Build& build() const override { return build_; }
  Outcome run(const std::string&, const Graph&, const Mode& mode) override {
    return mode.optimize ? optimized_ : plain_;
  }
  std::vector<std::string> suspect_passes(const std::string&, const Graph&) override { return {}; }
  void restart() override {}
  const Traits& traits() const override { return claims; }
  void add_run(Script&, const Graph&, const Values&, bool) override {}

  Traits claims{{.slack = 0}};

 private:
  Build build_;
  Outcome plain_;
  Outcome optimized_;
};

TEST(Trial, AWrongAnswerBeyondTheTargetsRangeIsUnsupported) {
  const auto examine = [](std::int64_t x) {
    const auto integer = [](std::int64_t value) { return Tensor{Type::int64, integer_list({&value, 1})}; };
    TwoFaced target({.outputs = {integer(0)}}, {.outputs = {integer(0)}});
    target.claims.range.lacks = {"int64"};
    return format_as(Trial(single("Add", {integer(x), integer(x)})).examine(target).verdict);
  };
  EXPECT_EQ(examine(0), "pass");
  EXPECT_EQ(examine((1 << 30) - 1), "wrong-result");
  EXPECT_EQ(examine(1 << 30), "unsupported");
}

TEST(Trial, ATranslationThatIsWrongBlamesNobody) {
  TwoFaced target({.outputs = {floats({2})}}, {.outputs = {floats({2})}});
  target.claims.is_translated = true;
  EXPECT_EQ(Trial(single("Abs", {floats({-1})})).examine(target).verdict, Verdict::unsupported);
}

TEST(Trial, CombinesTheVerdictsOfBothModes) {
  const Outcome right{.outputs = {floats({1})}};
  const Outcome wrong{.outputs = {floats({2})}};
  const Outcome lacking{Outcome::Kind::unsupported};
  const auto examine = [](const Outcome& plain, const Outcome& optimized) {
    TwoFaced target(plain, optimized);
    const Judgement judgement = Trial(single("Abs", {floats({-1})})).examine(target);
    return fmt::format("{}{}", judgement.verdict, judgement.needs_optimizer ? " optimized" : "");
  };
  EXPECT_EQ(examine(right, right), "pass");
  EXPECT_EQ(examine(wrong, right), "wrong-result");
  EXPECT_EQ(examine(right, wrong), "wrong-result optimized");
  EXPECT_EQ(examine(right, lacking), "error optimized");
  EXPECT_EQ(examine(lacking, lacking), "unsupported");
  EXPECT_EQ(examine(lacking, {Outcome::Kind::error}), "unsupported");
  EXPECT_EQ(examine(lacking, right), "pass");
}

}  // namespace
}  // namespace jostle
