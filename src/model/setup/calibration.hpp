// Finds how a model's inputs are scaled, when nothing says.
#pragma once

#include "model/setup/survey.hpp"

namespace jostle::model {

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
Calibration best_preset(Network& network, const Piece& piece, const Task& task);

/// Chooses the scaling if the model has no `origin` for it, and says how in that. Throws InputError if there
/// are no labels to choose by, and the choice changes a prediction.
void calibrate(LoadedModel& model, const Piece& piece, const Task& task);

/// The same for the model of `inputs`, whose crop must not be a guess that matters either.
void settle_preprocessing(Context& context, Inputs& inputs);

/// A model that is to be held against that of the `inputs`, whose preprocessing is settled. `flag` is how the
/// user named it. `settled` is as for `load_model_as`, or null. If nothing states its scaling, it gets the
/// first model's, or with `may_differ` the one that fits it best. Throws InputError unless it has the same
/// task.
LoadedModel load_rival(Context& context, const Inputs& inputs, const std::string& flag,
                       const std::string& path, const Json& settled = {}, bool may_differ = true);

}  // namespace jostle::model
