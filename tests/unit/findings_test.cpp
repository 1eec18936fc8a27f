#include "compiler/findings/pattern.hpp"
#include "graph/edit.hpp"
#include "helpers.hpp"
#include "process/stack.hpp"
#include "setup/target_names.hpp"
#include "targets/limitations.hpp"
#include "targets/onnxruntime/messages.hpp"

namespace jostle {
namespace {

TEST(Messages, LoseTheBuildMachineAndTheSignature) {
  EXPECT_EQ(
      plain_message(
          "Exception during initialization: /src/onnxruntime/core/optimizer/relu_clip_fusion.cc:83 virtual "
          "onnxruntime::common::Status onnxruntime::FuseReluClip::Apply(onnxruntime::Graph&) const "
          "Unexpected data type for Clip 'min' input of 11\n"),
      "relu_clip_fusion.cc:83 Unexpected data type for Clip 'min' input of 11");
  EXPECT_EQ(
      plain_message(
          "Non-zero status code returned while running LRN node. Name:'' Status Message: /a/lrn.cc:59 "
          "Status onnxruntime::LRN<T>::Compute(Context*) const [with T = float] X.Rank() == 4 was false."),
      "LRN: lrn.cc:59 X.Rank() == 4 was false.");
  EXPECT_EQ(plain_message("Loop: Scan: Pad: too wide"), "Pad: too wide");
  EXPECT_EQ(plain_message("matmul_helper.h:142 Compute left operand (A) cannot broadcast"),
            "matmul_helper.h:142 Compute left operand (A) cannot broadcast");
}

TEST(Messages, ALimitationIsToldFromARefusal) {
  const Limitations limitations(TargetName("onnxruntime").manifest().unsupported);
  for (const char* limitation :
       {"Conv: Dilation not supported for AutoPadType::SAME_UPPER", "'Linear' mode only supports: 2-D inputs",
        "Type 'tensor(bfloat16)' of input parameter (c0) of operator (Where) in node () is invalid.",
        "ReduceMin is not defined for empty set with bool type",
        "Op (TreeEnsemble) [ShapeInferenceError] Attribute 'nodes_splits' must have same type as input."}) {
    EXPECT_TRUE(limitations.are_admitted_by(limitation)) << limitation;
  }
  for (const char* refusal : {"Pad reflect: pre-pad (3) exceeds maximum allowed (2)",
                              "Invalid model. Node input 'm' is not a graph input"}) {
    EXPECT_FALSE(limitations.are_admitted_by(refusal)) << refusal;
  }
}

TEST(Messages, TheKeyIgnoresNamesNumbersTypesAndKin) {
  EXPECT_EQ(message_key("ReduceSum: tensor(float16) of (InsertedCast_v17) is {2,3}, not 'a' at -1"),
            message_key("ReduceMax: tensor(double) of (InsertedCast_t0) is {}, not 'b_c' at 25"));
  EXPECT_EQ(message_key("the shape (1.2.1.1.3) conflicts"), message_key("the shape (4) conflicts"));
  EXPECT_NE(message_key("Pad: bad axis"), message_key("Slice: bad axis"));
}

TEST(Patterns, ACauseJoinsOperatorsAndNoOtherFaultOfThem) {
  const auto wrong = [](const char* kin, const char* cause) {
    return Pattern{.verdict = "wrong-result", .nodes = {{kin}}, .cause = cause};
  };
  EXPECT_TRUE(same_fault(wrong("Einsum", "integers are rounded"), wrong("Pow", "integers are rounded")));
  EXPECT_FALSE(same_fault(wrong("Einsum", "integers are rounded"), wrong("Einsum", "")));
  const Pattern refused{.verdict = "error", .symptom = "bad shape", .nodes = {{"QuantizeLinear"}}};
  Pattern misread = refused;
  misread.cause = "an empty constant";
  EXPECT_FALSE(same_fault(misread, refused));
  // It may have been accepted before the cause was named.
  EXPECT_TRUE(same_fault(refused, misread));
}

TEST(Patterns, AnErrorIsTheSameInsideABody) {
  const Pattern plain{.verdict = "error", .symptom = "bad pads", .nodes = {{"Pool"}}};
  Pattern inner{.verdict = "error", .symptom = "bad pads", .nodes = {{"Subgraph"}}};
  EXPECT_FALSE(same_fault(plain, inner));
  inner.inner_kins = {"Pool"};
  EXPECT_TRUE(same_fault(plain, inner));
}

TEST(Findings, PlainNamesKeepTheSettings) {
  Graph graph = single("Abs", {floats({1})});
  graph.settings["threads"] = "4";
  EXPECT_EQ(with_plain_names(graph).settings, graph.settings);
}

TEST(Stack, NamesAreBare) {
  EXPECT_EQ(bare_function_name(
                "void ort::TopK<11, std::pair<int, float> >::Compute(ort::Context*) const [clone .cold]"),
            "ort::TopK::Compute");
  EXPECT_EQ(bare_function_name("ort::(anonymous namespace)::f(int)"), "ort::f");
  const std::string report =
      "==1==ERROR: AddressSanitizer\n    #0 0x7f01 in ort::Pad<float>::Compute(int) const /src/pad.cc:12:3\n"
      "    #1 0x7f02 in __libc_start_main (/lib/libc.so.6+0x1)\nframe 12 /no/such/library.so\n";
  EXPECT_EQ(crash_frames(report), std::vector<std::string>{"ort::Pad::Compute"});
}

TEST(Traits, NameWhatIsUnusualAboutANode) {
  const auto traits = [](const Graph& graph) {
    return traits_of(graph.nodes[0], graph, Interpreter(graph).values());
  };
  using Traits = std::set<std::string>;
  EXPECT_EQ(traits(single("ReduceSum", {floats({1}), integers({0})}, {{"noop_with_empty_axes", 0}})),
            Traits());
  EXPECT_EQ(traits(single("ReduceSum", {floats({}), integers({-1})})), Traits({"empty", "negative axis"}));
  EXPECT_EQ(traits(single("Abs", {integers({1 << 30})})), Traits({"integers", "large values"}));
  EXPECT_EQ(traits(single("Pad", {floats({NAN}), integers({1, 1})}, {{"mode", "wrap"}})),
            Traits({"NaN or infinity", "mode=wrap"}));
}

TEST(Patterns, OneFaultIsOneAndTwoAreTwo) {
  const auto kernel = [](const std::set<std::string>& traits) {
    return Pattern{.verdict = "wrong-result", .nodes = {{"Pool", traits}}};
  };
  EXPECT_TRUE(same_fault(kernel({"ceil_mode"}), kernel({"ceil_mode", "dilations"})));
  EXPECT_FALSE(same_fault(kernel({"ceil_mode"}), kernel({"integers"})));

  const auto rewrite = [](const char* verdict, const char* pass, const char* op) {
    return Pattern{verdict, true, pass, "", {{"Transpose"}, {op}}};
  };
  const Pattern wrong = rewrite("wrong-result", "TransposeOptimizer", "Pad");
  EXPECT_EQ(signature_of(wrong, "t"), signature_of(rewrite("error", "TransposeOptimizer", "Pad"), "t"));
  EXPECT_TRUE(same_fault(wrong, rewrite("wrong-result", "", "Pad")));
  EXPECT_FALSE(same_fault(wrong, rewrite("crash", "TransposeOptimizer", "Pad")));
  EXPECT_FALSE(same_fault(wrong, rewrite("wrong-result", "TransposeOptimizer", "Slice")));
  EXPECT_FALSE(same_fault(wrong, rewrite("wrong-result", "ConstantFolding", "Pad")));

  Pattern near_miss = wrong;
  near_miss.nodes = {{"Transpose", {"inner output"}}, {"Pad"}};
  EXPECT_FALSE(same_fault(wrong, near_miss));
}

}  // namespace
}  // namespace jostle
