// The changes that cameras and scenes make to images. docs/scoring.md lists them.
#pragma once

#include <string>

#include "base/random.hpp"
#include "model/data/image.hpp"

namespace jostle::model {

inline constexpr int camera_strengths = 5;

struct CameraChange {
  std::string name;
  /// What people would call it and its like, such as "blur".
  std::string family;
  /// Up to this strength, people still see what an image shows.
  double plain_strength;
  /// `strength` runs from 0 to `camera_strengths`. What is drawn from `random` does not depend on it.
  Image (*apply)(const Image& image, double strength, Random& random);
  bool needs_colour = false;

  /// Such a change may move the very thing that a regression measures.
  bool moves_things() const { return family == "framing"; }
};

const std::vector<CameraChange>& camera_changes();

}  // namespace jostle::model
