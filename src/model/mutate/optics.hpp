// The operations that the camera's changes are made of. What lies past an edge is the image's reflection, so
// none paints a border. Results are rounded and clipped, and are the same on every processor.
#pragma once

#include "base/random.hpp"
#include "model/mutate/filters.hpp"

namespace jostle::model {

/// Of a grey image, only the first counts.
using Colour = std::array<double, 3>;

Colour mean_colour(const Image& image);

/// Multiplies each channel's distance from the `pivot`.
Image with_gains(const Image& image, const Colour& gains, const Colour& pivot);

/// Adds to each pixel's brightest channel, and keeps its hue and saturation.
Image brightened(const Image& image, double amount);

Image with_gaussian_noise(const Image& image, double deviation, Random& random);

/// As a lens out of focus. A radius of half a pixel changes nothing.
Image disc_blur(const Image& image, double radius);

/// Each point leaves a trail that fades as a Gaussian. The `angle` is in radians.
Image streak_blur(const Image& image, double deviation, double angle);

/// As with this `part` of the pixels along each side.
Image pixelated(const Image& image, double part);

/// Saved with a `quality` from 1 to 100, and read again.
Image through_jpeg(const Image& image, int quality);

/// Adds a fractal cloud, of `density` times the range. It is smoother with a larger `decay`.
Image fogged(const Image& image, double density, double decay, Random& random);

/// A disc with a soft edge.
Image with_blot(const Image& image, double x, double y, double radius, const Colour& colour);

/// Bilinear.
Image warp_mirrored(const Image& image, const Affine& source_of);

}  // namespace jostle::model
