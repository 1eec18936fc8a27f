// Finds where a fault starts, in A's own names.
#pragma once

#include "compiler/against/walk.hpp"

namespace jostle::against {

/// A value of B that is not the one of A that it was meant to be.
struct Departure {
  std::string name;
  std::string original;
  /// Negative if the two differ in size.
  double error;
  /// Whether the name or the numbers vouch for the pair, and not only the operator.
  bool is_sure;
};

/// Those that lead from the last pairs to this value of B, in order.
std::vector<Departure> departures_before(const std::string& name, const Walk& walk,
                                         const OriginalRun& original, const Model& b);

/// The one of them at which a fault starts. Null if there is none.
const Departure* first_among(const std::vector<Departure>& departures, const Walk& walk, const Model& b);

/// The value of A that stands for this one of B, or else for the next one that is computed from it. Empty if
/// there is none.
std::string original_at(const std::string& name, const Likes& likes, const Model& b);

/// The name that a value has in the user's file: the result of the node that it was spelled for.
std::string written_name(const std::string& name);

}  // namespace jostle::against
