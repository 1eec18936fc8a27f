#pragma once

#include "report/digest.hpp"

namespace jostle {

/// Writes a pytest file, which is `out` if that ends in .py and otherwise lies in that folder, and copies the
/// findings to `findings` beside it. As with `accept`, the copies hold none of the user's images or texts. An
/// earlier export there is added to. Returns the file. Throws InputError.
fs::path write_regression_tests(const Digest& digest, const fs::path& out);

}  // namespace jostle
