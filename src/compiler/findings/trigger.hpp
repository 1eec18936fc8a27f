// What a reduced case still has is what its fault needs. This puts that into words.
#pragma once

#include "compiler/findings/pattern.hpp"

namespace jostle {

/// Such as "crashes" or "gives a wrong shape".
std::string deed_of(const Judgement& judgement);

/// Such as "Resize crashes on negative `axes`".
std::string title_of(const Failure& failure, const Pattern& pattern, const Target& target);

/// As Markdown, what the specification says of the operators and their unusual parts.
std::string rule_of(const Failure& failure, const Pattern& pattern, const Target& target);

/// Whether it is given, and says something other than leaving it out would.
bool is_telling(const std::string& name, const Attribute& value, const Schema& schema);

}  // namespace jostle
