// Finds how a model's inputs are scaled, when nothing says.
#pragma once

#include "model/setup/survey.hpp"

namespace jostle::model {

/// The right class for each of some images of a piece, from the first on, given the model's predictions.
using Truth = std::function<LabelReader::Reading(std::span<const std::int64_t> indices,
                                                 std::span<const std::int64_t> predictions)>;

struct Calibration {
  Scaling scaling;
  /// On the images that it was tried on.
  double accuracy;
  /// The other presets that cannot be told from it.
  std::vector<std::string> rivals;
};

/// A few images of the data in a fixed shuffle, for `best_preset`.
Piece calibration_piece(Context& context, Dataset& data, const Network& network);

/// Tries the usual presets. The model's own scaling is left as it was.
Calibration best_preset(Network& network, const Piece& piece, const Truth& truth);

/// Chooses the scaling if the model has no `origin` for it, and says how in that. Throws InputError if there
/// are no labels to choose by, and the choice changes a prediction.
void calibrate(LoadedModel& model, const Piece& piece, const Truth& truth);

/// The same for the model of `inputs`, whose crop must not be a guess that matters either.
void settle_preprocessing(Context& context, Inputs& inputs, const Truth& truth);

}  // namespace jostle::model
