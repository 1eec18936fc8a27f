#pragma once

#include "library/compiled/known_faults.hpp"
#include "library/grow/rules.hpp"
#include "protocol/fuzzer.hpp"

namespace jostle::library {

struct TriageSettings {
  /// What every finding.json of the run has, with the `fuzzer`. It may replace the `target`.
  Json origin;
  /// As `option::accepted`.
  FindingPatterns accepted;
  int attempts;
};

/// Takes a program file's fault to a finding: matches it with the known ones, or reduces and confirms it.
class FileTriage {
 public:
  FileTriage(Judge& judge, const Rules& rules, TriageSettings settings)
      : judge_(judge), rules_(rules), settings_(std::move(settings)) {}

  /// Sets the report's finding, or skips it with the reason.
  void examine(Diagnosis diagnosis, std::int64_t index, Supervisor& supervisor, CaseReport& report);

  KnownFaults known;

 private:
  /// The known fault that the program has, if it passes without that fault's operations.
  const KnownFaults::Entry* explain(const Diagnosis& diagnosis);
  std::string identify(const FaultPattern& pattern) const;

  Judge& judge_;
  const Rules& rules_;
  TriageSettings settings_;
};

}  // namespace jostle::library
