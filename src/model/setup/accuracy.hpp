#pragma once

#include "model/setup/calibration.hpp"

namespace jostle::model {

/// The labels of `inputs` as a `Truth`.
Truth truth_of(const Inputs& inputs);

/// The labels of the inputs at `indices`, given the `answers_of` the model. Throws InputError if none is an
/// answer. Labels that can be read only by following the answers are an error too if the task `needs_labels`,
/// and otherwise count as none.
LabelReader::Reading settled_reading(const Inputs& inputs, std::span<const std::int64_t> indices,
                                     std::span<const std::int64_t> answers, bool needs_labels = true);

/// Says the clean accuracy, and then how the model and the data were read. Warns if the accuracy suggests
/// wrong preprocessing. `images` were run, and `reading` is of those.
void announce_accuracy(Context& context, Inputs& inputs, const LabelReader::Reading& reading,
                       std::int64_t images);

/// Says how a model is run.
void announce_model(const Context& context, const LoadedModel& model);

}  // namespace jostle::model
