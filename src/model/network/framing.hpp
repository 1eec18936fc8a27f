// How an image of any size is resized and cropped. Libraries differ in every rounding, and a crop that is one
// pixel off changes predictions, so each of their ways is here.
#pragma once

#include <array>

#include "model/data/image.hpp"

namespace jostle::model {

/// The frame is the model's size over `crop`.
enum class Resize : std::uint8_t {
  /// Nothing states it: as `cover`, but an image that has the model's size is taken for prepared.
  unless_sized,
  /// It keeps its shape and covers the frame. The longer side is rounded down.
  cover,
  /// The same with that side rounded to the nearest.
  cover_rounded,
  /// It keeps its shape and lies within the frame.
  contain,
  stretch,
  /// The middle is cut out first, and then stretched to the model's size.
  after_crop,
  none
};
inline const std::vector<std::string> resize_names{"",        "cover",      "cover-rounded", "contain",
                                                   "stretch", "after-crop", "none"};

/// How half of an odd margin is rounded. With `none` nothing may be cut off.
enum class Centre : std::uint8_t { down, even, none };
inline const std::vector<std::string> centre_names{"down", "even", "none"};

enum class Filter : std::uint8_t { bilinear, bicubic, nearest, lanczos };
inline const std::vector<std::string> filter_names{"bilinear", "bicubic", "nearest", "lanczos"};

struct Framing {
  /// `fill` is the colour of any padding. Throws InputError if `Centre::none` leaves another size.
  Image apply(Image image, int height, int width, const at::Tensor& fill) const;

  bool operator==(const Framing&) const = default;

  /// The part of the frame's height and of its width that is kept. Above 1 the image is padded, and 0
  /// stretches all of it to the model's size.
  std::array<double, 2> crop{};
  Resize resize = Resize::unless_sized;
  Centre centre = Centre::down;
  Filter filter = Filter::bilinear;
};

/// Of [images, height, width, channels], with antialiasing as in Pillow.
at::Tensor resized(const at::Tensor& pixels, std::int64_t height, std::int64_t width, Filter filter);

}  // namespace jostle::model
