#pragma once

#include "compiler/findings/agreement.hpp"
#include "compiler/findings/known.hpp"
#include "compiler/settings.hpp"
#include "protocol/fuzzer.hpp"

namespace jostle {

/// For a case that is not investigated.
CaseReport report_of(const Judgement& judgement);

/// Whether a failure of the stock way can be looked into in the cheap one.
bool shows_when_screened(Trial& trial, const Judgement& judgement, Target& target);

/// Turns a failure into a new finding, or into a count of one that it knows.
class Investigator {
 public:
  /// `origin` goes into every finding.json.
  Investigator(Settings settings, Targets targets, bool watches_code, Json origin);

  /// A fault that is found again gets the id under which the user accepted it.
  void accept(const std::string& id, const Json& pattern);
  void list(const std::string& id);
  void learn(const std::string& id, const Json& pattern);
  /// For a run whose findings must not depend on its shards.
  void count_no_sightings();

  CaseReport investigate(Target& target, Failure suspect, std::int64_t index, Supervisor& supervisor);

 private:
  /// A reduced failure, and the finding that it belongs to.
  struct Diagnosis {
    Failure reduced;
    Pattern pattern;
    Agreement agreement;
    KnownFindings::Identity identity;
  };

  /// The findings of each target that a `CaseReport::pattern` is about.
  std::vector<KnownFindings*> concerned_by(const Json& pattern);
  /// The report on a diagnosis, with the finding if the run lacks that, or has it in a less severe form.
  CaseReport report_on(Diagnosis diagnosis, Target& target, std::int64_t index);
  /// Or else the verdict, if a closer look finds no failure.
  std::variant<Diagnosis, Judgement> diagnose(Failure failure, Target& target, Supervisor& supervisor,
                                              const std::set<std::string>& wider_than = {});
  /// The same, unless it is accepted and one of its controls shows a fault that the run does not have yet.
  Diagnosis widest(Diagnosis diagnosis, Target& target, Supervisor& supervisor,
                   std::set<std::string> narrower = {});

  Settings settings_;
  Targets targets_;
  bool watches_code_;
  Json origin_;
  /// By the target's name.
  std::map<std::string, KnownFindings> known_;
};

}  // namespace jostle
