#pragma once

#include "library/compiled/diagnosis.hpp"
#include "protocol/finding.hpp"

namespace jostle::library {

/// `build` is `Judge::build`, and `origin` holds the `id`, the `fuzzer` and more fields for finding.json.
Finding write_up(const Diagnosis& diagnosis, const Json& build, const Json& origin);

/// Such as "in Inductor (lowerings: sum)".
std::string where_in_compiler(const Diagnosis& diagnosis);

}  // namespace jostle::library
