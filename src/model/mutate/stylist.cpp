#include "model/mutate/stylist.hpp"

#include "base/errors.hpp"
#include "graph/errors.hpp"
#include "model/data/image_file.hpp"

namespace jostle::model {
namespace {

std::pair<at::Tensor, at::Tensor> style_of(const at::Tensor& features) {
  const auto [variance, mean] =
      at::var_mean(features, at::IntArrayRef{2, 3}, /*unbiased=*/true, /*keepdim=*/true);
  return {(variance.nan_to_num() + 1e-5).sqrt(), mean};
}

at::Tensor planes_of(const Image& image) {
  return view_of(with_channels(image, 3)).permute({2, 0, 1}).unsqueeze(0) / 255.0;
}

}  // namespace

Stylist::Network::Network(const fs::path& file, Machine& machine) try
    : path(file), session(machine.installation(), machine.runtime, read_file(file)) {
} catch (const Invalid& error) {
  throw InputError("{}: ONNX Runtime cannot load it: {}", file.string(), error.what());
}

at::Tensor Stylist::Network::run(const at::Tensor& input) try {
  at::Tensor output = session.run(std::array{std::vector{input.contiguous()}}).front().front();
  if (output.dim() != 4) throw InputError("{}: its output is no feature map", path.string());
  return output;
} catch (const Invalid& error) {
  throw InputError("{}: it does not run on the model's images: {}", path.string(), error.what());
}

Stylist::Stylist(const fs::path& encoder, const fs::path& decoder, const fs::path& folder, Machine& machine)
    : encoder_(encoder, machine), decoder_(decoder, machine) {
  std::error_code error;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder, error)) {
    if (names_readable_image(entry.path()) && !entry.path().filename().string().starts_with('.'))
      paintings_.push_back(entry.path());
  }
  if (paintings_.empty()) throw InputError("--style {}: it holds no image of a painting", folder.string());
  std::ranges::sort(paintings_);
}

Image Stylist::paint(const Image& image, std::size_t painting, double strength) const {
  const std::scoped_lock lock(mutex_);
  painting %= paintings_.size();
  const Shape size{image.height, image.width};
  auto& [deviation, mean] = styles_[painting];
  try {
    if (!mean.defined())
      std::tie(deviation, mean) =
          style_of(encoder_.run(at::adaptive_avg_pool2d(planes_of(read_image(paintings_[painting])), size)));
  } catch (const CorruptImage& error) {
    throw InputError("{}: {}", paintings_[painting].string(), error.what());
  }
  const at::Tensor content = encoder_.run(planes_of(image));
  const auto [own_deviation, own_mean] = style_of(content);
  const at::Tensor painted =
      decoder_.run(content.lerp((content - own_mean) / own_deviation * deviation + mean, strength));
  if (painted.size(1) != 3) throw InputError("{}: its output is no RGB image", decoder_.path.string());
  // Pooling rounds a side up to a multiple of eight.
  return with_channels(
      image_of(255 * at::adaptive_avg_pool2d(painted, size)[0].permute({1, 2, 0}).nan_to_num()),
      image.channels);
}

}  // namespace jostle::model
