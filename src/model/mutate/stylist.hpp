#pragma once

#include <mutex>

#include "model/data/image.hpp"
#include "model/network/machine.hpp"
#include "targets/onnxruntime/session.hpp"

namespace jostle::model {

/// AdaIN style transfer. Both networks are ONNX files for images of any size, in RGB from 0 to 1. Several
/// threads may use it at once. Failures are InputErrors.
class Stylist {
 public:
  /// The paintings are the images in `folder`, at any depth.
  Stylist(const fs::path& encoder, const fs::path& decoder, const fs::path& folder, Machine& machine);

  /// Moves the mean and deviation of each of the image's features by `strength` toward those of a painting.
  /// Any number names one.
  Image paint(const Image& image, std::size_t painting, double strength) const;

 private:
  struct Network {
    Network(const fs::path& file, Machine& machine);
    at::Tensor run(const at::Tensor& input);

    fs::path path;
    Session session;
  };

  mutable std::mutex mutex_;
  mutable Network encoder_;
  mutable Network decoder_;
  std::vector<fs::path> paintings_;
  /// The deviations and means of the paintings that have been used. Every image has one size.
  mutable std::map<std::size_t, std::pair<at::Tensor, at::Tensor>> styles_;
};

}  // namespace jostle::model
