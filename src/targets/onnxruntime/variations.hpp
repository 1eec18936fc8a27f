// The settings of a session that vary from case to case.
#pragma once

#include "targets/options.hpp"
#include "targets/target.hpp"
#include "targets/wire.hpp"

namespace jostle {

/// Those that the user has not set.
std::vector<Variation> session_variations(const TargetOptions& options);

/// Those of them whose passes change results on purpose, and are tested only for errors, crashes and shapes.
inline constexpr std::array lossy_keys{"session.optimization.enable_cast_chain_elimination",
                                       "session.optimization.enable_gelu_approximation"};

/// Gives the request the user's settings, and those of the `graph` that are variations. Any other is ignored,
/// since a case may come from anyone. Throws InputError for a value that makes no sense.
void configure_session(wire::Request& request, const TargetOptions& users, const Graph& graph);

}  // namespace jostle
