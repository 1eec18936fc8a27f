#include "graph/array_file.hpp"
#include "model/setup/services.hpp"
#include "model/setup/side_files.hpp"

namespace jostle::model {
namespace {

/// In pixel values. ATen and Pillow each round after both passes of a resampling, with weights of their own.
constexpr double tolerance = 2.5;

}  // namespace

void check_pixels(const fs::path& model, const fs::path& probes) {
  const auto image = [&](std::size_t i) {
    return image_of(open_array(probes, fmt::format("image{}", i)).all());
  };
  const auto input = [&](std::size_t i) { return open_array(probes, fmt::format("input{}", i)).all(); };
  Preprocessing preprocessing(stated_preprocessing(Json::object(), model).first, ModelFile(model).anatomy,
                              model, [&] { return image(0); });
  // With --size, the model has another size than its processor gives.
  preprocessing.height = static_cast<int>(input(0).size(1));
  preprocessing.width = static_cast<int>(input(0).size(2));
  const at::Tensor levels =
      at::tensor(preprocessing.scaling.deviation).view({-1, 1, 1}) * preprocessing.scaling.divide_by;
  for (std::size_t i = 0; i < list_arrays(probes).size() / 2; ++i) {
    const Image probe = image(i);
    const at::Tensor theirs = input(i);
    if (theirs.sizes() != input(0).sizes())
      throw InputError(
          "its image processor gives inputs of several sizes, and Jostle feeds all at one; describe the "
          "model's input in a preprocessing.json, and name that with --preprocess");
    const Image fitted = preprocessing.fit(probe);
    const at::Tensor ours = preprocessing.apply(view_of(fitted).unsqueeze(0))[0];
    const double apart = ((ours - theirs) * levels).abs().max().item<double>();
    if (std::isnan(apart) || apart > tolerance) {
      throw InputError(
          "Jostle cannot imitate its image processor: on an image of {}×{}, they differ by up to {:.0f} "
          "levels of 255; describe the model's input in a preprocessing.json, and name that with "
          "--preprocess",
          probe.width, probe.height, apart);
    }
  }
}

}  // namespace jostle::model
