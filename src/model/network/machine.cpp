#include "model/network/machine.hpp"

#include <dlfcn.h>

#include <regex>

#include "targets/worker.hpp"

namespace jostle::model {
namespace {

constexpr Limits runtime_limits{.seconds = 600, .memory_mb = 8192};

/// Jostle links only ATen's CPU library. The CUDA one lies beside it where libtorch has one.
void load_cuda() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&at::globalContext), &library);
  const fs::path file = fs::path(library.dli_fname).parent_path() / "libtorch_cuda.so";
  if (std::error_code error; !fs::exists(file, error))
    throw InputError(
        "--device cuda: this build's libtorch has no CUDA; docs/models.md says how to build with one that "
        "has");
  if (dlopen(file.c_str(), RTLD_NOW | RTLD_GLOBAL) == nullptr)
    throw InputError("--device cuda: {}", dlerror());
  // TF32 has ten bits of fraction, and would disagree with ONNX Runtime near every boundary.
  at::globalContext().setAllowTF32CuDNN(false);
}

at::Device device_named(const std::string& name) {
  if (name == "cpu") return at::kCPU;
  if (!std::regex_match(name, std::regex(R"(cuda(:(0|[1-9]\d?))?)")))
    throw InputError("--device {}: expected cpu, cuda or cuda:N", name);
  load_cuda();
  const at::Device device(name == "cuda" ? "cuda:0" : name);
  if (!at::hasCUDA() || device.index() >= at::detail::getCUDAHooks().deviceCount())
    throw InputError("--device {}: there is no such GPU", name);
  return device;
}

}  // namespace

Machine::Machine(const Options& options, bool has_function)
    : pool(options[option::threads]),
      device(device_named(options[option::device])),
      runtime{has_function ? "" : options[option::python], options[option::binary], runtime_limits},
      function_python(options[option::python]) {
  runtime.threads = pool.size();
}

const Installation& Machine::installation() {
  if (installation_) return *installation_;
  Installation working;
  with_installation(runtime, [&](const Installation& found) {
    Worker(found.worker_command, runtime_limits, {"LLVM_PROFILE_FILE=/dev/null"}).greeting();
    working = found;
  });
  return installation_.emplace(working);
}

}  // namespace jostle::model
