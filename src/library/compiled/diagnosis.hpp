// From a program file that fails to what a maintainer needs: its stage, a small form, and a script.
#pragma once

#include "library/compiled/judge.hpp"
#include "library/compiled/moves.hpp"
#include "protocol/severity.hpp"

namespace jostle::library {

/// Whether a smaller program that shows `now` still shows `before`.
bool is_same_failure(const Fault& before, const Fault& now);

/// For an exception, its type, its first words and where it was raised. Otherwise empty.
std::string error_signature(const Fault& fault);

/// Those of the program, and of how it is compiled.
std::set<std::string> features_of(const Program& program, const Way& way);

enum class Confirmation : std::uint8_t { fails, passes, unclear };

class Diagnosis {
 public:
  Diagnosis(Judge& judge, Program failing, Way how, Fault seen)
      : program(std::move(failing)), way(std::move(how)), fault(std::move(seen)), judge_(judge) {}

  /// Whether the text fails in the same way, and not on the baseline. It is then that fault that is kept.
  bool shows(const std::string& text, const Way& how, double most_seconds = HUGE_VAL);
  /// Moves to the first tier that fails, and to default sizes if they do too.
  void find_stage();
  void reduce_coarsely(int attempts);
  void reduce_finely(int attempts);
  /// Sets the `part` whose absence cures it, if there is one.
  void find_part();
  /// Takes ordinary values, types and sizes, if the fault shows on those too.
  void make_ordinary();
  Grade grade() const;
  /// By repeating the program on both sides, and then the `script`, if it has one yet.
  Novelty novelty();
  /// Writes the `script`. Then runs that in a fresh interpreter.
  Confirmation confirm();

  std::string stage() const { return stage_of(way.tier); }
  std::set<std::string> features() const { return features_of(program, way); }

  Program program;
  Way way;
  Fault fault;
  /// As "SUBSYSTEM: NAME".
  std::string part;
  std::string script;
  /// The baseline's. It `fails` once the fault has shown there, as what that cannot run was taken away.
  Precedent precedent = Precedent::passes;
  /// Whether the coarse reduction has run to its end.
  bool is_reduced = false;

 private:
  /// The same way, in another tier.
  Way in_tier(const std::string& tier) const {
    return {.tier = tier, .dynamic = way.dynamic, .is_strict = way.is_strict};
  }
  /// False if it ran out of attempts.
  bool reduce_by(std::vector<Move> (*moves)(const StandIns&), int attempts);

  Judge& judge_;
  Words parts_;
  /// The most seconds that a text has taken to show the fault.
  std::optional<double> slowest_;
};

}  // namespace jostle::library
