// What a model's scores stand for, by what the user, its config.json, its graph and its labels say.
#pragma once

#include "model/data/classes.hpp"
#include "model/front/options.hpp"
#include "model/network/network.hpp"

namespace jostle::model {

inline const std::string& task_name(Head head) { return task_names.at(static_cast<std::size_t>(head)); }

/// Nothing for another name.
std::optional<Head> head_named(const std::string& name);

/// For the model of --model. Throws InputError if it would be a guess.
Head find_head(const Options& options, const Network& network, const Labels& labels);

/// For a model that is held against one with this `head`. The choice throws InputError if it has another.
HeadChoice same_head(const Options& options, Head head);

}  // namespace jostle::model
