#include "model/data/image.hpp"

#include "base/random.hpp"

namespace jostle::model {

at::Tensor view_of(const Image& image) {
  return at::from_blob(const_cast<std::uint8_t*>(image.values.data()),
                       {image.height, image.width, image.channels}, at::kByte);
}

Image image_of(const at::Tensor& values) {
  Image image(static_cast<int>(values.size(0)), static_cast<int>(values.size(1)),
              static_cast<int>(values.size(2)));
  view_of(image).copy_(values.scalar_type() == at::kByte ? values
                                                         : values.to(at::kFloat).round().clamp(0, 255));
  return image;
}

at::Tensor stack(std::span<const Image* const> images) {
  const Image& first = *images.front();
  at::Tensor batch = at::empty({std::ssize(images), first.height, first.width, first.channels}, at::kByte);
  std::uint8_t* next = batch.data_ptr<std::uint8_t>();
  for (const Image* image : images) next = std::ranges::copy(image->values, next).out;
  return batch;
}

Image with_channels(Image image, int channels) {
  if (image.channels == channels) return image;
  Image converted(image.height, image.width, channels);
  converted.is_fitted = image.is_fitted;
  for (std::size_t i = 0; i < converted.values.size(); ++i) {
    if (channels == 3) {
      converted.values[i] = image.values[i / 3];
    } else {
      const std::uint8_t* rgb = &image.values[3 * i];
      converted.values[i] = (299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] + 500) / 1000;
    }
  }
  return converted;
}

Distance distance(const Image& from, const Image& to) {
  std::int64_t squares = 0;
  std::int64_t own_squares = 0;
  std::int64_t changed = 0;
  int largest = 0;
  for (std::size_t i = 0; i < from.values.size(); ++i) {
    const int difference = std::abs(from.values[i] - to.values[i]);
    squares += difference * difference;
    own_squares += from.values[i] * from.values[i];
    changed += difference != 0 ? 1 : 0;
    largest = std::max(largest, difference);
  }
  const double l2 = std::sqrt(static_cast<double>(squares));
  return {l2, largest, changed, l2 / std::max(std::sqrt(static_cast<double>(own_squares)), 1.0)};
}

std::uint64_t hash_of(const Image& image) {
  return stable_hash({reinterpret_cast<const char*>(image.values.data()), image.values.size()});
}

}  // namespace jostle::model
