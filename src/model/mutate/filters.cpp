#include "model/mutate/filters.hpp"

#include <cmath>

namespace jostle::model {
namespace {

int nearest(int position, int length) { return std::clamp(position, 0, length - 1); }

/// The image with a border of `width` pixels.
Image bordered(const Image& image, int width, int (*source_of)(int, int)) {
  Image result(image.height + 2 * width, image.width + 2 * width, image.channels);
  for (int y = 0; y < result.height; ++y) {
    for (int x = 0; x < result.width; ++x)
      std::copy_n(image.at(source_of(y - width, image.height), source_of(x - width, image.width)),
                  image.channels, result.at(y, x));
  }
  return result;
}

/// The same kernel down and across.
Image separable_blur(const Image& image, const std::vector<float>& kernel) {
  const Image source = bordered(image, static_cast<int>(kernel.size() / 2), mirrored);
  Image result(image.height, image.width, image.channels);
  std::vector<float> down(static_cast<std::size_t>(source.width) * source.channels);
  std::vector<float> across(static_cast<std::size_t>(image.width) * image.channels);
  for (int y = 0; y < image.height; ++y) {
    std::ranges::fill(down, 0);
    std::ranges::fill(across, 0);
    for (int tap = 0; tap < std::ssize(kernel); ++tap) {
      const std::uint8_t* row = source.at(y + tap, 0);
      for (std::size_t i = 0; i < down.size(); ++i) down[i] += kernel[tap] * static_cast<float>(row[i]);
    }
    for (std::size_t tap = 0; tap < kernel.size(); ++tap) {
      for (std::size_t i = 0; i < across.size(); ++i)
        across[i] += kernel[tap] * down[i + tap * image.channels];
    }
    std::ranges::transform(across, result.at(y, 0), to_pixel);
  }
  return result;
}

}  // namespace

Image warp(const Image& image, const Affine& source_of) {
  // With a black border, every position near the image has its four neighbours.
  Image source(image.height + 2, image.width + 2, image.channels);
  for (int y = 0; y < image.height; ++y)
    std::copy_n(image.at(y, 0), image.width * image.channels, source.at(y + 1, 1));
  Image result(image.height, image.width, image.channels);
  const double middle_x = (image.width - 1) / 2.0;
  const double middle_y = (image.height - 1) / 2.0;
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      const double column =
          source_of.xx * (x - middle_x) + source_of.xy * (y - middle_y) + source_of.dx + middle_x + 1;
      const double row =
          source_of.yx * (x - middle_x) + source_of.yy * (y - middle_y) + source_of.dy + middle_y + 1;
      if (column <= 0 || row <= 0 || column >= image.width + 1 || row >= image.height + 1) continue;
      const auto left = static_cast<int>(column);
      const auto top = static_cast<int>(row);
      const auto across = static_cast<float>(column - left);
      const auto down = static_cast<float>(row - top);
      const auto blend = [&](const std::uint8_t* pair) {
        return static_cast<float>(pair[0]) + across * static_cast<float>(pair[image.channels] - pair[0]);
      };
      for (int channel = 0; channel < image.channels; ++channel) {
        const float upper = blend(source.at(top, left) + channel);
        result.at(y, x)[channel] =
            to_pixel(upper + down * (blend(source.at(top + 1, left) + channel) - upper));
      }
    }
  }
  return result;
}

Image shrink_on_white(const Image& image, double factor) {
  const std::int64_t height = std::max(std::lround(image.height * factor), 1L);
  const std::int64_t width = std::max(std::lround(image.width * factor), 1L);
  const at::Tensor planes = view_of(image).permute({2, 0, 1}).unsqueeze(0).to(at::kFloat, false, true,
                                                                              at::MemoryFormat::Contiguous);
  const Image small = image_of(
      at::upsample_bicubic2d(planes, {height, width}, /*align_corners=*/false)[0].permute({1, 2, 0}));
  Image result(image.height, image.width, image.channels, 255);
  for (int y = 0; y < small.height; ++y)
    std::copy_n(small.at(y, 0), small.width * small.channels,
                result.at(y + (image.height - small.height) / 2, (image.width - small.width) / 2));
  return result;
}

