#pragma once

#include "compiler/findings/agreement.hpp"
#include "compiler/findings/pattern.hpp"
#include "protocol/finding.hpp"

namespace jostle {

/// The id of the finding that a pattern belongs to. It is the same in every run.
std::string finding_id(const Pattern& pattern, const std::string& culprit);

/// A Python script that builds the case, runs it on the installed target, and exits 0 only if the answer is
/// one that the oracle accepts. `outcome` is what the target did.
std::string repro_script(Failure& failure, const Outcome& outcome, Target& target);

/// The finding for a reduced failure of `target`, with all its files. The `agreement` is that of `all`, or
/// empty if there is only one. `origin` is merged into finding.json.
Finding write_up(const std::string& id, Failure& failure, const Pattern& pattern, Target& target, Targets all,
                 const Agreement& agreement, const Json& origin);

}  // namespace jostle
