// A model is judged by its top class for one input. That means nothing for other tasks, so they are refused.
#pragma once

#include "model/data/classes.hpp"
#include "model/network/network.hpp"

namespace jostle::model {

/// Throws InputError if the graph or its config.json shows a multi-label head, a regression, or a model of
/// sentence pairs.
void require_single_label(const Network& network);

/// The same for what only the data and the `list` of classes show. One that the user named `is_binding`.
/// With that, a user who `names_text_column` has said that the model reads one text.
void require_fitting_data(const Network& network, const Dataset& data, const ClassList& list, bool is_binding,
                          bool names_text_column);

}  // namespace jostle::model
