// Brings program files before PyTorch's compilers. python/jostle/library/compiled is the other end.
#pragma once

#include <cmath>

#include "library/grow/sketch.hpp"
#include "library/run/executor.hpp"
#include "protocol/baseline.hpp"

namespace jostle::library {

/// The stage of the compiler that is at fault if this is the first tier that fails.
std::string stage_of(const std::string& tier);

/// Grown programs are small, so a part of the memory cap serves them, and ends a runaway sooner. Only g++ and
/// a GPU's driver need all of it.
double memory_share_when_grown(const Request& request);

struct Judgement {
  std::optional<Fault> fault;
  /// How many calls were compared, and why any later ones were not.
  int calls = 0;
  std::string problem;
  /// By signal, such as `lowerings`.
  std::map<std::string, Words> reached;
  /// Those of the compiler that could be switched off.
  Words parts;
  /// Whether the `problem` is the compiler's word that it lacks something.
  bool is_lack = false;

  bool passes() const { return !fault && calls > 0; }
};

class Judge {
 public:
  /// Throws InputError or SystemError, also if nothing can be compiled on this machine.
  /// If it `exports`, the ONNX exporter takes the place of `torch.compile`.
  Judge(const RunnerSettings& settings, std::string device, bool exports = false);

  Json build() { return executor_.build(); }
  /// Those that work in the build at hand, from the cheapest. Each does all that the one before it does.
  Words tiers();
  const std::string& device() const { return device_; }
  /// {"totals", "groups"}: what there is to reach, by signal, and the harvested rules.
  Json describe();

  /// Unless it `prunes`, nothing is removed. Empty if it is not Python.
  Program clean(const std::string& text, bool prunes = true);
  /// `most_seconds` may lower the cap on its time.
  Judgement judge(const std::string& text, Way way, double most_seconds = HUGE_VAL);
  /// What the baseline makes of a text that has the `fault` here. Without a baseline, it `passes`.
  Precedent precedent(const std::string& text, Way way, const Fault& fault, double most_seconds = HUGE_VAL);
  TrialResult try_out(const Trial& trial);
  /// By statement, expressions that can stand for its value.
  std::map<std::size_t, Words> stand_ins(const Program& program);
  /// As `parts_of` in parts.py. Null if the file does not run.
  Json parts(const std::string& text, const std::string& owner);
  /// As `graphs_of` there.
  Words graphs(const std::string& text);

  std::string reproducer(const Program& program, const Fault& fault, Way way);
  Fault run_script(const std::string& script) { return executor_.run_script(script); }

  /// Where the user's file lies that texts come from, if they do.
  std::string file;
  /// Whether texts are grown, and so get less memory.
  bool are_grown = false;
  /// The build of --baseline, or null.
  std::unique_ptr<Judge> baseline;

 private:
  ForkReport fork(Request request, bool stays, double most_seconds = HUGE_VAL);

  Executor executor_;
  std::string device_;
  bool is_trusted_;
  int judged_in_fork_ = 0;
};

}  // namespace jostle::library
