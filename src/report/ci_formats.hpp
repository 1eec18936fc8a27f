// A digest in the formats that CI services read.
#pragma once

#include "report/digest.hpp"

namespace jostle {

struct TestCase {
  enum class Result : std::uint8_t { success, failure, error, skipped };

  std::string group;
  std::string name;
  Result result = Result::success;
  /// These three are left out for a success.
  std::string type;
  std::string message;
  std::string detail;
  std::string output;
  double seconds = 0;
};

std::string junit_of(std::span<const TestCase> tests);

/// Of cells that are Markdown already. It is empty without rows, and cut short if they are many.
std::string markdown_table(std::string_view heading, const std::vector<std::string>& header,
                           const std::vector<std::vector<std::string>>& rows);

/// The title of a text's finding quotes the user's data. This gives it one that does not.
void hide_words(History& run);

/// SARIF 2.1.0. Each result points at its report.md, by its path in the run.
std::string to_sarif(const Digest& digest);
/// A new finding is a failure, and a known one is skipped.
std::string to_junit(const Digest& digest);
/// For a job's summary or a comment.
std::string to_markdown(const Digest& digest);
/// As `runs_json`, with no path that names the home folder.
std::string to_json_report(std::span<const History> runs);

/// Whether `text` is a report of Jostle's, in one of these formats or as a page.
bool is_report(std::string_view text);

}  // namespace jostle
