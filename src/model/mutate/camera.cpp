#include "model/mutate/camera.hpp"

#include <cmath>
#include <numbers>

#include "model/mutate/optics.hpp"

namespace jostle::model {
namespace {

/// A parameter at each strength from 0.
using Ladder = std::array<double, camera_strengths + 1>;

constexpr double cifar_pixels = 32;
constexpr double imagenet_pixels = 224;

double rung(const Ladder& ladder, double strength) {
  const int below = std::clamp(static_cast<int>(strength), 0, camera_strengths - 1);
  return std::lerp(ladder.at(below), ladder.at(below + 1), strength - below);
}

double side_of(const Image& image) { return std::sqrt(static_cast<double>(image.height) * image.width); }

/// A small image has less to lose, so its ladder is that of CIFAR-10-C, and a large one's that of ImageNet-C.
double rung(const Ladder& small, const Ladder& large, double strength, const Image& image) {
  const double way = std::log(side_of(image) / cifar_pixels) / std::log(imagenet_pixels / cifar_pixels);
  return std::lerp(rung(small, strength), rung(large, strength), std::clamp(way, 0.0, 1.0));
}

/// The same for a length in pixels, which goes on to grow and shrink with the image.
double length(const Ladder& small, const Ladder& large, double strength, const Image& image) {
  const double side = side_of(image);
  return rung(small, large, strength, image) * side / std::clamp(side, cifar_pixels, imagenet_pixels);
}

double either_way(Random& random) { return random.chance(0.5) ? 1 : -1; }

Image sensor_noise(const Image& image, double strength, Random& random) {
  const double deviation =
      rung({0, 0.04, 0.06, 0.08, 0.09, 0.1}, {0, 0.08, 0.12, 0.18, 0.26, 0.38}, strength, image);
  return with_gaussian_noise(image, 255 * deviation, random);
}

/// These discs spread a point as far as those of the data sets, which are smoothed in another way.
Image defocus(const Image& image, double strength, Random& /*random*/) {
  return disc_blur(image, length({0.5, 0.65, 0.8, 1, 1.15, 1.55}, {0.5, 3, 4.1, 6, 8, 10}, strength, image));
}

Image motion(const Image& image, double strength, Random& random) {
  return streak_blur(image, length({0, 1, 1.5, 2, 2.25, 2.5}, {0, 3, 5, 8, 12, 15}, strength, image),
                     random.uniform(-1, 1) * std::numbers::pi / 4);
}

Image jpeg(const Image& image, double strength, Random& /*random*/) {
  const double quality = rung({100, 80, 65, 58, 50, 40}, {100, 25, 18, 15, 10, 7}, strength, image);
  return through_jpeg(image, static_cast<int>(std::lround(quality)));
}

Image low_resolution(const Image& image, double strength, Random& /*random*/) {
  return pixelated(image,
                   rung({1, 0.95, 0.9, 0.85, 0.75, 0.65}, {1, 0.6, 0.5, 0.4, 0.3, 0.25}, strength, image));
}

Image overexposure(const Image& image, double strength, Random& /*random*/) {
  return brightened(
      image, 255 * rung({0, 0.05, 0.1, 0.15, 0.2, 0.3}, {0, 0.1, 0.2, 0.3, 0.4, 0.5}, strength, image));
}

/// Each strength is one stop less light.
Image underexposure(const Image& image, double strength, Random& /*random*/) {
  constexpr double gamma = 2.2;
  const double gain = std::exp2(-strength / gamma);
  return with_gains(image, {gain, gain, gain}, {});
}

Image low_contrast(const Image& image, double strength, Random& /*random*/) {
  const double gain = rung({1, 0.75, 0.5, 0.4, 0.3, 0.15}, {1, 0.4, 0.3, 0.2, 0.1, 0.05}, strength, image);
  return with_gains(image, {gain, gain, gain}, mean_colour(image));
}

Image white_balance(const Image& image, double strength, Random& random) {
  const double warmth = std::exp(0.08 * strength * either_way(random));
  return image.channels == 1 ? image : with_gains(image, {warmth, 1, 1 / warmth}, {});
}

Image fog(const Image& image, double strength, Random& random) {
  return fogged(image, rung({0, 0.2, 0.5, 0.75, 1, 1.5}, {0, 1.5, 2, 2.5, 2.5, 3}, strength, image),
                rung({3, 3, 3, 2.5, 2, 1.75}, {2, 2, 2, 1.7, 1.5, 1.4}, strength, image), random);
}

/// Something near the lens, such as a finger, reaches in from an edge. It hides up to 4% for each strength.
Image occlusion(const Image& image, double strength, Random& random) {
  const double along = random.uniform(0.15, 0.85);
  const double edge = random.chance(0.5) ? 1 : 0;
  const auto [x, y] = random.chance(0.5) ? std::pair(along, edge) : std::pair(edge, along);
  Colour colour = mean_colour(image);
  for (const double shade = random.uniform(0.3, 0.9); double& value : colour) value *= shade;
  return with_blot(image, x * image.width, y * image.height,
                   side_of(image) * std::sqrt(2 * 0.04 * strength / std::numbers::pi), colour);
}

Image turn(const Image& image, double strength, Random& random) {
  const double angle = 3 * strength * either_way(random) * std::numbers::pi / 180;
  return warp_mirrored(
      image, {.xx = std::cos(angle), .xy = -std::sin(angle), .yx = std::sin(angle), .yy = std::cos(angle)});
}

/// By whole pixels, which blurs nothing.
Image shift(const Image& image, double strength, Random& random) {
  const double angle = random.uniform(0, 2 * std::numbers::pi);
  return warp_mirrored(image, {.dx = std::round(0.03 * strength * image.width * std::cos(angle)),
                               .dy = std::round(0.03 * strength * image.height * std::sin(angle))});
}

Image zoom(const Image& image, double strength, Random& /*random*/) {
  const double part = 1 / (1 + 0.06 * strength);
  return warp_mirrored(image, {.xx = part, .yy = part});
}

}  // namespace

const std::vector<CameraChange>& camera_changes() {
  static const std::vector<CameraChange> changes{
      {"sensor-noise", "noise", 2, sensor_noise},
      {"defocus-blur", "blur", 2.5, defocus},
      {"motion-blur", "blur", 1.5, motion},
      {"jpeg", "JPEG", 3, jpeg},
      {"low-resolution", "low resolution", 3, low_resolution},
      {"overexposure", "exposure", 3, overexposure},
      {"underexposure", "exposure", 2.5, underexposure},
      {"low-contrast", "low contrast", 2, low_contrast},
      {"white-balance", "white balance", 3, white_balance, true},
      {"fog", "fog", 2, fog},
      {"occlusion", "occlusion", 2.5, occlusion},
      {"turn", "framing", 3, turn},
      {"shift", "framing", 3, shift},
      {"zoom", "framing", 3, zoom},
  };
  return changes;
}

}  // namespace jostle::model
