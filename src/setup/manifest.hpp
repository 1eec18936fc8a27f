// What a target says of itself, in the file NAME.toml beside its adapter NAME.py. A built-in target and a
// user's are read alike. The members are the keys of that file, and every key is optional.
#pragma once

#include <array>
#include "base/files.hpp"
#include "process/child.hpp"

namespace jostle {

/// A private Python environment, as the table `[install]` describes it.
struct Requirement {
  /// That of the file, unless it gives another.
  std::string name;
  /// These three are from `packages`. The first of those is what NAME==VERSION asks for in another version.
  std::string package;
  std::string version;
  std::vector<std::string> extras;
  /// From `[install.before]`: for a version, what the releases before it need too.
  std::map<std::string, std::vector<std::string>> extras_before;
  std::string size;
  /// Whether it sees the bundled packages too.
  bool over_bundled = false;
};

/// A key of `--set` that is the target's own.
struct TargetSetting {
  std::string key;
  std::string help;
  /// Patterns for the starts of those keys that cannot make it write or load a file.
  std::vector<std::string> harmless;
};

/// Three domains of operators, and the low-bit types.
inline constexpr std::array known_extensions{"ai.onnx.ml", "com.microsoft", "onnxruntime", "low-bit"};

inline constexpr double usual_slack = 1e-5;

struct Manifest {
  /// As people write it.
  std::string title;
  /// These end the sentence "It happens…".
  std::string unoptimized = "with optimisation off";
  std::string optimized = "with optimisation on";

  /// Its package in the bundled Python, which then serves unless a version is named.
  std::string bundled;
  std::optional<Requirement> install;
  /// Without `install`, another's environment that it runs in.
  std::string environment;
  /// Without `install`, another's environment that has its other releases.
  std::string releases;
  /// Of "cpu" and "cuda". With neither, it is for the adapter to take or refuse a device.
  std::vector<std::string> devices;
  /// NAME=VALUE, in which {scratch} stands for a folder that goes with the worker.
  std::vector<std::string> variables;
  /// Whether CXX must name the C++ compiler that lies beside its Python.
  bool needs_cxx = false;

  /// From `takes = "pytorch"`: it is given each case as a PyTorch program. Its unoptimised mode then runs the
  /// kernels that the program was recorded on, and only checks that translation.
  bool is_translated = false;
  /// From `gives = "onnx"`: the one output of an optimised run is a model, whose answer the reference gives.
  bool exports = false;
  /// A template whose section `run` takes the adapter's place in reproducers.
  fs::path reproducer;
  /// The packages that a reproducer needs for it.
  std::vector<std::string> needs{"its adapter"};

  /// A float32 that is off by less than this, times one plus its size, may come from a coarser approximation
  /// than the oracle's noise allows for. It is `usual_slack` unless the target rewrites models, and then 0.
  std::optional<double> slack;
  /// Patterns for the errors by which it says that it lacks something, beyond "not supported" and the like.
  std::vector<std::string> unsupported;
  /// What it has beyond ONNX's default domain and NumPy's types: some of `known_extensions`.
  std::vector<std::string> extensions;
  /// Whether its compiler ends the process on an error. Otherwise an exit is the adapter's own fault.
  bool exit_is_crash = false;
  /// Whether a model that it rewrites may lose the inputs that nothing reads any more.
  bool drops_unused_inputs = false;
  /// Whether a fresh worker may be a copy of one that has loaded the adapter.
  bool forks = true;
  /// The operators that it leaves to a library, compiling the code on each side of one apart. They undo what
  /// a case of several graphs saves.
  std::vector<std::string> library_calls;

  /// From `[defaults]`, for `timeout_seconds`, `memory_mb` and the tunables of these names.
  Limits limits{.seconds = 30, .memory_mb = 2048};
  int reduce_attempts = 150;
  int graphs = 1;
  double unoptimized_chance = 0.1;
  /// From each `[[setting]]`.
  std::vector<TargetSetting> settings;

  bool needs_gpu() const { return devices == std::vector<std::string>{"cuda"}; }
};

/// The file beside an adapter, if there is one.
std::optional<fs::path> manifest_file(const fs::path& adapter);

/// The defaults if the adapter has no manifest. On a GPU, the keys of `[cuda]` replace the others. Throws
/// InputError.
Manifest read_manifest(const fs::path& adapter, bool on_gpu = false);

}  // namespace jostle
