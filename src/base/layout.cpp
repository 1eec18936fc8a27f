#include "base/layout.hpp"

#include <dlfcn.h>

#include "base/build_info.hpp"
#include "base/source_hash.hpp"

namespace jostle {

const char* const jostle_version = configured_version;
const char* const jostle_build = source_hash;

fs::path program_folder() {
  static const fs::path folder = [] {
    // In the extension module, the running program is Python.
    Dl_info own{};
    dladdr(static_cast<const void*>(&jostle_version), &own);
    const fs::path file = own.dli_fname != nullptr ? own.dli_fname : "";
    return file.extension() == ".so" ? fs::canonical(file).replace_filename("bin")
                                     : fs::read_symlink("/proc/self/exe").parent_path();
  }();
  return folder;
}

// In a build folder, the files are links to the sources.
fs::path package_folder() { return fs::canonical(program_folder() / ".." / "start.py").parent_path(); }

std::string bundled_python() { return (program_folder() / configured_python).lexically_normal(); }

}  // namespace jostle
