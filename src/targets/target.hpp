#pragma once

#include "base/script.hpp"
#include "graph/errors.hpp"
#include "graph/graph.hpp"
#include "protocol/build.hpp"
#include "setup/manifest.hpp"
#include "targets/block_map.hpp"
#include "targets/options.hpp"
#include "targets/range.hpp"

namespace jostle {

/// As a float, four of these are 48.6, and as an integer they are large.
inline constexpr int usual_fresh_byte = 0x42;
/// As a `fresh_byte`, it leaves new memory as it is and lets the worker take it from a faster heap than users
/// have. What fails so is only nominated.
inline constexpr int any_memory = -1;

/// How a target is asked to run a model.
struct Mode {
  bool optimize = true;
  /// An optimisation pass to leave out.
  std::string without_pass;
  bool load_only = false;
  /// A part of the usual time limit, for when many hangs are expected.
  double patience = 1;
  /// What each byte of newly allocated memory holds, so that reading it fails the same way every time.
  /// Leaving it as it is saves filling megabytes for every session.
  std::optional<int> fresh_byte = usual_fresh_byte;
  /// Whether to fill in the outcome's `blocks`, and its `rewrites`.
  bool traces_blocks = false;
  bool traces_rewrites = false;
  /// For a model that is too large to send: its file, and the size of its weights.
  std::string path;
  std::uintmax_t weight_bytes = 0;
};

/// A model that a target has written.
struct Rewritten {
  /// Such as "opset 11", if it writes several.
  std::string label;
  /// Serialised.
  std::string model;
};

/// The `stage` of an error that lies in such a model. ONNX's checker refuses it; its operands do not suit its
/// nodes; it declares what is not true; or its inputs and outputs are not as they were declared.
inline constexpr std::string_view form_stage = "form";
inline constexpr std::string_view operands_stage = "operands";
inline constexpr std::string_view declarations_stage = "declarations";
inline constexpr std::string_view interface_stage = "interface";
inline bool faults_model(std::string_view stage) {
  return contains(std::array{form_stage, operands_stage, declarations_stage, interface_stage}, stage);
}

/// What a target did with a model.
struct Outcome {
  enum class Kind : std::uint8_t { ran, unsupported, error, crash, timeout };
  Kind kind = Kind::ran;
  /// Those of a second run follow those of the first. A model that is at fault may have some all the same.
  std::vector<Tensor> outputs;
  /// One line, for every kind but `ran`.
  std::string message;
  /// The functions on the stack at a crash, innermost first, as far as the build names them.
  std::vector<std::string> frames;
  /// The basic blocks that no earlier traced run reached, as indices into the `BlockMap`.
  std::vector<std::uint32_t> blocks;
  /// The passes that changed the graph, in order.
  std::vector<std::string> rewrites;
  /// Where it failed, if the target says: import, compile or run.
  std::string stage;
  /// For a crash, whether it was stopped at its memory cap.
  bool exceeds_memory = false;
  /// If the session was run again and again, each different set of outputs that it gave after the first.
  std::vector<std::vector<Tensor>> other_outputs;
  /// If it answered with a model: that, whose outcome this is. Then the outcomes of any further ones.
  Rewritten rewritten;
  std::vector<Outcome> further;
  /// How many of that model's results ONNX leaves open.
  int open_results = 0;

  /// One of the `further` outcomes, or else this one.
  const Outcome& labelled(const std::string& label) const {
    const auto found =
        std::ranges::find(further, label, [](const Outcome& each) { return each.rewritten.label; });
    return found != further.end() ? *found : *this;
  }
};

/// The setting by which independent nodes run at once.
inline constexpr const char* execution_mode_key = "session.execution_mode";

/// By its own settings.
inline bool asks_for_threads(const Graph& graph) {
  return graph.settings.contains("threads") || graph.settings.contains(execution_mode_key);
}

/// A setting that must not change a target's results, and that cases therefore vary.
struct Variation {
  std::string key;
  Names values;
  /// It bears only on operators whose names hold one of these, or on all if there are none.
  Names operators;
};

/// What Jostle must know of a target in order to ask, judge and describe it: its manifest, and what shows
/// only once it runs. `unoptimized` is empty if it cannot run without its optimiser.
struct Traits : Manifest {
  Range range;
  /// The keys of `--set` that it declares, in lower case. `session_prefix` stands for all that begin with it.
  std::set<std::string> takes;
  /// Whether it is documented to saturate sums of uint8 times int8 on this CPU.
  bool saturates = false;
  /// How it can be asked what it supports: by loading thousands of nodes, by that and each node's many forms,
  /// or only by running a few. One that passes on what it does not know is not asked.
  enum class Probe : std::uint8_t { kernels, forms, operators, none } probe = Probe::kernels;
  /// Whether it answers a model with another, and whether it has an evaluator for what it folds.
  bool rewrites = false;
  bool has_evaluator = false;
  /// Whether there is a library whose code might be watched.
  bool shows_code = false;
  /// Whether it has a cheaper way to run a model than the stock one.
  bool can_screen = false;
  std::vector<Variation> variations;

