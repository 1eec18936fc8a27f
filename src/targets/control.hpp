// Tells a target that fails on a case from one that fails on everything, because its machine has let it down.
#pragma once

#include "targets/target.hpp"

namespace jostle {

/// The same target, but an error, crash or hang is its outcome only while it still runs a trivial model of
/// one of the `operators`, or says that it lacks that. Otherwise `run` throws a SystemError. What the
/// trivial model gives is not judged.
std::unique_ptr<Target> with_control(std::unique_ptr<Target> target, Names operators);

}  // namespace jostle
