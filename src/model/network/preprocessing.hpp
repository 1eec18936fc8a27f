// From an image of any size to a model's input. docs/formats.md gives the JSON form.
#pragma once

#include "base/text.hpp"
#include "model/network/anatomy.hpp"
#include "model/network/framing.hpp"

namespace jostle::model {

/// (pixel / divide_by - mean) / deviation, after the channels are put in order.
struct Scaling {
  double divide_by = 255;
  /// One for all channels, or one for each.
  std::vector<double> mean{0};
  std::vector<double> deviation{1};
  bool bgr = false;
  /// Of a preset.
  std::string name;
};

/// Reads preprocessing.json, timm's config.json, or Hugging Face's preprocessor_config.json for a model of
/// that type, into the JSON form. Throws InputError.
Json read_preprocessing(const fs::path& file, const std::string& model_type = "");
/// That of a preset. Throws InputError.
Json preset_named(const std::string& name);
/// That of a model which takes rows of `size` numbers as they are.
Json vector_preprocessing(std::int64_t size);
/// Whether the JSON form says how values are scaled.
bool states_scaling(const Json& given);

struct Preprocessing {
  /// For a model that reads no images.
  Preprocessing() = default;
  /// Fills in what `given` leaves out from the model's input, and where that is open too from an `example` of
  /// the data. Throws InputError.
  Preprocessing(const Json& given, const Anatomy& anatomy, const fs::path& model,
                const std::function<Image()>& example);

  /// Resizes and crops. Throws InputError.
  Image fit(Image image) const;
  /// Float32 inputs for a batch of pixels [images, height, width, channels] of any type, size and device.
  at::Tensor apply(const at::Tensor& pixels) const;
  Shape input_shape(std::int64_t images) const;
  /// Whether the input is one row of numbers, such as an embedding.
  bool is_vector() const { return rank == 2 && height == 1; }

  Json to_json() const;
  /// Such as "32×32 RGB, NCHW, (pixel / 255 - 0.5) / 0.5".
  std::string describe() const;

  int height = 0;
  int width = 0;
  int channels = 0;
  bool channels_last = false;
  /// Of the model's input. Below 4, the channel axis or all three are flattened away.
  std::size_t rank = 0;
  Framing framing;
  Scaling scaling;
  /// The presets that suit the input and any order of channels that was given, the commonest first.
  std::vector<Scaling> presets;
};

}  // namespace jostle::model
