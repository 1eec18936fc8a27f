#pragma once

#include <span>

#include "campaign/history.hpp"

namespace jostle {

/// The object that `fuzz --json` prints.
Json summary_json(const History& run);

/// The same for people.
std::string summary_text(const History& run);

/// The fields that every summary has, over all the runs, and the summary of each under `runs`.
Json runs_json(std::span<const History> runs);

/// A line that names `bisect`, if the run has findings and a newer release is known. Otherwise empty.
std::string advice_on_releases(const History& run);

}  // namespace jostle
