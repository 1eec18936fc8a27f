#include "library/findings/write_up.hpp"

#include <fmt/ranges.h>
#include <sys/utsname.h>

#include "base/home.hpp"
#include "base/layout.hpp"
#include "base/markdown.hpp"
#include "library/findings/signature.hpp"

namespace jostle::library {
namespace {

std::string title_of(const Fault& fault, const Catalogue& catalogue) {
  const std::string subject = fault.api.empty() ? "A program" : one_line(fault.api, 80);
  const Oracle* oracle = catalogue.oracle(fault.oracle);
  if (!is_stop(fault.verdict))
    return fmt::format("{} gives another {} {}", subject, split(format_as(fault.verdict), "-").back(),
                       oracle != nullptr ? oracle->when : "");
  const std::string under = oracle != nullptr ? fmt::format(" ({} oracle)", oracle->name) : "";
  if (fault.verdict == Verdict::timeout) return subject + " hangs";
  if (fault.verdict == Verdict::crash)
    return fmt::format("{} crashes{}: {}", subject, under, one_line(without_home(fault.detail), 80));
  return fmt::format("{} fails internally{}: {}", subject, under, one_line(without_home(fault.detail), 110));
}

/// The statement that holds the faulty call.
std::string place_of(const Program& program, const Fault& fault) {
  const std::size_t site = fault.evidence.value("site", -1);
  const std::size_t index =
      site < program.calls.size() ? program.calls[site].statement : fault.evidence.value("statement", -1);
  return index < program.statements.size() ? program[program.statements[index].whole] : "";
}

}  // namespace

Finding write_up(const Program& program, const Fault& fault, const std::string& script,
                 const Catalogue& catalogue, const Json& build, const Json& origin) {
  const auto fact = [&](const char* key) { return one_line(build.at(key).get<std::string>()); };
  const std::string signature = fmt::format("{}: {}", fact("name"), signature_of(fault, catalogue));
  Finding finding{origin.at("id"), fmt::to_string(fault.verdict), title_of(fault, catalogue)};

  const std::string source = fmt::format("{}\n\n{}\n", fmt::join(catalogue.imports, "\n"), program.text);
  const std::string place = place_of(program, fault);
  std::string symptom = fault.detail;
  for (const std::string& frame : fault.frames) symptom += "\n  in " + frame;
  utsname system{};
  uname(&system);
  finding.files["program.py"] = source;
  finding.files["repro.py"] = script;
  finding.files["report.md"] = without_home(fmt::format(
      "# {}\n\n## What happens\n\n{}\n## Program\n\n{}{}\n## To reproduce\n\n{}\n"
      "## Build tested\n\n- {} {}\n- Fingerprint {}\n- {} {}\n\nFound and reduced by Jostle {}.\n",
      escape_markdown(finding.title), fenced(symptom), fenced(source, "python"),
      place.empty() || program.statements.size() == 1
          ? ""
          : "\nIt first goes wrong in:\n\n" + fenced(place, "python"),
      fenced(script, "python"), escape_markdown(catalogue.title), escape_markdown(fact("revision")),
      fact("fingerprint"), system.sysname, system.machine, jostle_version));
  Json record{{"format", finding_format}, {"fuzzer", "library"},
              {"library", fact("name")},  {"kind", finding.kind},
              {"title", finding.title},   {"signature", signature},
              {"api", fault.api},         {"oracle", fault.oracle.empty() ? "crash" : fault.oracle},
              {"detail", fault.detail},   {"frames", fault.frames},
              {"program", program.text},  {"statement", place},
              {"target", build},          {"jostle", jostle_version}};
  record.update(origin);
  finding.files["finding.json"] = to_text(record, 2) + "\n";
  return finding;
}

}  // namespace jostle::library
