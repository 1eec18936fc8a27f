#include <gtest/gtest.h>

#include "model/mutate/mutant.hpp"
#include "model/mutate/optics.hpp"
#include "properties.hpp"

namespace jostle::model {
namespace {

/// Every value lies from 100 to 160.
Image speckled(int height, int width, int channels, Random& random) {
  Image image(height, width, channels);
  for (std::uint8_t& value : image.values) value = random.between(100, 160);
  return image;
}

TEST(Camera, EachChangeTakesAnySizeAndNoneThatMovesPixelsPaintsABorder) {
  expect_property(60, [](std::uint64_t seed) {
    Random random(seed);
    const Image image = speckled(static_cast<int>(random.between(1, 70)),
                                 static_cast<int>(random.between(1, 70)), random.one_of({1, 3}), random);
    for (const CameraChange& change : camera_changes()) {
      const Image changed = change.apply(image, random.uniform(0, camera_strengths), random);
      RC_ASSERT(view_of(changed).sizes() == view_of(image).sizes());
      if (change.family == "framing" || change.family == "blur" || change.family == "low resolution")
        RC_ASSERT(std::ranges::min(changed.values) >= 100 && std::ranges::max(changed.values) <= 160);
    }
  });
}

TEST(Camera, AStrongerChangeGoesFurtherAndNoStrengthNowhere) {
  for (const int side : {32, 224}) {
    Image image(side, side, 3);
    for (int i = 0; std::uint8_t& value : image.values) {
      const int pixel = i / 3;
      value = to_pixel(static_cast<float>(120 + 60 * std::sin(9.0 * (pixel % side) / side + i % 3) +
                                          40 * std::cos(11.0 * pixel / side / side)));
      ++i;
    }
    for (const CameraChange& change : camera_changes()) {
      const auto apart = [&](double strength) {
        Random random(3);
        return distance(image, change.apply(image, strength, random));
      };
      EXPECT_LE(apart(0).linf, change.name == "jpeg" ? 20 : 0) << change.name;
      EXPECT_LT(apart(1).l2, apart(2).l2) << change.name;
      EXPECT_LT(apart(2).l2, apart(5).l2) << change.name;
    }
  }
}

TEST(Camera, DefocusSpreadsAnEdgeAsADiscDoes) {
  Image edge(41, 41, 1);
  for (int y = 0; y < 41; ++y) std::fill_n(edge.at(y, 21), 20, 200);
  const Image blurred = disc_blur(edge, 8);
  for (const int x : {14, 17, 20, 24}) {
    const double cut = (20.5 - x) / 8;
    EXPECT_NEAR(*blurred.at(20, x),
                200 * (std::acos(cut) - cut * std::sqrt(1 - cut * cut)) / std::numbers::pi, 1.5);
  }
}

TEST(Camera, NoiseHasItsDeviationAndOverexposureKeepsTheHue) {
  Random random(1);
  EXPECT_NEAR(
      view_of(with_gaussian_noise(Image(100, 100, 3, 128), 20, random)).to(at::kFloat).std().item<double>(),
      20, 0.4);
  Image pixels(1, 3, 3);
  pixels.values = {100, 50, 0, 0, 0, 0, 250, 100, 200};
  EXPECT_EQ(brightened(pixels, 50).values,
            (std::vector<std::uint8_t>{150, 75, 0, 50, 50, 50, 255, 102, 204}));
}

TEST(Camera, LineagesStayPlain) {
  expect_property(30, [](std::uint64_t seed) {
    Random random(seed);
    const Tunables tunables;
    const Image image = speckled(16, 16, 3, random);
    Mutant mutant{0, image};
    for (int depth = 0; depth < 6; ++depth) {
      mutant = mutate(mutant, image, Menu(tunables, nullptr, "camera"), Validity(tunables), random)
                   .value_or(Mutant());
      RC_ASSERT(are_plain(mutant.steps) && apply_all(mutant.steps, image) == mutant.image);
    }
  });
}

TEST(Camera, AFamilyThatBreaksEverythingGetsOnlyItsShare) {
  const Names families{"a", "b", "c", "d", "e", "f"};
  Outcomes outcomes(families.size());
  Random random(1);
  double faults = 0;
  while (faults < 200) {
    const std::size_t drawn = draw_evenly(outcomes, families, random);
    const double broke = random.chance(drawn == 0 ? 0.9 : 0.1) ? 1 : 0;
    outcomes[drawn] = {outcomes[drawn][0] + 1, outcomes[drawn][1] + broke};
    faults += broke;
  }
  EXPECT_LT(outcomes[0][1], 0.3 * faults);
}

}  // namespace
}  // namespace jostle::model
