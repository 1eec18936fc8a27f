#include "runtime/targets.hpp"

#include <dlfcn.h>

#include "base/layout.hpp"
#include "runtime/pytorch.hpp"
#include "setup/target_names.hpp"

namespace jostle {
namespace {

constexpr double onnxruntime_seconds = 10;
constexpr double adapter_seconds = 30;

struct BuiltIn {
  std::string_view name;
  std::string_view title;
  std::string_view file;
  std::string_view needs;
  double seconds;
  int reduce_attempts;
  int graphs = 1;
  std::unique_ptr<Target> (*open)(Adapter) = open_adapter;
};

constexpr auto built_ins = std::to_array<BuiltIn>({
    {"tvm", "TVM", "tvm", "apache-tvm", adapter_seconds, 150},
    {"openvino", "OpenVINO", "openvino", "openvino", adapter_seconds, 300},
    {"torch-compile", "PyTorch", "torch_compile", "", 120, 40, 4, open_torch_compile},
    {"torch-export", "PyTorch's ONNX exporter", "torch_export", "", 60, 60, 1, open_torch_export},
    {"tensorrt", "TensorRT", "tensorrt", "tensorrt and polygraphy", 300, 40},
    {"onnxruntime", "ONNX Runtime on CUDA", "onnxruntime_cuda", "onnxruntime-gpu", 60, 300},
});

fs::path built_in_file(std::string_view name) {
  return package_folder() / "adapters" / fmt::format("{}_adapter.py", name);
}

void require_gpu(const std::string& asker) {
  // The driver stays loaded, since it cannot be unloaded once it has started.
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  const auto start =
      driver != nullptr ? reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit")) : nullptr;
  if (start == nullptr || start(0) != 0)
    throw InputError("{} needs an NVIDIA GPU, and this machine has {}", asker,
                     start == nullptr ? "no driver for one" : "none that its driver can use");
}

/// The user's, or that of the environment that the target needs.
std::string python_for(const TargetName& target, const TargetOptions& options) {
  if (target.version.empty() && !options.runtime.python.empty()) return options.runtime.python;
  const std::string environment = target.environment(options.device != "cpu");
  if (environment.empty()) return bundled_python();
  if (const std::optional<fs::path> python = environment_python(environment)) return *python;
  throw InputError("{} is not installed; run `jostle setup {}`, or name a Python with --python", target.spec,
                   environment == "export" ? target.name : environment);
}

Adapter adapter_for(const TargetName& target, const TargetOptions& options) {
  Adapter adapter{.name = target.name,
                  .traits = {.title = target.name, .limits = options.runtime.limits, .reduce_attempts = 150},
                  .python = python_for(target, options),
                  .keywords = {{"threads", options.runtime.threads}, {"device", options.device}}};
  if (target.kind == TargetName::Kind::adapter) {
    adapter.sources = {adapter.file = target.spec};
    adapter.needs = "its adapter";
    read_file(adapter.file);
  } else if (target.kind == TargetName::Kind::command) {
    adapter.python = bundled_python();
    adapter.file = built_in_file("command");
    adapter.is_built_in = true;
    adapter.needs = "the command";
    adapter.keywords.update({{"command", target.command()}, {"folder", options.folder}});
    adapter.sources = {adapter.file};
    for (const std::string& word : split(target.command(), " '\"")) {
      if (std::error_code error; fs::is_regular_file(fs::path(options.folder) / word, error))
        adapter.sources.push_back(fs::path(options.folder) / word);
    }
  }
  return adapter;
}

}  // namespace

std::unique_ptr<Target> open_target(const std::string& spec, TargetOptions options) {
  const TargetName target(spec);
  const bool on_gpu = options.device != "cpu";
  double& seconds = options.runtime.limits.seconds;
  if (target.kind != TargetName::Kind::built_in) {
    if (seconds == 0) seconds = adapter_seconds;
    return open_adapter(adapter_for(target, options));
  }
  if (target.name == "onnxruntime" && !on_gpu) {
    if (seconds == 0) seconds = onnxruntime_seconds;
    if (!target.version.empty()) {
      options.runtime.python = python_for(target, options);
      options.runtime.binary.clear();
    }
    return open_onnxruntime(options.runtime);
  }
  if (on_gpu && !contains(std::array{"onnxruntime", "torch-compile", "tensorrt"}, target.name))
    throw InputError("--device {} serves onnxruntime, torch-compile and tensorrt, not {}", options.device,
                     spec);
  if (on_gpu || target.name == "tensorrt")
    require_gpu(on_gpu ? "--device " + options.device : "--target " + spec);

  const BuiltIn& known = *std::ranges::find(built_ins, target.name, &BuiltIn::name);
  if (seconds == 0) seconds = known.seconds;
  Adapter adapter = adapter_for(target, options);
  if (on_gpu && target.name != "tensorrt") adapter.name += "-cuda";
  adapter.traits.title = known.title;
  adapter.traits.slack = 1e-5;
  adapter.traits.reduce_attempts = known.reduce_attempts;
  adapter.traits.graphs = known.graphs;
  adapter.file = built_in_file(known.file);
  adapter.needs = known.needs;
  adapter.is_built_in = true;
  adapter.variables = compiler_variables(adapter.python);
  adapter.variables.emplace_back("TORCHINDUCTOR_COMPILE_THREADS=1");
  return known.open(std::move(adapter));
}

}  // namespace jostle
