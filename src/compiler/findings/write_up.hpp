#pragma once

#include "campaign/finding.hpp"
#include "compiler/findings/pattern.hpp"
#include "runtime/onnxruntime.hpp"

namespace jostle {

/// The id of the finding that a pattern belongs to. It is the same in every run.
std::string finding_id(const Pattern& pattern, const Build& build);

/// The finding for a reduced failure, with all its files. `origin` is merged into finding.json.
Finding write_up(Failure& failure, const Pattern& pattern, Target& target, const OnnxRuntimeOptions& options,
                 const Json& origin);

}  // namespace jostle
