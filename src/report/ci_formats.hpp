// A digest in the formats that CI services read.
#pragma once

#include "report/digest.hpp"

namespace jostle {

/// SARIF 2.1.0. Each result points at its repro.py, by a path from the current folder if it lies there.
std::string to_sarif(const Digest& digest);
/// A new finding is a failure, and a known one is skipped.
std::string to_junit(const Digest& digest);
/// For a job's summary or a comment.
std::string to_markdown(const Digest& digest);

}  // namespace jostle
