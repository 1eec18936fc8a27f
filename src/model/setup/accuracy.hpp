#pragma once

#include "model/setup/calibration.hpp"

namespace jostle::model {

/// Settles the task on the model's `answers` for the inputs at `indices`. Throws InputError if none is an
/// answer. Labels that can be read only by following the answers are an error too if the caller
/// `needs_labels`, and otherwise count as none.
Reading settled_reading(Inputs& inputs, Indices indices, std::span<const Label> answers,
                        bool needs_labels = true);

/// Says the clean accuracy, and then how the model and the data were read. Warns if the accuracy suggests
/// wrong preprocessing. `images` were run, and `reading` is of those.
void announce_accuracy(Context& context, Inputs& inputs, const Reading& reading, std::int64_t images);

/// The part of that which is no accuracy.
void announce_reading(Context& context, Inputs& inputs, const Reading& reading);

/// Says how a model is run.
void announce_model(const Context& context, const LoadedModel& model);

}  // namespace jostle::model
