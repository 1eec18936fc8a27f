// Values of `OptionRules::read` that several options share. Each throws InputError.
#pragma once

#include "protocol/options.hpp"

namespace jostle {

/// A whole number in decimal.
std::function<Json(const Given&)> as_count(std::uint64_t lowest, std::uint64_t highest);
/// Seconds.
Json as_duration(const Given& given);
/// Any text but an empty one.
Json as_text(const Given& given);
/// In lower case.
Json as_name(const Given& given);
/// The different names in lists such as "a,b", in lower case.
Json as_names(const Given& given);
/// One of those, for an option of which `compare` takes several.
Json as_one_name(const Given& given);
/// Absolute, so that it means the same when a run is resumed from another folder.
Json as_path(const Given& given);
/// A list of such.
Json as_paths(const Given& given);

/// For `OptionRules::choices`.
std::function<Names()> among(Names choices);

}  // namespace jostle
