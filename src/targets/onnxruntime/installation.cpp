#include "targets/onnxruntime/installation.hpp"

#include "base/layout.hpp"
#include "targets/worker.hpp"

namespace jostle {
namespace {

Installation native_installation(const fs::path& library) {
  return {library, {program_folder() / "jostle-onnxruntime-worker", library}};
}

Installation installation_in(const std::string& python) {
  const fs::path package =
      Worker(python_command(python, "workers.locate_onnxruntime"), {}).greeting().library;
  if (package.empty()) throw InputError("it has no onnxruntime package");
  fs::path extension = package / "__init__.py";
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(package / "capi", error)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("libonnxruntime.so")) return native_installation(entry.path());
    if (name.starts_with("onnxruntime_pybind11_state")) extension = entry.path();
  }
  return {extension, python_command(python, "workers.onnxruntime_worker")};
}

}  // namespace

void with_installation(const TargetOptions& options, const std::function<void(const Installation&)>& start) {
  const std::string named = options.binary.empty() ? options.python : options.binary;
  try {
    start(options.binary.empty() ? installation_in(named.empty() ? bundled_python() : named)
                                 : native_installation(fs::absolute(named)));
  } catch (const std::exception& error) {
    if (named.empty()) throw SystemError("the bundled ONNX Runtime does not start: {}", error.what());
    const std::string_view cause = error.what();
    throw InputError("{}{}", cause.starts_with(named) ? "" : named + ": ", cause);
  }
}

}  // namespace jostle
