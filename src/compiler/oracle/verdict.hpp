#pragma once

#include <string>
#include <vector>

#include "protocol/verdict.hpp"

namespace jostle {

struct Judgement {
  Verdict verdict = Verdict::pass;
  std::string detail;
  /// For a failure, whether it shows only with optimisation on.
  bool needs_optimizer = false;
  std::vector<std::string> frames;
  /// As in an `Outcome`.
  std::string stage;
  /// Whether the answer was accepted only by an allowance as large as much of one of its outputs.
  bool is_loose = false;
  /// Whether it is inconclusive because the outputs hold no finite number.
  bool is_blank = false;
  /// For `partial`.
  int judged_nodes = 0;
  int nodes = 0;
  /// As in an `Outcome`.
  bool exceeds_memory = false;
  /// The failure, if it is inconclusive because the baseline fails too.
  std::optional<Verdict> shared;
  /// For an error, whether the target calls the case unsupported, although its baseline runs it.
  bool is_lost_support = false;
  /// For a failure, whether other runs of the case gave other outputs.
  bool is_race = false;
  /// Whether it passed although a float32 output is off by a fifth of a percent of its largest element.
  bool is_coarse = false;
  /// Whether it is inconclusive because the target is right only with its shortcuts off.
  bool is_traded = false;
  /// For a failure, whether the target rewrites models, and the label of the one at fault if it wrote
  /// several.
  bool is_of_rewrite = false;
  std::string label;

  /// The detail, with the crashing function and the need for the optimiser.
  std::string in_words() const {
    return detail + (frames.empty() ? "" : " in " + frames.front()) +
           (label.empty() ? "" : " (in " + label + ")") +
           (needs_optimizer && !is_of_rewrite ? " (only with optimisation on)" : "") +
           (is_race ? " (not in every run)" : "");
  }
  bool failed() const { return is_failure(verdict); }
  /// Whether the target ran the case and nothing was wrong with the answer.
  bool accepted() const { return verdict == Verdict::pass || verdict == Verdict::inconclusive; }
};

}  // namespace jostle
