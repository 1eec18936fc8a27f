#include "protocol/write_up.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#include "base/home.hpp"
#include "base/layout.hpp"
#include "base/markdown.hpp"

namespace jostle {

Finding written_up(Finding finding, std::string_view fuzzer, Json fields,
                   const std::vector<ReportSection>& sections) {
  fields.update({{"format", finding_format},
                 {"jostle", jostle_version},
                 {"fuzzer", fuzzer},
                 {"id", finding.id},
                 {"kind", finding.kind},
                 {"title", finding.title}});
  finding.files["finding.json"] = to_text(fields, 2) + "\n";

  std::string report = fmt::format("# {}\n\n", escape_markdown(one_line(without_home(finding.title), 4096)));
  for (const auto& [heading, text] : sections) {
    if (!text.empty()) report += (heading.empty() ? "" : fmt::format("## {}\n\n", heading)) + text + "\n";
  }
  report += fmt::format("Found {}by Jostle {}.\n", finding.files.contains("repro.py") ? "and reduced " : "",
                        jostle_version);
  finding.files["report.md"] = without_home(report);
  return finding;
}

std::string symptom_of(std::string detail, const Names& frames) {
  for (const std::string& frame : frames) detail += "\n  in " + frame;
  return detail;
}

ReportSection build_tested(const Names& lines) {
  utsname system{};
  uname(&system);
  ReportSection section{"Build tested"};
  for (const std::string& line : lines)
    section.text += fmt::format("- {}\n", escape_markdown(one_line(line)));
  section.text += fmt::format("- {} {}\n", system.sysname, system.machine);
  return section;
}

}  // namespace jostle
