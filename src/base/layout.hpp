// Where the parts of this installation are. It is a Python package whose `bin` folder holds the programs, in
// a build folder as in site-packages, so it can be moved as a whole.
#pragma once

#include "base/files.hpp"

namespace jostle {

extern const char* const jostle_version;
/// A hash of the sources, which tells builds of one version apart.
extern const char* const jostle_build;

fs::path program_folder();
/// The folder of Jostle's Python code.
fs::path package_folder();
/// The Python whose packages are tested by default. Tools such as `llama-server` stand beside it.
std::string bundled_python();

}  // namespace jostle
