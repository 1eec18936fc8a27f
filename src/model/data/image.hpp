#pragma once

#include <ATen/ATen.h>

#include <span>
#include <vector>

namespace jostle::model {

/// Rows of pixels, each of one grey value or of red, green and blue.
struct Image {
  int height = 0;
  int width = 0;
  int channels = 0;
  std::vector<std::uint8_t> values;
  /// Whether it is from a file that Jostle wrote, whose pixels have been resized and cropped already.
  bool is_fitted = false;

  Image() = default;
  Image(int rows, int columns, int depth, std::uint8_t fill = 0)
      : height(rows), width(columns), channels(depth), values(std::int64_t{rows} * columns * depth, fill) {}
  bool operator==(const Image& other) const {
    return height == other.height && width == other.width && values == other.values;
  }

  std::uint8_t* at(int y, int x) { return values.data() + (std::int64_t{y} * width + x) * channels; }
  const std::uint8_t* at(int y, int x) const {
    return values.data() + (std::int64_t{y} * width + x) * channels;
  }
};

/// The nearest pixel value.
[[gnu::always_inline]] inline std::uint8_t to_pixel(float value) {
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is not negative here, and this form vectorises
  return static_cast<std::uint8_t>(std::clamp(value, 0.0F, 255.0F) + 0.5F);
}

/// A uint8 tensor [height, width, channels] that shares the image's values.
at::Tensor view_of(const Image& image);
/// From a tensor of that shape and any type, rounded and clipped.
Image image_of(const at::Tensor& values);
/// A uint8 tensor [images, height, width, channels] of images that have one size.
at::Tensor stack(std::span<const Image* const> images);

/// Grey as ITU-R 601 weighs it, or repeated into three channels.
Image with_channels(Image image, int channels);

/// How far apart two images of one size are, in pixel values.
struct Distance {
  double l2 = 0;
  int linf = 0;
  std::int64_t changed = 0;
  /// `l2` over the first image's own norm.
  double relative = 0;
};
Distance distance(const Image& from, const Image& to);

/// Stable across builds and machines.
std::uint64_t hash_of(const Image& image);

}  // namespace jostle::model
