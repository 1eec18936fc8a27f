#include "compiler/feedback/novelty.hpp"

#include "compiler/feedback/features.hpp"

namespace jostle {

void Novelty::note(const Trial& trial, const Outcome& outcome, CaseReport& report) {
  Coverage& coverage = report.coverage;
  for (const std::uint32_t block : outcome.blocks)
    coverage[part_names[static_cast<std::size_t>(blocks_->part_of(block))]].push_back(block);
  bool steers = signals_.code && !coverage.empty();
  const auto add = [&](const char* signal, std::uint64_t key) {
    if (!seen_.insert(key).second) return;
    coverage[signal].push_back(static_cast<std::int64_t>(key));
    steers = true;
  };
  for (const std::string& pass : outcome.rewrites) {
    for (const std::string& other : outcome.rewrites)
      add("rewrites", stable_hash(std::min(pass, other) + " " + std::max(pass, other)));
  }
  for (const std::uint64_t feature :
       signals_.operators ? features_of(trial.graph, trial.oracle.values()) : Features())
    add("operators", feature);
  if (coverage.empty()) return;
  report.corpus_case = trial.files();
  // Writing files is most of what a saved case costs, and the reference can give the outputs again.
  std::erase_if(report.corpus_case, [](const auto& file) { return mentions(file.first, "/output_"); });
  // Variants of a case that fails would mostly fail in the same way.
  if (steers && report.skipped.empty() && report.matched.empty())
    report.corpus_note = {
        {"in_optimizer", (signals_.code && coverage.contains("optimizer")) || coverage.contains("rewrites")}};
}

}  // namespace jostle
