#include "library/findings/write_up.hpp"

#include <fmt/ranges.h>

#include "base/home.hpp"
#include "base/markdown.hpp"
#include "library/findings/signature.hpp"
#include "protocol/write_up.hpp"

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
  finding.files = {{"program.py", source}, {"repro.py", script}};
  Json record{{"library", fact("name")}, {"signature", signature},
              {"api", fault.api},        {"oracle", fault.oracle.empty() ? "crash" : fault.oracle},
              {"detail", fault.detail},  {"frames", fault.frames},
              {"program", program.text}, {"statement", place},
              {"target", build}};
  record.update(origin);
  const bool shows_place = !place.empty() && program.statements.size() > 1;
  return written_up(
      finding, "library", record,
      {{"What happens", fenced(symptom_of(fault.detail, fault.frames))},
       {"Program", fenced(source, "python") +
                       (shows_place ? "\nIt first goes wrong in:\n\n" + fenced(place, "python") : "")},
       {"To reproduce", fenced(script, "python")},
       build_tested({catalogue.title + " " + fact("revision"), "Fingerprint " + fact("fingerprint")})});
}

}  // namespace jostle::library
