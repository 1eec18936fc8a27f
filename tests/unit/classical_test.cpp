#include "compiler/reduce/reducer.hpp"
#include "graph/strings.hpp"
#include "helpers.hpp"
#include "ops/families/classical/forest.hpp"

namespace jostle {
namespace {

using Reals = std::vector<double>;

Graph classical_graph(const std::string& op, const Tensor& x, Attributes attributes) {
  const Names outputs = op.ends_with("Classifier") ? Names{"label", "y"} : Names{"y"};
  return graph_of({{"ai.onnx.ml." + op, {"x"}, outputs, std::move(attributes)}}, {{"x", x}});
}

Values classical_run(const std::string& op, const Tensor& x, Attributes attributes) {
  return Trial(classical_graph(op, x, std::move(attributes))).oracle.values();
}

void expect_scores(const Values& values, const Reals& expected) {
  EXPECT_TRUE(values.at("y").data.flatten().allclose(real_list(expected), 0, 2e-5)) << values.at("y").data;
}

/// One split at 0.5, with these votes for the first class at its two leaves.
Attributes binary_stump(double low, double high) {
  return {{"nodes_treeids", Shape{0, 0, 0}},      {"nodes_nodeids", Shape{0, 1, 2}},
          {"nodes_featureids", Shape{0, 0, 0}},   {"nodes_modes", Names{"BRANCH_LEQ", "LEAF", "LEAF"}},
          {"nodes_values", Reals{0.5, 0, 0}},     {"nodes_truenodeids", Shape{1, 0, 0}},
          {"nodes_falsenodeids", Shape{2, 0, 0}}, {"class_treeids", Shape{0, 0}},
          {"class_nodeids", Shape{1, 2}},         {"class_ids", Shape{0, 0}},
          {"class_weights", Reals{low, high}},    {"classlabels_strings", Names{"no", "yes"}}};
}

TEST(Classical, OneScoreForTwoClassesIsAProbabilityOrAMargin) {
  const Tensor x = shaped(floats({0.5, 0.6, NAN}), {3, 1});
  const Values forest = classical_run("TreeEnsembleClassifier", x, binary_stump(0.25, 0.875));
  expect_scores(forest, {0.75, 0.25, 0.125, 0.875, 0.125, 0.875});
  EXPECT_EQ(strings_in(forest.at("label")), (Names{"no", "yes", "yes"}));

  Attributes boosted = binary_stump(0.25, 3);
  boosted.insert({{"post_transform", "LOGISTIC"},
                  {"base_values", Reals{-1}},
                  {"nodes_missing_value_tracks_true", Shape{1, 0, 0}}});
  const Values margins = classical_run("TreeEnsembleClassifier", x, boosted);
  expect_scores(margins, {0.679179, 0.320821, 0.119203, 0.880797, 0.679179, 0.320821});
  EXPECT_EQ(strings_in(margins.at("label")), (Names{"no", "yes", "no"}));
}

TEST(Classical, ATieLeavesOnlyTheLabelOpenAndAOnePercentErrorIsCaught) {
  Trial trial(
      classical_graph("TreeEnsembleClassifier", shaped(floats({0, 1}), {2, 1}), binary_stump(0.5, 0.75)));
  const auto verdict = [&](const Names& labels, double last) {
    return trial.oracle
        .judge({.outputs = {make_strings(labels), shaped(floats({0.5, 0.5, 0.25, last}), {2, 2})}})
        .verdict;
  };
  EXPECT_EQ(verdict({"no", "yes"}, 0.75), Verdict::pass);
  EXPECT_EQ(verdict({"yes", "yes"}, 0.75), Verdict::pass);
  EXPECT_EQ(verdict({"no", "no"}, 0.75), Verdict::wrong_result);
  EXPECT_EQ(verdict({"no", "yes"}, 0.7575), Verdict::wrong_result);
}

TEST(Classical, MalformedTreesHaveNoAnswer) {
  const Attributes faults{{"nodes_truenodeids", Shape{0, 0, 0}},
                          {"nodes_falsenodeids", Shape{7, 0, 0}},
                          {"nodes_featureids", Shape{1, 0, 0}},
                          {"nodes_values", Reals{0.5}},
                          {"class_ids", Shape{0, 2}},
                          {"nodes_modes", Names{"BRANCH", "LEAF", "LEAF"}}};
  for (const auto& [name, value] : faults) {
    Attributes attributes = binary_stump(0.25, 0.75);
    attributes[name] = value;
    EXPECT_THROW(
        Interpreter(classical_graph("TreeEnsembleClassifier", shaped(floats({0}), {1, 1}), attributes)),
        NoAnswer)
        << name;
  }
}

// The model and the answers are those of scikit-learn's SVC(kernel="poly", probability=True).
TEST(Classical, AnSvmHasTheProbabilitiesOfScikitLearn) {
  const Values values = classical_run(
      "SVMClassifier", shaped(floats({0.5, 1, 2, 1, 1, 2.5}), {3, 2}),
      {{"kernel_type", "POLY"},
       {"kernel_params", Reals{0.5, 1, 2}},
       {"vectors_per_class", Shape{2, 2, 1}},
       {"support_vectors", Reals{0.9, -0.4, 0.2, -0.1, 2.4, 0.6, 2.7, -0.2, -0.1, 2.6}},
       {"coefficients",
        Reals{0.18205, 0, -0.168032, -0.014017, -0.106385, 0, 0.106385, 0.066224, 0, -0.066224}},
       {"rho", Reals{1.315303, 0.966912, 0.09088}},
       {"prob_a", Reals{-1.569677, -1.545854, -1.581907}},
       {"prob_b", Reals{-0.043884, -0.353353, -0.011622}},
       {"classlabels_ints", Shape{4, 5, 6}}});
  expect_scores(values,
                {0.641639, 0.166931, 0.19143, 0.260612, 0.599436, 0.139952, 0.224442, 0.239639, 0.535919});
  EXPECT_TRUE(values.at("label").data.equal(integers({4, 5, 6}).data));
}

TEST(Classical, LinearModelsAndPipelineSteps) {
  const Tensor x = shaped(floats({3, -4, 0, 0}), {2, 2});
  expect_scores(
      classical_run("LinearRegressor", x,
                    {{"targets", 2}, {"coefficients", Reals{1, 2, 3, 4}}, {"intercepts", Reals{10, 20}}}),
      {5, 13, 10, 20});
  expect_scores(classical_run("Scaler", x, {{"offset", Reals{1, 2}}, {"scale", Reals{2, 3}}}),
                {4, -18, -2, -6});
  expect_scores(classical_run("Normalizer", x, {{"norm", "L2"}}), {0.6, -0.8, 0, 0});
  expect_scores(classical_run("Normalizer", x, {{"norm", "L1"}}), {3.0 / 7, -4.0 / 7, 0, 0});
  expect_scores(classical_run("Imputer", x, {{"imputed_value_floats", Reals{7, 8}}}), {3, -4, 7, 8});
  expect_scores(classical_run("OneHotEncoder", floats({2.9, 5}), {{"cats_int64s", Shape{3, 2}}}),
                {0, 1, 0, 0});
  expect_scores(classical_run("LabelEncoder", make_strings({"b", "7", "c"}),
                              {{"keys_strings", Names{"b", "7", "b"}},
                               {"values_floats", Reals{1, 2, 3}},
                               {"default_float", 9.0}}),
                {3, 2, 9});
}

TEST(Classical, StringsAreOnlyMovedOrCompared) {
  const Tensor words = make_strings({"", "07", "7", "é"});
  EXPECT_EQ(strings_in(from_bytes(Type::string, {4}, to_bytes(words))), (Names{"", "07", "7", "é"}));
  const Graph equal = single("Equal", {words, make_strings({"7"})});
  EXPECT_TRUE(Interpreter(equal).values().at("y").data.equal(integers({0, 0, 1, 0}, Type::boolean).data));
  EXPECT_THROW(Interpreter(single("Cast", {words}, {{"to", onnx_code(Type::int64)}})), Unsupported);
  EXPECT_THROW(Interpreter(single("Cast", {floats({1})}, {{"to", onnx_code(Type::string)}})), Unsupported);
  EXPECT_THROW(Interpreter(single("Pad", {words, integers({1, 1})})), Unsupported);
}

TEST(Classical, ALargeForestReducesToTheSplitThatMatters) {
  const CaseSource source({.nodes = 1, .operators = {"ai.onnx.ml.TreeEnsembleRegressor"}, .motif_chance = 0});
  const auto forest_of = [](const Trial& trial) {
    return trial.graph.nodes.empty() || !classical::has_forest(trial.graph.nodes.back())
               ? classical::Forest()
               : classical::read_forest(trial.graph.nodes.back());
  };
  const auto has_unequal = [&](Trial& trial) {
    return std::ranges::count(forest_of(trial).nodes, classical::Test::unequal, &classical::TreeNode::test) >
           0;
  };
  for (int index = 0; index < 1000; ++index) {
    Trial trial = source.generate(1, index);
    if (forest_of(trial).roots.size() < 30 || !has_unequal(trial)) continue;
    const Trial small = reduce(std::move(trial), has_unequal, 2000);
    EXPECT_EQ(forest_of(small).nodes.size(), 3);
    EXPECT_EQ(small.graph.leaves.begin()->second.size(), 1);
    return;
  }
  FAIL() << "no large forest was drawn";
}

}  // namespace
}  // namespace jostle
