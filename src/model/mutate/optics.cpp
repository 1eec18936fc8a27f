#include "model/mutate/optics.hpp"

#include <turbojpeg.h>

#include <cmath>

#include "base/errors.hpp"

// For a loop over many values. No sum is reordered, so both versions give the same.
#define JOSTLE_WIDE_LOOP [[gnu::target_clones("avx2", "default")]]

namespace jostle::model {
namespace {

using Bytes = const std::uint8_t* __restrict;
using Floats = const float* __restrict;

JOSTLE_WIDE_LOOP void widen(Bytes from, float* __restrict to, int count) {
  for (int i = 0; i < count; ++i) to[i] = from[i];
}

JOSTLE_WIDE_LOOP void narrow(Floats from, std::uint8_t* __restrict to, int count) {
  for (int i = 0; i < count; ++i) to[i] = to_pixel(from[i]);
}

/// to = gain × from + weight × more.
JOSTLE_WIDE_LOOP void blend_row(Bytes from, float gain, Floats more, float weight,
                                std::uint8_t* __restrict to, int count) {
  for (int i = 0; i < count; ++i) to[i] = to_pixel(gain * static_cast<float>(from[i]) + weight * more[i]);
}

/// to = gains × from + offsets.
JOSTLE_WIDE_LOOP void scale_row(Bytes from, Floats gains, Floats offsets, std::uint8_t* __restrict to,
                                int count) {
  for (int i = 0; i < count; ++i) to[i] = to_pixel(gains[i] * static_cast<float>(from[i]) + offsets[i]);
}

JOSTLE_WIDE_LOOP void add_row(Bytes from, float* __restrict sums, int count) {
  for (int i = 0; i < count; ++i) sums[i] += static_cast<float>(from[i]);
}

/// One term of a convolution.
struct Term {
  int dx;
  int dy;
  float weight;
};

/// Adds four terms at once, which saves most loads and stores of the sums.
JOSTLE_WIDE_LOOP void add_four(std::array<const float*, 4> rows, std::array<float, 4> weights,
                               float* __restrict sums, int count) {
  for (int i = 0; i < count; ++i) {
    sums[i] += (weights[0] * rows[0][i] + weights[1] * rows[1][i]) +
               (weights[2] * rows[2][i] + weights[3] * rows[3][i]);
  }
}

/// With `of_sums`, the terms read the sums along each row up to and with their place.
[[gnu::flatten]] Image convolved(const Image& image, std::vector<Term> terms, bool of_sums) {
  const int depth = image.channels;
  const int length = image.width * depth;
  int reach = 0;
  for (const Term& term : terms) reach = std::max(reach, std::abs(term.dx));
  terms.resize((terms.size() + 3) / 4 * 4);
  const std::ptrdiff_t stride = length + 2 * reach * depth;
  const auto source = std::make_unique_for_overwrite<float[]>(stride * image.height);
  for (int y = 0; y < image.height; ++y) {
    float* row = source.get() + y * stride;
    widen(image.at(y, 0), row + reach * depth, length);
    for (int step = 1; step <= reach; ++step) {
      for (const int x : {-step, image.width - 1 + step})
        std::copy_n(image.at(y, mirrored(x, image.width)), depth, row + (reach + x) * depth);
    }
    for (int channel = 0; of_sums && channel < depth; ++channel) {
      int sum = 0;
      for (std::ptrdiff_t i = channel; i < stride; i += depth)
        row[i] = static_cast<float>(sum += static_cast<int>(row[i]));
    }
  }
  Image result(image.height, image.width, depth);
  std::vector<float> sums(length);
  for (int y = 0; y < image.height; ++y) {
    std::ranges::fill(sums, 0);
    for (std::size_t first = 0; first < terms.size(); first += 4) {
      std::array<const float*, 4> rows{};
      std::array<float, 4> weights{};
      for (std::size_t i = 0; i < 4; ++i) {
        const Term& term = terms[first + i];
        rows[i] = source.get() + mirrored(y + term.dy, image.height) * stride + (reach + term.dx) * depth;
        weights[i] = term.weight;
      }
      add_four(rows, weights, sums.data(), length);
    }
    narrow(sums.data(), result.at(y, 0), length);
  }
  return result;
}

/// Where each of the runs begins into which an axis is split, and then where the last ends.
std::vector<int> runs_along(int length, double part) {
  const int count = std::max(static_cast<int>(length * part), 1);
  std::vector<int> starts;
  for (int run = 0; run <= count; ++run) starts.push_back((2 * run * length + count - 1) / (2 * count));
  return starts;
}

/// Heights on a torus whose `side` is a power of two, by the diamond-square algorithm.
[[gnu::flatten]] std::vector<float> cloud(int side, double decay, Random& random) {
  std::vector<float> heights(static_cast<std::size_t>(side) * side);
  const auto row = [&](int y) { return heights.data() + static_cast<std::ptrdiff_t>(y & (side - 1)) * side; };
  float roughness = 0x1p-31F;
  const auto bump = [&] { return roughness * static_cast<float>(static_cast<std::int32_t>(random.bits())); };
  for (int half = side / 2; half > 0; half /= 2) {
    for (int y = half; y < side; y += 2 * half) {
      for (int x = half; x < side; x += 2 * half) {
        const int right = (x + half) & (side - 1);
        row(y)[x] = (row(y - half)[x - half] + row(y - half)[right] + row(y + half)[x - half] +
                     row(y + half)[right]) /
                        4 +
                    bump();
      }
    }
    for (int y = 0; y < side; y += half) {
      float* own = row(y);
      for (int x = (y + half) % (2 * half); x < side; x += 2 * half) {
        own[x] = (row(y - half)[x] + row(y + half)[x] + own[(x - half) & (side - 1)] +
                  own[(x + half) & (side - 1)]) /
                     4 +
                 bump();
      }
    }
    roughness /= static_cast<float>(decay * decay);
  }
  return heights;
}

}  // namespace

Colour mean_colour(const Image& image) {
  std::vector<float> sums(static_cast<std::size_t>(image.width) * image.channels);
  for (int y = 0; y < image.height; ++y) add_row(image.at(y, 0), sums.data(), static_cast<int>(sums.size()));
  Colour mean{};
  for (int channel = 0; channel < image.channels; ++channel) {
    for (std::size_t i = channel; i < sums.size(); i += image.channels) mean[channel] += sums[i];
    mean[channel] /= static_cast<double>(image.height) * image.width;
  }
  return mean;
}

Image with_gains(const Image& image, const Colour& gains, const Colour& pivot) {
  const int length = image.width * image.channels;
  std::vector<float> factors(length);
  std::vector<float> offsets(length);
  for (int channel = 0; channel < image.channels; ++channel) {
    for (int i = channel; i < length; i += image.channels) {
      factors[i] = static_cast<float>(gains[channel]);
      offsets[i] = static_cast<float>(pivot[channel] * (1 - gains[channel]));
    }
  }
  Image result(image.height, image.width, image.channels);
  for (int y = 0; y < image.height; ++y)
    scale_row(image.at(y, 0), factors.data(), offsets.data(), result.at(y, 0), length);
  return result;
}

[[gnu::flatten]] Image brightened(const Image& image, double amount) {
  if (image.channels == 1) return relight(image, 1, static_cast<float>(amount));
  // In 65,536ths, by the brightest channel. Black has no hue, and becomes grey.
  std::array<std::uint32_t, 256> gains{};
  for (int top = 1; top < 256; ++top)
    gains[top] = static_cast<std::uint32_t>(std::min(top + amount, 255.0) / top * 0x1p16);
  const std::uint32_t grey = to_pixel(static_cast<float>(amount)) << 16;
  Image result = image;
  for (std::uint8_t *rgb = result.values.data(), *end = rgb + result.values.size(); rgb < end; rgb += 3) {
    const std::uint32_t gain = gains[std::max(std::max(rgb[0], rgb[1]), rgb[2])];
    const std::uint32_t offset = (gain == 0 ? grey : 0) + 0x8000;
    for (int channel = 0; channel < 3; ++channel) rgb[channel] = (rgb[channel] * gain + offset) >> 16;
  }
  return result;
}

Image with_gaussian_noise(const Image& image, double deviation, Random& random) {
  // Each stretch of the image gets a random stretch of these, which is far cheaper than a draw for each
  // value.
  constexpr int stretch = 384;
  static const std::vector<float> normals = [] {
    std::vector<float> all(1 << 16);
    for (Random fixed(0); float& value : all) value = static_cast<float>(fixed.normal());
    return all;
  }();
  Image result(image.height, image.width, image.channels);
  for (std::int64_t first = 0; first < std::ssize(image.values); first += stretch) {
    blend_row(&image.values[first], 1, &normals[random.between(0, std::ssize(normals) - stretch)],
              static_cast<float>(deviation), &result.values[first],
              static_cast<int>(std::min<std::int64_t>(stretch, std::ssize(image.values) - first)));
  }
  return result;
}

Image disc_blur(const Image& image, double radius) {
  if (radius <= 0.5) return image;
  // Each row of pixels that the disc meets is cut into slices, and each slice is a difference of two sums.
  // Along the steep sides one slice is enough.
  std::map<std::pair<int, int>, double> weights;
  const int slices = radius < 2.5 ? 8 : 1;
  double area = 0;
  for (int dy = -static_cast<int>(std::lround(radius)); dy < radius + 0.5; ++dy) {
    for (int slice = 0; slice < slices; ++slice) {
      const double y = dy + (slice + 0.5) / slices - 0.5;
      const double half = std::sqrt(std::max(radius * radius - y * y, 0.0));
      area += 2 * half;
      for (const int sign : {-1, 1}) {
        const double end = sign * half - 0.5;
        const double whole = std::floor(end);
        weights[{dy, static_cast<int>(whole)}] += sign * (1 - (end - whole));
        weights[{dy, static_cast<int>(whole) + 1}] += sign * (end - whole);
      }
    }
  }
  std::vector<Term> terms;
  for (const auto& [place, weight] : weights) {
    if (weight != 0) terms.push_back({place.second, place.first, static_cast<float>(weight / area)});
  }
  return convolved(image, std::move(terms), /*of_sums=*/true);
}

Image streak_blur(const Image& image, double deviation, double angle) {
  std::vector<Term> terms{{0, 0, 1}};
  float total = 1;
  for (int step = 1; step < 2.7 * deviation; ++step) {
    terms.push_back({static_cast<int>(std::lround(step * std::cos(angle))),
                     static_cast<int>(std::lround(step * std::sin(angle))),
                     static_cast<float>(std::exp(-step * step / (2 * deviation * deviation)))});
    total += terms.back().weight;
  }
  for (Term& term : terms) term.weight /= total;
  return convolved(image, std::move(terms), /*of_sums=*/false);
}

[[gnu::flatten]] Image pixelated(const Image& image, double part) {
  const int depth = image.channels;
  const int length = image.width * depth;
  const std::vector<int> down = runs_along(image.height, part);
  const std::vector<int> across = runs_along(image.width, part);
  Image result(image.height, image.width, depth);
  std::vector<float> sums(length);
  for (std::size_t band = 0; band + 1 < down.size(); ++band) {
    std::ranges::fill(sums, 0);
    for (int y = down[band]; y < down[band + 1]; ++y) add_row(image.at(y, 0), sums.data(), length);
    for (std::size_t run = 0; run + 1 < across.size(); ++run) {
      const int end = across[run + 1] * depth;
      const float share =
          1 / static_cast<float>((down[band + 1] - down[band]) * (across[run + 1] - across[run]));
      for (int first = across[run] * depth; first < (across[run] + 1) * depth; ++first) {
        float sum = 0;
        for (int i = first; i < end; i += depth) sum += sums[i];
        for (int i = first; i < end; i += depth) sums[i] = sum * share;
      }
    }
    for (int y = down[band]; y < down[band + 1]; ++y) narrow(sums.data(), result.at(y, 0), length);
  }
  return result;
}

Image through_jpeg(const Image& image, int quality) {
  using Codec = std::unique_ptr<void, decltype(&tj3Destroy)>;
  thread_local const Codec encoder(tj3Init(TJINIT_COMPRESS), tj3Destroy);
  thread_local const Codec decoder(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  const auto require = [](const Codec& codec, int status) {
    if (status != 0) throw SystemError("cannot change an image to JPEG: {}", tj3GetErrorStr(codec.get()));
  };
  const bool is_grey = image.channels == 1;
  const int format = is_grey ? TJPF_GRAY : TJPF_RGB;
  require(encoder, tj3Set(encoder.get(), TJPARAM_QUALITY, quality));
  require(encoder, tj3Set(encoder.get(), TJPARAM_SUBSAMP, is_grey ? TJSAMP_GRAY : TJSAMP_420));
  unsigned char* bytes = nullptr;
  std::size_t size = 0;
  const int status =
      tj3Compress8(encoder.get(), image.values.data(), image.width, 0, image.height, format, &bytes, &size);
  const std::unique_ptr<void, decltype(&tj3Free)> owner(bytes, tj3Free);
  require(encoder, status);
  Image result(image.height, image.width, image.channels);
  require(decoder, tj3Decompress8(decoder.get(), bytes, size, result.values.data(), 0, format));
  return result;
}

[[gnu::flatten]] Image fogged(const Image& image, double density, double decay, Random& random) {
  const auto side = static_cast<int>(std::bit_ceil<unsigned>(std::max({image.height, image.width, 2})));
  std::vector<float> heights = cloud(side, decay, random);
  const auto [lowest, highest] = at::from_blob(heights.data(), {std::ssize(heights)}, at::kFloat).aminmax();
  const auto floor = lowest.item<float>();
  // The brightest that the image can become is the brightest that it was.
  const double top = view_of(image).max().item<double>();
  const double gain = top / std::max(top + 255 * density, 1e-9);
  const double weight = gain * 255 * density / (highest.item<double>() - floor);
  Image result(image.height, image.width, image.channels);
  std::vector<float> row(static_cast<std::size_t>(image.width) * image.channels + 2);
  for (std::ptrdiff_t y = 0; y < image.height; ++y) {
    for (std::ptrdiff_t x = 0; x < image.width; ++x)
      std::fill_n(&row[x * image.channels], 3, heights[y * side + x] - floor);
    blend_row(image.at(static_cast<int>(y), 0), static_cast<float>(gain), row.data(),
              static_cast<float>(weight), result.at(static_cast<int>(y), 0), image.width * image.channels);
  }
  return result;
}

[[gnu::flatten]] Image with_blot(const Image& image, double x, double y, double radius,
                                 const Colour& colour) {
  const double edge = std::max(radius / 4, 1.0);
  const auto span_of = [&](double middle, int length) {
    return std::pair(std::max(static_cast<int>(middle - radius - edge), 0),
                     std::min(static_cast<int>(middle + radius + edge) + 1, length));
  };
  Image result = image;
  for (auto [row, bottom] = span_of(y, image.height); row < bottom; ++row) {
    for (auto [column, right] = span_of(x, image.width); column < right; ++column) {
      const double apart = std::sqrt(std::pow(column + 0.5 - x, 2) + std::pow(row + 0.5 - y, 2));
      const double cover = std::clamp(0.5 + (radius - apart) / edge, 0.0, 1.0);
      std::uint8_t* pixel = result.at(row, column);
      for (int channel = 0; channel < image.channels; ++channel)
        pixel[channel] =
            to_pixel(static_cast<float>(pixel[channel] + cover * (colour[channel] - pixel[channel])));
    }
  }
  return result;
}

[[gnu::flatten]] Image warp_mirrored(const Image& image, const Affine& source_of) {
  const double middle_x = (image.width - 1) / 2.0;
  const double middle_y = (image.height - 1) / 2.0;
  // Places are in 65,536ths of a pixel, and weights in 256ths.
  const auto fixed = [](double place) { return std::llround(place * 0x1p16); };
  const std::int64_t step_x = fixed(source_of.xx);
  const std::int64_t step_y = fixed(source_of.yx);
  Image result(image.height, image.width, image.channels);
  const int depth = image.channels;
  for (int y = 0; y < image.height; ++y) {
    std::int64_t column = fixed((1 - source_of.xx) * middle_x + source_of.xy * (y - middle_y) + source_of.dx);
    std::int64_t row =
        fixed(middle_y - source_of.yx * middle_x + source_of.yy * (y - middle_y) + source_of.dy);
    std::uint8_t* out = result.at(y, 0);
    for (int x = 0; x < image.width; ++x, column += step_x, row += step_y) {
      const auto left = static_cast<int>(column >> 16);
      const auto top = static_cast<int>(row >> 16);
      const auto across = static_cast<int>((column >> 8) & 255);
      const auto down = static_cast<int>((row >> 8) & 255);
      const std::uint8_t* upper = image.at(mirrored(top, image.height), 0);
      const std::uint8_t* lower = image.at(mirrored(top + 1, image.height), 0);
      const int first = mirrored(left, image.width) * depth;
      const int second = mirrored(left + 1, image.width) * depth;
      for (int channel = 0; channel < depth; ++channel) {
        const auto blend = [&](const std::uint8_t* line) {
          return line[first + channel] * (256 - across) + line[second + channel] * across;
        };
        *out++ = (blend(upper) * (256 - down) + blend(lower) * down + 0x8000) >> 16;
      }
    }
  }
  return result;
}

}  // namespace jostle::model
