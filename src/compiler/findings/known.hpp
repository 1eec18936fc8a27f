#pragma once

#include "compiler/findings/pattern.hpp"

namespace jostle {

/// The findings of a run so far, for telling cheaply that a failure is one of them. A symptom or a pattern
/// only nominates a finding. It matches when switching off its pass, or cutting out its nodes, cures the
/// case.
class KnownFindings {
 public:
  void add(const std::string& id, const Pattern& pattern);
  /// The finding that a freshly reduced pattern belongs to, given the id that it would have of its own.
  std::optional<std::string> find(const std::string& id, const Pattern& pattern, const Trial& reduced) const;

  /// The finding that explains the failure, or else what still fails once the known patterns are cut out.
  std::variant<std::string, Failure> explain(Failure failure, Target& target) const;

 private:
  std::vector<std::pair<std::string, Pattern>> patterns_;
};

}  // namespace jostle
