#include "compiler/feedback/novelty.hpp"

namespace jostle {

void Novelty::note(const Trial& trial, const Outcome& outcome, CaseReport& report) const {
  if (outcome.blocks.empty()) return;
  for (const std::uint32_t block : outcome.blocks)
    report.coverage[part_names[static_cast<std::size_t>(blocks_->part_of(block))]].push_back(block);
  report.corpus_case = trial.files();
  // Writing files is most of what a saved case costs, and the reference can give the outputs again.
  std::erase_if(report.corpus_case, [](const auto& file) { return mentions(file.first, "/output_"); });
  // Variants of a case that fails would mostly fail in the same way.
  if (steers_ && report.skipped.empty() && report.matched.empty() && !report.deferred)
    report.corpus_note = {{"in_optimizer", report.coverage.contains("optimizer")}};
}

}  // namespace jostle
