#include "model/network/framing.hpp"

#include <torch/headeronly/version.h>

#include "base/errors.hpp"

namespace jostle::model {
namespace {

/// Height and width.
using Size = std::array<std::int64_t, 2>;

Size size_of(const at::Tensor& pixels) { return {pixels.size(0), pixels.size(1)}; }

at::Tensor resized_to(const at::Tensor& pixels, Size size, Filter filter) {
  if (size_of(pixels) == size) return pixels;
  return resized(pixels.unsqueeze(0).contiguous(), size[0], size[1], filter)[0];
}

/// The middle, with padding where the image is too small.
at::Tensor middle_of(at::Tensor pixels, Size size, Centre centre, const at::Tensor& fill) {
  const at::Tensor canvas = fill.expand({size[0], size[1], pixels.size(2)}).clone();
  at::Tensor inside = canvas;
  for (const int axis : {0, 1}) {
    const std::int64_t margin = pixels.size(axis) - size.at(axis);
    const std::int64_t start = margin / 2 + (centre == Centre::even && margin % 4 == 3 ? 1 : 0);
    if (margin >= 0) {
      pixels = pixels.narrow(axis, start, size.at(axis));
    } else {
      inside = inside.narrow(axis, -margin / 2, pixels.size(axis));
    }
  }
  inside.copy_(pixels);
  return canvas;
}

/// Of a panorama, only the middle is worth enlarging.
at::Tensor without_far_ends(at::Tensor pixels, std::int64_t most_aspect) {
  for (const int axis : {0, 1}) {
    const std::int64_t most = most_aspect * pixels.size(1 - axis);
    if (pixels.size(axis) > most) pixels = pixels.narrow(axis, (pixels.size(axis) - most) / 2, most);
  }
  return pixels;
}

/// The size at which an image keeps its shape, and covers the frame or lies within it.
Size in_proportion(Size image, Size frame, Resize resize) {
  const bool height_decides = (frame[0] * image[1] >= frame[1] * image[0]) != (resize == Resize::contain);
  const int axis = height_decides ? 0 : 1;
  const double ratio = static_cast<double>(image.at(axis)) / static_cast<double>(frame.at(axis));
  for (std::int64_t own = image.at(axis); std::int64_t& side : image) {
    side = resize == Resize::contain || resize == Resize::cover_rounded
               ? std::max(std::lrint(static_cast<double>(side) / ratio), 1L)
               : side * frame.at(axis) / own;
  }
  return image;
}

/// A build for a GPU may have an older libtorch than the bundled one.
at::Tensor with_lanczos([[maybe_unused]] const at::Tensor& planes, [[maybe_unused]] Size size) {
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 13
  return at::_upsample_lanczos2d_aa(planes, size, false);
#else
  throw InputError("the filter lanczos needs a build with PyTorch 2.13 or later");
#endif
}

}  // namespace

at::Tensor resized(const at::Tensor& pixels, std::int64_t height, std::int64_t width, Filter filter) {
  const at::Tensor planes = pixels.permute({0, 3, 1, 2});
  const auto resample = [&] {
    if (filter == Filter::nearest) return at::_upsample_nearest_exact2d(planes, {height, width});
    if (filter == Filter::lanczos) return with_lanczos(planes, {height, width});
    return filter == Filter::bicubic ? at::_upsample_bicubic2d_aa(planes, {height, width}, false)
                                     : at::_upsample_bilinear2d_aa(planes, {height, width}, false);
  };
  return resample().permute({0, 2, 3, 1});
}

Image Framing::apply(Image image, int height, int width, const at::Tensor& fill) const {
  const bool is_stated = resize != Resize::unless_sized;
  if (image.height == height && image.width == width && (!is_stated || image.is_fitted)) return image;
  const Size size{height, width};
  at::Tensor pixels = view_of(image);
  if (crop[0] == 0) return image_of(resized_to(pixels, size, filter));
  if (resize == Resize::after_crop) {
    const double side = std::min(image.height, image.width);
    const auto kept = [&](int axis) {
      return std::max<std::int64_t>(std::lrint(std::floor(crop.at(axis) * side)), 1);
    };
    return image_of(resized_to(middle_of(pixels, {kept(0), kept(1)}, centre, fill), size, filter));
  }
  // A stated crop is often the quotient of two sizes, which must give the frame back.
  const double slack = is_stated ? 1e-6 : 0;
  const Size frame{std::max(std::lrint(std::floor(height / crop[0] + slack)), 1L),
                   std::max(std::lrint(std::floor(width / crop[1] + slack)), 1L)};
  if (resize == Resize::stretch) {
    pixels = resized_to(pixels, frame, filter);
  } else if (resize != Resize::none) {
    if (resize != Resize::contain)
      pixels = without_far_ends(pixels, (is_stated ? 64 : 4) * std::max(height / width, width / height));
    pixels = resized_to(pixels, in_proportion(size_of(pixels), frame, resize), filter);
  }
  if (centre == Centre::none && size_of(pixels) != size) {
    throw InputError(
        "preprocessing: it crops nothing, so an image of {}×{} becomes {}×{}, and Jostle feeds all at {}×{}; "
        "--crop 1 crops them, and --crop 0 stretches them",
        image.width, image.height, pixels.size(1), pixels.size(0), width, height);
  }
  return image_of(middle_of(pixels, size, centre, fill));
}

}  // namespace jostle::model
