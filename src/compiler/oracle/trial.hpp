#pragma once

#include "compiler/oracle/oracle.hpp"

namespace jostle {

/// A case that is ready to be run on a target and judged.
struct Trial {
  /// Runs the reference, writes the model and validates it. Throws a NoAnswer.
  explicit Trial(Graph source, std::int64_t element_limit = max_elements);
  /// For a model that was validated as the user wrote it.
  Trial(Graph source, std::string source_model);

  Graph graph;
  Oracle oracle;
  std::string model;

  Judgement run(Target& target, const Mode& mode, int members = all_members);
  /// Runs it with optimisation off and on, and gives the verdict on both.
  Judgement examine(Target& target, int members = all_members, int fresh_byte = usual_fresh_byte);
  /// A cheap first look, whose failures are only suspicions. Unless `both_modes` is set, a case that passes
  /// with optimisation on is not run with it off.
  Judgement screen(Target& target, bool both_modes);
};

}  // namespace jostle
