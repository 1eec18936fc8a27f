#include "protocol/write_up.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <regex>

#include "base/home.hpp"
#include "base/layout.hpp"
#include "base/markdown.hpp"
#include "protocol/build.hpp"

namespace jostle {

namespace {

/// Keeps what a title has in backticks as code, if that is plain.
std::string heading_of(const std::string& title) {
  static const std::regex code(R"(`[\w=.,"+\[\] -]+`)");
  std::string rest = one_line(without_home(title), 4096);
  std::string heading;
  for (std::smatch span; std::regex_search(rest, span, code); rest = span.suffix())
    heading += escape_markdown(span.prefix().str()) + span.str();
  return heading + escape_markdown(rest);
}

}  // namespace

Finding written_up(Finding finding, const Grade& grade, std::string_view fuzzer, Json fields,
                   const std::vector<ReportSection>& sections) {
  finding.severity = grade.severity;
  fields.update({{"format", finding_format},
                 {"jostle", jostle_version},
                 {"fuzzer", fuzzer},
                 {"id", finding.id},
                 {"kind", finding.kind},
                 {"severity", grade.severity},
                 {"title", finding.title}});
  std::string report = fmt::format("# {}\n\nSeverity: {}, since {}.\n", heading_of(finding.title),
                                   grade.severity, escape_markdown(grade.reason));
  if (fields.contains("baseline")) {
    fields["regression"] = true;
    report += fmt::format("It is a regression: {} {} this case.\n",
                          escape_markdown(fields.at("baseline").get<Build>().identity()),
                          fields.contains("new_feature") ? "cannot run" : "does not fail");
  }
  const bool is_reduced = fields.value("reduced", true);
  if (!is_reduced) report += "The case is not fully reduced, so the fault may not need all of it.\n";
  finding.files["finding.json"] = to_text(fields, 2) + "\n";

  report += "\n";
  for (const auto& [heading, text] : sections) {
    if (!text.empty()) report += (heading.empty() ? "" : fmt::format("## {}\n\n", heading)) + text + "\n";
  }
  report +=
      fmt::format("Found {}by Jostle {}.\n",
                  is_reduced && finding.files.contains("repro.py") ? "and reduced " : "", jostle_version);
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
