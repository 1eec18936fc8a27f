// `check` and `reduce` on a user's own program file.
#pragma once

#include "library/compiled/diagnosis.hpp"
#include "protocol/verdict.hpp"

namespace jostle::library {

/// Has the stock compiler judge it with static and with symbolic sizes. Throws InputError if it cannot.
CaseVerdict check_file(Judge& judge, const std::string& text);

struct ReducedFile {
  Diagnosis diagnosis;
  /// The submodule or line of the user's file, in words.
  std::string place;
  std::size_t statements_before;
};

/// Throws InputError unless it fails.
ReducedFile reduce_file(Judge& judge, const std::string& text, int attempts);

}  // namespace jostle::library
