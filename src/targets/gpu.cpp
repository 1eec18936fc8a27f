#include "targets/gpu.hpp"

#include <dlfcn.h>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace jostle {
namespace {

int index_of(const std::string& device) {
  return mentions(device, ":") ? std::stoi(device.substr(device.find(':') + 1)) : 0;
}

}  // namespace

void require_gpu(const std::string& device, const std::string& asker) {
  // The driver stays loaded, since it cannot be unloaded once it has started.
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  const auto symbol = [&](const char* name) { return driver != nullptr ? dlsym(driver, name) : nullptr; };
  const auto start = reinterpret_cast<int (*)(unsigned)>(symbol("cuInit"));
  const auto count_gpus = reinterpret_cast<int (*)(int*)>(symbol("cuDeviceGetCount"));
  int count = 0;
  if (start == nullptr || count_gpus == nullptr || start(0) != 0 || count_gpus(&count) != 0)
    throw InputError("{} needs an NVIDIA GPU, and this machine has {}", asker,
                     start == nullptr ? "no driver for one" : "none that its driver can use");
  if (index_of(device) >= count)
    throw InputError("{}: there is no such GPU; this machine has {}", asker, counted(count, "GPU"));
}

std::string only_gpu(const std::string& device) {
  // An index counts among those that the user has left visible.
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return "CUDA_VISIBLE_DEVICES=" +
         (visible != nullptr ? split(visible, ", ").at(index_of(device)) : std::to_string(index_of(device)));
}

}  // namespace jostle
