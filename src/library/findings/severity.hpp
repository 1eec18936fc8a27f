// How much a program's fault matters, by what its text needs.
#pragma once

#include "library/program.hpp"
#include "protocol/severity.hpp"

namespace jostle::library {

/// What the text has that real programs seldom do, such as "an empty tensor". If it `may_be_invalid`, as when
/// a call has not returned, an argument of zero or less is one of those.
Words oddities_in(const std::string& text, bool may_be_invalid);

/// The text with ordinary values, types and sizes in their place, in a few ways. None if it has no oddity.
Words ordinary_texts(const std::string& text, bool may_be_invalid);

}  // namespace jostle::library
