// The frame of every finding's finding.json and report.md.
#pragma once

#include "protocol/finding.hpp"
#include "protocol/options.hpp"

namespace jostle {

struct ReportSection {
  /// Empty for what comes straight after the title.
  std::string heading;
  /// Markdown that ends with a line feed. A section without any is left out.
  std::string text;
};

/// Adds both files to the finding. Its record has the `fields` beside those that every `Record` has. With a
/// `baseline` among them it is a regression, and the report says so if it is not `reduced`.
Finding written_up(Finding finding, const Grade& grade, std::string_view fuzzer, Json fields,
                   const std::vector<ReportSection>& sections);

/// The `detail`, with the stack under it.
std::string symptom_of(std::string detail, const Names& frames);
/// Lists the `lines`, which are plain text, and this machine's system.
ReportSection build_tested(const Names& lines);

}  // namespace jostle
