// Each function says why a run judged too little for a lack of findings to mean anything, as one line. It is
// empty if the run judged enough.
#pragma once

#include "campaign/history.hpp"

namespace jostle {

/// For any reason.
std::string shortfall_of(const History& run);

// A fuzzer's own check is made of these.

/// Too many cases were skipped that were meant to be judged.
std::string lost_cases(const History& run);
/// The last cases were all lost, although `answers` of the earlier ones were not.
std::string late_silence(const History& run, std::int64_t answers);
/// Both of those, and too many cases that ended in a known crash, error or hang.
std::string usual_shortfall(const History& run);

/// The cases that ended in a known crash, error or hang. They were judged, but have tested no answer.
std::int64_t known_stops(const History& run);
/// Whether so few of the `tried` cases gave an answer that the run says nothing.
bool has_few_answers(const History& run, std::int64_t answers, std::int64_t tried);

}  // namespace jostle