  double allowed_slack() const { return slack.value_or(rewrites ? 0 : usual_slack); }
  /// Whether its unoptimised mode tests nothing of its own.
  bool only_optimizes() const { return is_translated || rewrites; }
  /// Whether a small case takes it milliseconds, so that it is given thousands in a reduction.
  bool is_quick() const { return reduce_attempts >= 1000; }
};

/// A compiler under test. It runs in a worker, which is replaced when it dies or hangs.
class Target {
 public:
  virtual ~Target() = default;

  virtual const Build& build() const = 0;
  virtual const Traits& traits() const = 0;
  /// Runs the serialised `model` on the inputs of `graph`.
  virtual Outcome run(const std::string& model, const Graph& graph, const Mode& mode) = 0;
  /// Optimised runs with the settings that stop the target from trading accuracy for speed on purpose. None
  /// if it makes no such trade on this graph.
  virtual std::vector<Outcome> run_without_shortcuts(const std::string& /*model*/, const Graph& /*graph*/) {
    return {};
  }
  /// What the program that it folds constants with makes of a model without inputs.
  virtual Outcome evaluate(const std::string& /*model*/, const Graph& /*graph*/) {
    return {Outcome::Kind::unsupported};
  }
  /// The passes that may have changed this model, the likeliest culprit first.
  virtual std::vector<std::string> suspect_passes(const std::string& model, const Graph& graph) = 0;
  /// What of this model runs elsewhere than on the device that was asked for, such as "Det ran on the CPU".
  virtual std::string placement(const std::string& /*model*/, const Graph& /*graph*/, const Mode& /*mode*/) {
    return {};
  }
  /// How it optimises this graph, to end the sentence "It happens…".
  virtual std::string optimized(const Graph& /*graph*/) const { return traits().optimized; }

  /// Adds its part of a reproducer, which runs `model` or `program` on each dictionary of inputs in `runs`,
  /// and sets `results` and `version`. `values` are the reference's.
  virtual void add_run(Script& script, const Graph& graph, const Values& values, bool optimize) = 0;
  /// The time that it has spent on models, if it keeps count.
  virtual std::optional<double> seconds_at_work() const { return {}; }
  /// Starts watching the target's code, leaving out what a model that does nothing reaches. Throws
  /// Unsupported, with the reason, if that cannot be done.
  virtual const BlockMap& watch_blocks() { throw Unsupported("the target does not show its code"); }
  /// Ends the worker in an orderly way, so that a build with source coverage writes its profile.
  virtual void write_profile() {}
  /// The next run gets a fresh worker.
  virtual void restart() = 0;

  /// The next run is made even if it is the same as the last.
  virtual void forget_answer() {}

  /// The `fresh_byte` of a first look, whose failures are confirmed later.
  std::optional<int> quick_byte() const { return quick_byte_; }
  /// Pays for filling memory in first looks too, so that what ran earlier cannot change a verdict.
  void always_fill_memory() { quick_byte_ = usual_fresh_byte; }

  /// The build of --baseline, or null. What fails there too is no failure here.
  std::unique_ptr<Target> baseline;
  /// How often a case must pass in order to count as passing. It is more than once while a race is looked
  /// into.
  int tries = 1;
  /// And for how long.
  double try_seconds = 0;
  /// The most `Mode::patience` that any run gets.
  double patience = 1;
  /// Whether every run is a first look.
  bool is_hasty = false;
  /// Whether the case at hand may be run in the cheap way, and whether runs are made so now. See
  /// screening.hpp.
  bool may_screen = false;
  bool screens = false;
  /// As the user has set them.
  int threads = 1;
  /// Whether the graph runs in several threads, so that it may race.
  bool is_threaded(const Graph& graph) const {
    return threads > 1 || (!traits().variations.empty() && asks_for_threads(graph));
  }

 private:
  std::optional<int> quick_byte_ = any_memory;
};

}  // namespace jostle
