#pragma once

#include "base/text.hpp"
#include "graph/graph.hpp"

namespace jostle {

/// As a float, four of these are 48.6, and as an integer they are large.
inline constexpr int usual_fresh_byte = 0x42;

/// How a target is asked to run a model.
struct Mode {
  bool optimize = true;
  /// An optimisation pass to leave out.
  std::string without_pass;
  bool load_only = false;
  /// A part of the usual time limit, for when many hangs are expected.
  double patience = 1;
  /// What each byte of newly allocated memory holds, so that reading it fails the same way every time.
  int fresh_byte = usual_fresh_byte;
};

/// What a target did with a model.
struct Outcome {
  enum class Kind : std::uint8_t { ran, unsupported, error, crash, timeout };
  Kind kind = Kind::ran;
  std::vector<Tensor> outputs;
  /// One line, for every kind but `ran`.
  std::string message;
  /// The functions on the stack at a crash, innermost first, as far as the build names them.
  std::vector<std::string> frames;
};

/// Names exactly what is tested.
struct Build {
  std::string name;
  std::string version;
  std::string path;
  /// A hash of the library's contents.
  std::string fingerprint;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Build, name, version, path, fingerprint)

/// A compiler under test. It runs in a worker, which is replaced when it dies or hangs.
class Target {
 public:
  virtual ~Target() = default;

  virtual const Build& build() const = 0;
  /// Runs the serialised `model` on the inputs of `graph`.
  virtual Outcome run(const std::string& model, const Graph& graph, const Mode& mode) = 0;
  /// Optimised runs with the settings that stop the target from trading accuracy for speed on purpose. None
  /// if it makes no such trade on this graph.
  virtual std::vector<Outcome> run_without_shortcuts(const std::string& /*model*/, const Graph& /*graph*/) {
    return {};
  }
  /// The passes that may have changed this model, the likeliest culprit first.
  virtual std::vector<std::string> suspect_passes(const std::string& model, const Graph& graph) = 0;
  /// The next run gets a fresh worker.
  virtual void restart() = 0;
};

}  // namespace jostle
