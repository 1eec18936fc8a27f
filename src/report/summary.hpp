#pragma once

#include "campaign/store.hpp"

namespace jostle {

/// The object that `fuzz --json` prints. `known` are the ids of findings that the user has accepted.
Json summary_json(const Store& store, const std::vector<std::string>& known);

/// The same for people.
std::string summary_text(const Store& store, const std::vector<std::string>& known);

}  // namespace jostle
