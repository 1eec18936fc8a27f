#pragma once

#include "compiler/oracle/verdict.hpp"
#include "graph/case_file.hpp"

namespace jostle {

/// Judges the stored outputs of a case that has nodes which the reference lacks. Such a node's results are
/// taken from those outputs. Where they are not among them, what depends on them goes unjudged. `lack` says
/// what the reference lacks.
Judgement judge_recorded_around(const StoredCase& stored, const std::string& lack);

}  // namespace jostle
