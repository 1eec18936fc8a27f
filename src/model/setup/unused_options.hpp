// An option is obeyed or refused.
#pragma once

#include "model/setup/inputs.hpp"

namespace jostle::model {

/// Throws InputError for a key of `--set` that the set-up has not read.
void refuse_unused_keys(const Context& context);

/// The same for any option that does nothing for this model, data, method and criterion.
void refuse_unused_options(const Context& context, const Inputs& inputs);

}  // namespace jostle::model
