#include "library/compiled/users_files.hpp"

#include <fmt/ranges.h>

#include "library/compiled/file_write_up.hpp"

namespace jostle::library {
namespace {

/// Nothing if it passes, and then `calls` is how many it has.
std::optional<Diagnosis> first_failure(Judge& judge, const std::string& text, int& calls) {
  std::string problem;
  // By default a size becomes symbolic once it changes, which is a third way for a file of several calls.
  for (const std::optional<bool> dynamic :
       {std::optional<bool>(), std::optional(true), std::optional(false)}) {
    if (dynamic == false && calls == 1) break;
    const Way way{judge.tiers().back(), dynamic};
    const Judgement judgement = judge.judge(text, way);
    if (judgement.fault) return Diagnosis(judge, {.text = text}, way, *judgement.fault);
    if (problem.empty()) problem = judgement.problem;
    if (judgement.calls == 0 && !dynamic) break;
    calls = std::max(calls, judgement.calls);
  }
  if (!problem.empty()) throw InputError("{}", problem);
  return std::nullopt;
}

/// The first of the `parts` that fails alone, and its shortest text that does.
std::optional<std::pair<Json, std::string>> failing_part(Diagnosis& probe, const Json& parts) {
  for (const Json& part : parts) {
    const Words texts = part.at("texts");
    if (!probe.shows(texts.back(), probe.way)) continue;
    const auto shortest = std::find_if(texts.begin(), texts.end() - 1,
                                       [&](const std::string& text) { return probe.shows(text, probe.way); });
    return std::pair(part, *shortest);
  }
  return std::nullopt;
}

/// Narrows the diagnosis to the innermost submodule that fails alone, and says where that is.
std::string locate(Judge& judge, Diagnosis& diagnosis) {
  const std::string whole = diagnosis.program.text;
  Words places;
  Json parts = judge.parts(whole, "");
  while (!parts.is_null()) {
    const auto inner = failing_part(diagnosis, parts.at("submodules"));
    if (!inner) break;
    places = {inner->first.at("place")};
    diagnosis.program.text = inner->second;
    parts = judge.parts(whole, inner->first.at("owner"));
  }
  Diagnosis probe = diagnosis;
  if (const auto line = parts.is_null() ? std::nullopt : failing_part(probe, parts.at("lines")))
    places.push_back(line->first.at("place"));
  return fmt::to_string(fmt::join(places, ", at "));
}

}  // namespace

CaseVerdict check_file(Judge& judge, const std::string& text) {
  int calls = 0;
  std::optional<Diagnosis> diagnosis = first_failure(judge, text, calls);
  if (!diagnosis) return {Verdict::pass};
  const Fault fault = diagnosis->fault;
  const int call = fault.evidence.value("call", 0);
  diagnosis->find_stage();
  const std::string place = locate(judge, *diagnosis);
  return {fault.verdict,
          fmt::format("{}{}{}; the fault is {}{}", call > 0 ? fmt::format("in call {}, ", call + 1) : "",
                      diagnosis->way.dynamic
                          ? fmt::format("with dynamic={}, ", *diagnosis->way.dynamic ? "True" : "False")
                          : "",
                      one_line(fault.detail, 400), where_in_compiler(*diagnosis),
                      place.empty() ? "" : ", and first shows in " + one_line(place, 300))};
}

ReducedFile reduce_file(Judge& judge, const std::string& text, int attempts) {
  int calls = 0;
  std::optional<Diagnosis> found = first_failure(judge, text, calls);
  if (!found) throw InputError("it does not fail, so there is nothing to reduce");
  ReducedFile result{*found, "", judge.clean(text, /*prunes=*/false).statements.size()};
  Diagnosis& diagnosis = result.diagnosis;
  diagnosis.find_stage();
  result.place = locate(judge, diagnosis);
  // A flat graph can be reduced much further than modules can.
  const bool has_modules =
      mentions(diagnosis.program.text, "Module") || result.place.starts_with("submodule");
  for (const std::string& graph : has_modules ? judge.graphs(diagnosis.program.text) : Words()) {
    if (!diagnosis.shows(graph, diagnosis.way)) continue;
    diagnosis.program.text = graph;
    break;
  }
  const Program pruned = judge.clean(diagnosis.program.text);
  diagnosis.program = diagnosis.shows(pruned.text, diagnosis.way)
                          ? pruned
                          : judge.clean(diagnosis.program.text, /*prunes=*/false);
  diagnosis.reduce_coarsely(attempts);
  diagnosis.reduce_finely(attempts / 4);
  diagnosis.make_ordinary();
  diagnosis.find_stage();
  diagnosis.find_part();
  if (diagnosis.confirm() == Confirmation::fails) return result;
  // A cheaper tier may have led to a form that the stock compiler gets right.
  found->program = judge.clean(text, /*prunes=*/false);
  found->reduce_coarsely(attempts);
  if (found->confirm() != Confirmation::fails)
    throw InputError("it fails under Jostle, and not in a script of its own: {}", found->fault.detail);
  return {*found, result.place, result.statements_before};
}

}  // namespace jostle::library
