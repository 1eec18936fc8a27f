// The options that a run or a comparison has stored. Its folder may come from someone else, so the cache
// keeps a copy of what the user has given it. What has no such copy is held to protocol/trust.hpp.
#pragma once

#include "protocol/options.hpp"

namespace jostle {

/// Notes that the user has given these options to the run that is called `id`.
void grant(const Json& id, const Json& options);
bool was_granted(const Json& id, const Json& options);

/// Throws InputError, which names the `folder` and what to pass, unless the `stored` options were granted, or
/// each is harmless or is `given` again to the command that has the `listed` options.
void require_trusted(const Json& id, const Json& stored, const Options& given, const OptionList& listed,
                     const fs::path& folder);

}  // namespace jostle
