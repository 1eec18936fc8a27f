// Makes a criterion for a model: chooses the layers, and profiles them on training data.
#pragma once

#include "model/criteria/criterion.hpp"
#include "model/setup/survey.hpp"

namespace jostle::model {

/// Has the model observe the layers that `--set layers` names, or those that suit the criterion.
void observe_layers(const Context& context, Network& network, const std::string& criterion);

/// The layers of `--set layers` among `count`, ascending. All of them if it was not given. Throws InputError.
std::vector<std::int64_t> chosen_layers(const Tunables& tunables, std::int64_t count);

enum class Purpose : std::uint8_t { fuzzing, measuring };

/// For the layers that the model observes. The profile is of `--profile`, or else of the data's training
/// part. For fuzzing, the data itself is the last resort.
std::unique_ptr<Criterion> make_criterion_for(Context& context, Inputs& inputs, const std::string& name,
                                              Purpose purpose);

Rows rows_of(const Pass& pass, const at::Tensor& batch);

}  // namespace jostle::model
