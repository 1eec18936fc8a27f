#include <gtest/gtest.h>

#include "model/findings/naturalness.hpp"
#include "model/media/image_shrinker.hpp"
#include "model/mutate/filters.hpp"
#include "model/search/subject.hpp"
#include "properties.hpp"

namespace jostle::model {
namespace {

using Bytes = std::vector<std::uint8_t>;

Step step_of(const std::string& kind, double amount, int variant = 0) {
  return step_from_json({{"kind", kind}, {"amount", amount}, {"variant", variant}});
}

Image grey(int height, const Bytes& values) {
  Image image(height, static_cast<int>(values.size()) / height, 1);
  image.values = values;
  return image;
}

Image noise(int height, int width, int channels, std::uint64_t seed, int highest = 255) {
  Image image(height, width, channels);
  Random random(seed);
  for (std::uint8_t& value : image.values) value = random.between(0, highest);
  return image;
}

TEST(Mutation, EachDoesWhatItsNameSays) {
  const Image image = grey(3, {1, 2, 3, 4, 5, 6, 7, 8, 200});
  EXPECT_EQ(step_of("rotate", 90).apply(image).values, (Bytes{3, 6, 200, 2, 5, 8, 1, 4, 7}));
  EXPECT_EQ(step_of("translate", 1, 0).apply(image).values, (Bytes{0, 1, 2, 0, 4, 5, 0, 7, 8}));
  EXPECT_EQ(step_of("translate", 1, 3).apply(image).values, (Bytes{4, 5, 6, 7, 8, 200, 0, 0, 0}));
  EXPECT_EQ(step_of("translate", 1, 3).describe(), "translate 1 px up");
  EXPECT_EQ(step_of("contrast", 2).apply(image).values, (Bytes{2, 4, 6, 8, 10, 12, 14, 16, 255}));
  EXPECT_EQ(step_of("brightness", -4).apply(image).values, (Bytes{0, 0, 0, 0, 1, 2, 3, 4, 196}));
  EXPECT_EQ(step_of("shrink", 0.5).apply(Image(4, 4, 1, 9)).values,
            (Bytes{255, 255, 255, 255, 255, 9, 9, 255, 255, 9, 9, 255, 255, 255, 255, 255}));
  const Image spike = grey(1, {0, 0, 160, 0, 0, 0});
  EXPECT_EQ(step_of("gaussian-blur", 3).apply(spike).values, (Bytes{0, 40, 80, 40, 0, 0}));
  EXPECT_EQ(step_of("box-blur", 4).apply(spike).values, (Bytes{40, 40, 40, 40, 40, 0}));
  EXPECT_EQ(step_of("bilateral-blur", 9).apply(grey(1, {0, 0, 255, 255})).values, (Bytes{1, 1, 254, 254}));
}

TEST(Mutation, TheMedianIsThatOfASortedWindow) {
  const Image image = noise(7, 9, 3, 1);
  const Image blurred = median_blur(image, 5);
  for (int y = 0; y < 7; ++y) {
    for (int x = 0; x < 9; ++x) {
      Bytes window;
      for (int tap = 0; tap < 25; ++tap)
        window.push_back(image.at(std::clamp(y + tap / 5 - 2, 0, 6), std::clamp(x + tap % 5 - 2, 0, 8))[1]);
      std::ranges::sort(window);
      EXPECT_EQ(blurred.at(y, x)[1], window[12]);
    }
  }
}

TEST(Mutation, TheValidityRule) {
  const Validity validity{Tunables()};
  const Image reference = grey(1, {9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 0, 0});
  EXPECT_TRUE(validity.allows(relight(reference, 1, 102), reference));
  EXPECT_FALSE(validity.allows(relight(reference, 1, 103), reference));
  EXPECT_TRUE(validity.allows(grey(1, {255, 9, 9, 9, 9, 9, 9, 9, 9, 9, 0, 0}), reference));
  EXPECT_FALSE(validity.allows(grey(1, {255, 8, 9, 9, 9, 9, 9, 9, 9, 9, 0, 0}), reference))
      << "zeros do not count";
}

TEST(Mutation, LineagesStayValidWithOneGeometricStep) {
  expect_property(60, [](std::uint64_t seed, bool deephunter) {
    Random random(seed);
    const Tunables tunables(
        {{std::pair<const std::string, std::string>("mutations", deephunter ? "deephunter" : "nsgen")}});
    const Image image = noise(static_cast<int>(random.between(1, 12)),
                              static_cast<int>(random.between(1, 12)), random.one_of({1, 3}), seed);
    Mutant mutant{0, image};
    for (int depth = 0; depth < 6; ++depth) {
      const std::optional<Mutant> child = mutate(mutant, image, Menu(tunables), Validity(tunables), random);
      if (!child) break;
      RC_ASSERT(child->image != mutant.image);
      mutant = *child;
      RC_ASSERT(apply_all(mutant.steps, image) == mutant.image);
      RC_ASSERT(Validity(tunables).allows(mutant.image, reference_of(mutant.steps, image)));
      RC_ASSERT(
          std::ranges::count_if(mutant.steps, [](const Step& step) { return step.kind->is_geometric; }) <= 1);
    }
  });
}

Mutant shrunk(Mutant faulty, const Image& seed, const std::function<bool(const Mutant&)>& fails) {
  const Validity validity{Tunables()};
  ImageShrinker shrinker(std::move(faulty), seed, validity);
  while (const std::optional<Mutant> candidate = shrinker.propose())
    shrinker.hear(*candidate, fails(*candidate));
  return shrinker.trail().back();
}

TEST(Shrinker, DropsWhatIsNeedlessAndWeakensTheRest) {
  const Image seed = noise(16, 16, 3, 1, 60);
  const std::vector steps{step_of("contrast", 1.4), step_of("rotate", -27), step_of("box-blur", 3),
                          step_of("brightness", 50)};
  const Mutant result = shrunk({0, apply_all(steps, seed), steps}, seed, [](const Mutant& mutant) {
    return std::ranges::count_if(mutant.steps, [](const Step& step) {
             return (step.kind->name == "rotate" && step.amount <= -4) ||
                    (step.kind->name == "brightness" && step.amount >= 11);
           }) == 2;
  });
  ASSERT_EQ(result.steps.size(), 2);
  EXPECT_EQ(result.steps[0].describe(), "rotate -4°");
  EXPECT_EQ(result.steps[1].describe(), "brightness +12");
  EXPECT_EQ(result.image, apply_all(result.steps, seed));
}

TEST(Shrinker, ScalesAPerturbationDown) {
  const Image seed(2, 2, 1, 100);
  EXPECT_EQ(shrunk({0, Image(2, 2, 1, 132)}, seed,
                   [](const Mutant& mutant) { return mutant.image.values[0] >= 105; })
                .image,
            Image(2, 2, 1, 106));
}

Pass pass_of(const std::vector<double>& logits) { return {real_list(logits).unsqueeze(0).to(at::kFloat)}; }

/// Against the label 1.
Answer judged(const Passes& passes) {
  const Labels none;
  return judge(*make_task(Head::classes, {none, 2}), passes, 0, {1}, 0);
}

TEST(Judge, ATieIsNeitherRightNorAFault) {
  EXPECT_TRUE(judged({pass_of({1, 2})}).is_right);
  EXPECT_EQ(judged({pass_of({3, 2})}).fault, Fault::misclassification);
  const Answer tie = judged({pass_of({2, 2})});
  EXPECT_FALSE(tie.is_right);
  EXPECT_EQ(tie.fault, Fault::none);
  EXPECT_EQ(judged({pass_of({NAN, 2})}).fault, Fault::non_finite);
  EXPECT_EQ(judged({pass_of({3, 2}), pass_of({1, 2})}).fault, Fault::disagreement);
  EXPECT_EQ(judged({pass_of({3, 2}), pass_of({5, 2})}).fault, Fault::none);
}

TEST(Naturalness, ScoresHaveTheirClosedForms) {
  EXPECT_NEAR(inception_score(100 * at::eye(4)), 4, 1e-9);
  EXPECT_NEAR(inception_score(at::ones({5, 4})), 1, 1e-9);
  // Scaling by 3 and shifting gives a distance of |shift|² + (3 - 1)² tr Σ.
  const at::Tensor rows = view_of(noise(6, 10, 1, 1)).squeeze(2).to(at::kFloat);
  const at::Tensor centred = rows - rows.mean(0);
  EXPECT_NEAR(frechet_distance(centred, 3 * centred + 2) /
                  (40 + 4 * centred.var(at::IntArrayRef{0}).sum().item<double>()),
              1, 1e-5);
}

}  // namespace

}  // namespace jostle::model
