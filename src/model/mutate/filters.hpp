// Operations on images, with OpenCV's conventions. Results are rounded and clipped.
#pragma once

#include "model/data/image.hpp"

namespace jostle::model {

/// Maps an offset from the centre of the result to one from the centre of the source: x' = xx x + xy y + dx.
struct Affine {
  double xx = 1, xy = 0, dx = 0;
  double yx = 0, yy = 1, dy = 0;
};

/// The position inside an axis of `length` that mirrors `position` about the outermost element.
inline int mirrored(int position, int length) {
  if (position >= 0 && position < length) return position;
  if (length == 1) return 0;
  const int phase = std::abs(position) % (2 * (length - 1));
  return phase < length ? phase : 2 * (length - 1) - phase;
}

/// Bilinear, with black around the source.
Image warp(const Image& image, const Affine& source_of);
/// Bicubic, centred on white. `factor` is at most 1.
Image shrink_on_white(const Image& image, double factor);

/// value × gain + offset.
Image relight(const Image& image, float gain, float offset);

Image box_blur(const Image& image, int size);
/// `size` is 3, 5 or 7.
Image gaussian_blur(const Image& image, int size);
Image median_blur(const Image& image, int size);
Image bilateral_blur(const Image& image, int diameter, double sigma);

}  // namespace jostle::model
