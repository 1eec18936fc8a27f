#pragma once

#include <vector>

#include "base/files.hpp"

namespace jostle {

/// The cases that `path` is or holds, sorted: `.onnx` files and folders with a `model.onnx`, at any depth. Of
/// a run, those in its corpus. Hidden entries are skipped. Throws InputError if there is none.
std::vector<fs::path> find_cases(const fs::path& path);

}  // namespace jostle
