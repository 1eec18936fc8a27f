#include "targets/targets.hpp"

#include "base/layout.hpp"
#include "setup/target_names.hpp"
#include "targets/control.hpp"
#include "targets/gpu.hpp"
#include "targets/pytorch.hpp"

namespace jostle {
namespace {

constexpr double onnxruntime_seconds = 10;
constexpr double adapter_seconds = 30;
constexpr double usual_mb = 2048;
/// CUDA's libraries, and the kernels that TensorRT's builder loads, take gigabytes before any model does.
constexpr double gpu_mb = 12288;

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
    {"tensorrt", "TensorRT", "tensorrt", "tensorrt, polygraphy and nvidia-cuda-runtime", 300, 40},
    {"onnxruntime", "ONNX Runtime with its CUDA provider", "onnxruntime_cuda", "onnxruntime-gpu", 60, 300},
});

fs::path built_in_file(std::string_view name) {
  return package_folder() / "adapters" / fmt::format("{}_adapter.py", name);
}

bool takes_python(const TargetName& target) {
  return target.version.empty() && target.kind != TargetName::Kind::command;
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
                  .keywords = {{"threads", options.runtime.threads}, {"device", options.device}},
                  .has_users_python = takes_python(target) && !options.runtime.python.empty()};
  if (!options.runtime.config.empty()) adapter.keywords["session"] = options.runtime.config;
  if (options.device != "cpu") adapter.demands["device"] = "--device " + options.device;
  if (options.demands_threads) adapter.demands["threads"] = "--set threads";
  if (!options.demanded_entry.empty()) adapter.demands["session"] = "--set " + options.demanded_entry;
  if (!options.refuses_ignored) adapter.demands.clear();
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

std::unique_ptr<Target> open_target(const TargetName& target, TargetOptions options) {
  const bool on_gpu = options.device != "cpu";
  const bool is_tensorrt = target.name == "tensorrt";
  auto& [seconds, memory_mb] = options.runtime.limits;
  if (memory_mb == 0) memory_mb = on_gpu || is_tensorrt ? gpu_mb : usual_mb;
  if (target.kind != TargetName::Kind::built_in) {
    if (seconds == 0) seconds = adapter_seconds;
    return with_control(open_adapter(adapter_for(target, options)), {"Identity", "Add", "Relu"});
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
                     target.spec);
  if (on_gpu || is_tensorrt)
    require_gpu(options.device, on_gpu ? "--device " + options.device : "--target " + target.spec);

  const BuiltIn& known = *std::ranges::find(built_ins, target.name, &BuiltIn::name);
  if (seconds == 0) seconds = known.seconds;
  Adapter adapter = adapter_for(target, options);
  if (on_gpu && !is_tensorrt) adapter.name += "-cuda";
  adapter.traits.title = known.title;
  adapter.traits.slack = 1e-5;
  adapter.traits.reduce_attempts = known.reduce_attempts;
  adapter.traits.graphs = known.graphs;
  adapter.file = built_in_file(known.file);
  adapter.needs = known.needs;
  adapter.is_built_in = true;
  adapter.variables = compiler_variables(adapter.python);
  adapter.variables.emplace_back("TORCHINDUCTOR_COMPILE_THREADS=1");
  if (target.name == "tvm") {
    adapter.traits.unoptimized = "with the defaults of `tvm.compile`";
    adapter.traits.optimized = "with fusion and folding for this CPU";
  }
  // Its builder takes a GPU as soon as a model is read.
  if (is_tensorrt && on_gpu) {
    adapter.demands.erase("device");
    adapter.variables.push_back(only_gpu(options.device));
  }
  return with_control(known.open(std::move(adapter)));
}

}  // namespace

std::vector<std::unique_ptr<Target>> open_targets(const Names& specs, const TargetOptions& options) {
  const std::vector<TargetName> names(specs.begin(), specs.end());
  const auto is_onnxruntime = [](const TargetName& name) { return name.name == "onnxruntime"; };
  const auto takes_binary = [&](const TargetName& name) {
    return name.spec == "onnxruntime" && options.device == "cpu";
  };
  if (options.refuses_ignored && !options.runtime.binary.empty() && std::ranges::none_of(names, takes_binary))
    throw InputError(
        "--binary serves --target onnxruntime, with no version and on the CPU; name a build of "
        "another target with --python");
  if (options.refuses_ignored && !options.runtime.python.empty() && std::ranges::none_of(names, takes_python))
    throw InputError("--python does not apply to --target {}, which names its own build", specs.front());
  std::vector<std::unique_ptr<Target>> targets;
  for (const TargetName& name : names) {
    TargetOptions own = options;
    // Beside ONNX Runtime, the entries are meant for that.
    if (std::ranges::any_of(names, is_onnxruntime)) own.demanded_entry.clear();
    targets.push_back(open_target(name, std::move(own)));
  }
  return targets;
}

}  // namespace jostle