Image relight(const Image& image, float gain, float offset) {
  std::array<std::uint8_t, 256> table{};
  for (std::size_t value = 0; value < table.size(); ++value)
    table[value] = to_pixel(static_cast<float>(value) * gain + offset);
  Image result = image;
  for (std::uint8_t& value : result.values) value = table[value];
  return result;
}

Image box_blur(const Image& image, int size) {
  return separable_blur(image, std::vector(size, 1.0F / static_cast<float>(size)));
}

Image gaussian_blur(const Image& image, int size) {
  std::vector<float> kernel = size == 3 ? std::vector<float>{16, 32, 16}
                                        : (size == 5 ? std::vector<float>{4, 16, 24, 16, 4}
                                                     : std::vector<float>{2, 7, 14, 18, 14, 7, 2});
  for (float& weight : kernel) weight /= 64;
  return separable_blur(image, kernel);
}

Image median_blur(const Image& image, int size) {
  const Image source = bordered(image, size / 2, nearest);
  Image result(image.height, image.width, image.channels);
  // The median's bits from the top: each stays set if most of the window is at least that large. Taking the
  // rows as one list, with their borders, lets that go in long vector steps.
  const std::size_t stride = static_cast<std::size_t>(source.width) * source.channels;
  const std::size_t row_length = static_cast<std::size_t>(image.width) * image.channels;
  const std::size_t length = (image.height - 1) * stride + row_length;
  std::vector<std::uint8_t> buffer(2 * length);
  std::uint8_t* median = buffer.data();
  std::uint8_t* counts = median + length;
  const auto half = static_cast<std::uint8_t>(size * size / 2);
  for (std::uint8_t bit = 128; bit > 0; bit /= 2) {
    std::fill_n(counts, length, 0);
    for (int tap = 0; tap < size * size; ++tap) {
      const std::uint8_t* values = source.at(tap / size, tap % size);
      for (std::size_t i = 0; i < length; ++i)
        counts[i] += values[i] >= static_cast<std::uint8_t>(median[i] | bit) ? 1 : 0;
    }
    for (std::size_t i = 0; i < length; ++i) median[i] |= counts[i] > half ? bit : 0;
  }
  for (int y = 0; y < image.height; ++y) std::copy_n(median + y * stride, row_length, result.at(y, 0));
  return result;
}

Image bilateral_blur(const Image& image, int diameter, double sigma) {
  const int radius = diameter / 2;
  const Image source = bordered(image, radius, mirrored);
  const auto bell = [&](double square) {
    return static_cast<float>(std::exp(-square / (2 * sigma * sigma)));
  };
  std::vector<float> likeness(255 * image.channels + 1);
  for (std::size_t difference = 0; difference < likeness.size(); ++difference)
    likeness[difference] = bell(static_cast<double>(difference * difference));
  std::vector<std::pair<int, float>> disc;
  for (int dy = -radius; dy <= radius; ++dy) {
    for (int dx = -radius; dx <= radius; ++dx) {
      if (dx * dx + dy * dy <= radius * radius)
        disc.emplace_back((dy * source.width + dx) * source.channels, bell(dx * dx + dy * dy));
    }
  }
  Image result(image.height, image.width, image.channels);
  // Grey is treated as three equal channels of which one is kept.
  const int step = image.channels == 3 ? 1 : 0;
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      const std::uint8_t* own = source.at(y + radius, x + radius);
      std::array<float, 3> sums{};
      float total = 0;
      for (const auto& [offset, nearness] : disc) {
        const std::uint8_t* other = own + offset;
        const int difference =
            std::abs(other[0] - own[0]) +
            step * (std::abs(other[step] - own[step]) + std::abs(other[2 * step] - own[2 * step]));
        const float weight = nearness * likeness[difference];
        for (int channel = 0; channel < 3; ++channel)
          sums[channel] += weight * static_cast<float>(other[channel * step]);
        total += weight;
      }
      for (int channel = 0; channel < image.channels; ++channel)
        result.at(y, x)[channel] = to_pixel(sums[channel] / total);
    }
  }
  return result;
}

}  // namespace jostle::model
