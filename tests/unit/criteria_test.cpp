// The counts of tests/vectors/coverage.json are checked through the command line, in test_neuron_coverage.py.
#include <gtest/gtest.h>

#include "base/errors.hpp"
#include "base/layout.hpp"
#include "base/random.hpp"
#include "model/criteria/causal.hpp"
#include "model/criteria/surprise.hpp"
#include "model/front/options.hpp"

namespace jostle::model {
namespace {

using Given = std::map<std::string, std::string>;

struct Bench {
  Bench(Shape sizes, Rows training, const Given& given = {})
      : tunables(given),
        profile(std::move(training)),
        setup{std::move(sizes), tunables, pool, [this] { return profile; }, {}, false, false, notes} {}

  Tunables tunables;
  ThreadPool pool{2};
  std::vector<std::string> notes;
  Rows profile;
  CriterionSetup setup;
};

Rows random_rows(std::int64_t count, std::int64_t neurons, std::uint64_t seed, double spread = 1) {
  Random random(seed);
  Rows rows{map_elements<float>(at::empty({count, neurons}),
                                [&](float) { return static_cast<float>(3 + spread * random.normal()); })};
  for (std::int64_t row = 0; row < count; ++row) rows.classes.push_back(row % 2);
  return rows;
}

Rows rows_in(const Json& part, const Shape& layers) {
  std::vector<at::Tensor> all;
  for (const std::int64_t layer : layers) {
    std::vector<at::Tensor> rows;
    for (const Json& row : part.at("activations").at(layer))
      rows.push_back(real_list(row.get<std::vector<double>>()));
    all.push_back(at::stack(rows));
  }
  return {at::cat(all, 1).to(at::kFloat), part.at("class")};
}

TEST(Criteria, SurpriseScoresAreThoseOfTheVectors) {
  const Json vectors = Json::parse(read_file(program_folder() / "vectors/coverage.json"));
  const std::map<std::string, Surprise (*)(const CriterionSetup&)> makers{
      {"LSC", likelihood_surprise}, {"DSC", distance_surprise}, {"MDSC", mahalanobis_surprise}};
  int checked = 0;
  for (const Json& entry : vectors.at("expected")) {
    if (!entry.contains("score_per_test_row")) continue;
    Given given;
    for (const auto& [key, value] : entry.at("hyperparameters").items()) given[key] = to_text(value);
    const Shape layers = entry.at("hyperparameters").at("layers");
    const Rows profile = rows_in(vectors.at("profile"), layers);
    const Bench bench({profile.neurons.size(1)}, profile, given);
    const std::vector<double> scores =
        makers.at(entry.at("criterion"))(bench.setup)(rows_in(vectors.at("test"), layers));
    const std::vector<double> expected = entry.at("score_per_test_row");
    ASSERT_EQ(scores.size(), expected.size());
    for (std::size_t row = 0; row < scores.size(); ++row)
      EXPECT_NEAR(scores[row] / expected[row], 1, 1e-4) << entry.at("hyperparameters");
    ++checked;
  }
  EXPECT_EQ(checked, 5);
}

class EachCriterion : public testing::TestWithParam<const char*> {
 protected:
  Bench bench{{70, 5, 33},
              random_rows(240, 108, 1),
              {{"squared_distance_threshold", "160"}, {"bucket_width", "0.05"}, {"k", "3"}}};
  std::unique_ptr<Criterion> make() const { return make_criterion(GetParam(), bench.setup); }
};

TEST_P(EachCriterion, AProbeForetellsTheCommitAndChangesNothing) {
  const std::unique_ptr<Criterion> criterion = make();
  for (int batch = 0; batch < 6; ++batch) {
    const Rows rows = random_rows(7, 108, 10 + batch, 1 + 0.1 * batch);
    const double before = criterion->count();
    const double gain = criterion->probe(rows);
    EXPECT_EQ(criterion->count(), before);
    criterion->commit(rows);
    EXPECT_NEAR(criterion->count() - before, gain, 1e-9);
  }
  EXPECT_GT(criterion->count(), 0);
}

TEST_P(EachCriterion, AnOfferIsAProbeAndACommitForEachRow) {
  const std::unique_ptr<Criterion> fast = make();
  const std::unique_ptr<Criterion> plain = make();
  for (Criterion* each : {fast.get(), plain.get()}) each->commit(random_rows(20, 108, 2));
  const Rows rows = random_rows(150, 108, 3, 1.1);
  std::vector<bool> expected;
  for (std::int64_t row = 0; row < rows.size(); ++row) {
    expected.push_back(plain->probe(rows.select({row})) > 0);
    if (expected.back()) plain->commit(rows.select({row}));
  }
  EXPECT_EQ(fast->offer(rows), expected);
  EXPECT_NEAR(fast->count() / plain->count(), 1, 1e-5);
}

TEST_P(EachCriterion, RowsThatAreNotFiniteNeverEnter) {
  const std::unique_ptr<Criterion> criterion = make();
  const Rows rows = random_rows(2, 108, 4, 5);
  rows.neurons[0][3] = NAN;
  rows.neurons[1][100] = HUGE_VALF;
  EXPECT_EQ(criterion->offer(rows), std::vector<bool>(2));
  criterion->commit(rows);
  EXPECT_EQ(criterion->count(), 0);
}

INSTANTIATE_TEST_SUITE_P(Criteria, EachCriterion,
                         testing::Values("nc", "kmnc", "nbc", "snac", "tknc", "tknp", "cc", "lsc", "dsc",
                                         "mdsc", "nlc"));

TEST(Criteria, MahalanobisWithFewerRowsThanNeuronsIsTheRidgedFormula) {
  const Bench bench({40}, random_rows(12, 40, 1));
  const Rows rows = random_rows(1, 40, 2);
  const at::Tensor members = bench.profile.neurons.slice(0, 0, 12, 2).to(at::kDouble);
  const at::Tensor covariance = members.t().cov(0);
  const at::Tensor offset = rows.neurons[0] - members.mean(0);
  const at::Tensor ridged = covariance + 1e-6 * covariance.diagonal().mean() * at::eye(40, at::kDouble);
  const double expected = offset.dot(at::linalg_solve(ridged, offset)).sqrt().item<double>();
  EXPECT_NEAR(mahalanobis_surprise(bench.setup)(rows).front() / expected, 1, 1e-5);
}

TEST(Criteria, EdgesOfTheDefinitions) {
  const auto count = [](const char* name, const std::vector<double>& row, const Given& given = {}) {
    const Bench bench(
        {3}, {real_list(std::array{0.0, 0.0, 5.0, 1.0, 1.0, 5.0}).reshape({2, 3}).to(at::kFloat)}, given);
    return make_criterion(name, bench.setup)->probe({real_list(row).reshape({1, 3}).to(at::kFloat)});
  };
  EXPECT_EQ(count("kmnc", {0, 1, 5}), 2) << "both ends are inside, and a constant neuron has no section";
  EXPECT_EQ(count("nbc", {0, 1, 5}), 0);
  EXPECT_EQ(count("nbc", {-1, 2, 6}), 3);
  EXPECT_EQ(count("snac", {-1, 2, 5}), 1);
  EXPECT_EQ(count("nc", {4, 4, 4}), 0);
  EXPECT_EQ(count("tknc", {4, 4, 4}, {{"k", "2"}}), 2);
}

TEST(Criteria, ALargeStateIsRefusedWithLayersThatFit) {
  const Bench bench({100, 30000, 2000, 10}, {});
  try {
    make_criterion("nlc", bench.setup);
    FAIL();
  } catch (const InputError& error) {
    EXPECT_TRUE(mentions(error.what(), "--set layers=0,2,3")) << error.what();
  }
}

TEST(Criteria, ChiSquaredCriticalValues) {
  EXPECT_NEAR(chi_squared_critical_value(49, 0.05), 66.3386, 1e-3);
  EXPECT_NEAR(chi_squared_critical_value(1, 0.01), 6.6349, 1e-3);
}

}  // namespace

}  // namespace jostle::model
