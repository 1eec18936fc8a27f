#include "compiler/findings/write_up.hpp"

#include <ranges>

#include "base/markdown.hpp"
#include "compiler/findings/listing.hpp"
#include "compiler/findings/rewritten.hpp"
#include "compiler/findings/trigger.hpp"
#include "protocol/tunables.hpp"
#include "protocol/write_up.hpp"
#include "targets/options.hpp"

namespace jostle {
namespace {

constexpr std::int64_t wrong_elements_shown = 8;
/// GitHub takes a report of 65,536 characters.
constexpr std::size_t longest_script_shown = 40000;

/// The first few, each as {"element", "expected", "actual"}.
Json wrong_elements(Failure& failure, const Outcome& outcome) {
  Json rows = Json::array();
  Oracle& oracle = failure.trial.oracle;
  const std::vector<Tensor> parts = parts_of(outcome.outputs);
  for (std::size_t i = 0; i < parts.size() && parts.size() == oracle.part_names().size(); ++i) {
    const Tensor& want = oracle.envelopes()[i].rounded();
    const Tensor& got = parts[i];
    const std::string name = one_line(oracle.part_names()[i]);
    if (got.type != want.type || got.shape() != want.shape()) {
      rows.push_back({{"element", name}, {"expected", describe_type(want)}, {"actual", describe_type(got)}});
      continue;
    }
    for (const std::int64_t element : oracle.wrong_elements(i, got) | std::views::take(wrong_elements_shown))
      rows.push_back({{"element", name + describe_position(got, element)},
                      {"expected", want.text_at(element)},
                      {"actual", got.text_at(element)}});
  }
  return rows;
}

std::string describe_wrong_elements(const Failure& failure, const Json& elements) {
  std::string rows;
  for (const Json& row : elements) {
    const auto cell = [&](const char* key) { return escape_markdown(row.at(key).get<std::string>()); };
    rows += fmt::format("| {} | {} | {} |\n", cell("element"), cell("expected"), cell("actual"));
  }
  if (failure.reads_fresh_memory) rows += "\nThe wrong values come from uninitialised memory.\n";
  return rows.empty() ? "" : "\n| Element | Expected | Actual |\n|---|---|---|\n" + rows;
}

std::string describe_stage(const Failure& failure, const std::string& stage, const Target& target) {
  const Traits& traits = target.traits();
  const std::string lead = fmt::format("Stage: {}.", stage);
  if (!failure.judgement.needs_optimizer)
    return traits.unoptimized.empty() ? lead : fmt::format("{} It happens {}.", lead, traits.unoptimized);
  return fmt::format(
      "{} It happens {}, and not {}. {}", lead, target.optimized(failure.trial.graph), traits.unoptimized,
      failure.pass.empty() ? "No single pass is to blame."
                           : fmt::format("Disabling `{}` alone cures it.", one_line(failure.pass)));
}

/// `given` are the user's, which reduction cannot do without.
std::string describe_settings(const Graph& graph, const SettingValues& given, const Traits& traits) {
  const auto sentence = [](std::string_view lead, const SettingValues& settings) {
    Names pairs;
    for (const auto& [key, value] : settings)
      pairs.push_back(fmt::format("`{}={}`", one_line(key), one_line(value)));
    return pairs.empty() ? "" : fmt::format("{} {}.\n", lead, join_with_and(pairs));
  };
  SettingValues others = given;
  std::erase_if(others, [&](const auto& each) {
    return graph.settings.contains(each.first) ||
           !(traits.takes.contains(each.first) || each.first.starts_with(session_prefix));
  });
  return sentence(graph.settings.size() > 1 ? "It needs the settings" : "It needs the setting",
                  graph.settings) +
         sentence("It was found with", others);
}

Json list_agreement(Targets all, const Agreement& agreement) {
  Json rows = Json::array();
  for (const Judgement& judgement : agreement.judgements) {
    const Build& build = all[rows.size()]->build();
    rows.push_back({{"target", build.name},
                    {"version", build.version},
                    {"verdict", format_as(judgement.verdict)},
                    {"detail", one_line(judgement.detail)}});
  }
  return rows;
}

std::string describe_agreement(const Json& record) {
  if (record.at("agreement").empty()) return {};
  std::string text = "| Target | Verdict | Detail |\n|---|---|---|\n";
  for (const Json& row : record.at("agreement")) {
    const auto cell = [&](const char* key) {
      return escape_markdown(one_line(row.at(key).get<std::string>(), 160));
    };
    text += fmt::format("| {} {} | {} | {} |\n", cell("target"), cell("version"), cell("verdict"),
                        cell("detail"));
  }
  if (record.at("blames") != reference_name) return text;
  return text +
         "\nEvery target fails in the same way. Check the reference against the specification before you "
         "file this.\n";
}

std::vector<ReportSection> sections_of(const Finding& finding, const Failure& failure, const Pattern& pattern,
                                       const Json& record, const Target& target,
                                       const std::string& rewritten) {
  const Build& build = target.build();
  const Graph& graph = failure.trial.graph;
  const std::string& script = finding.files.at("repro.py");
  return {
      {"What happens",
       fmt::format("{}{}\n{}\n", fenced(symptom_of(failure.judgement.detail, failure.judgement.frames)),
                   describe_wrong_elements(failure, record.at("elements")),
                   describe_stage(failure, record.at("stage"), target))},
      {"", target.tries > 1
               ? fmt::format("It does not fail every time, so run the script up to {} times.\n", target.tries)
               : ""},
      {"", describe_settings(graph, record.value("set", SettingValues()), target.traits())},
      {"Who agrees with the reference", describe_agreement(record)},
      {"Model", fenced(list_graph(graph, failure.trial.oracle.values()))},
      {fmt::format("What came back{}", failure.judgement.label.empty()
                                           ? ""
                                           : ", in " + escape_markdown(one_line(failure.judgement.label))),
       rewritten.empty() ? "" : fenced(rewritten)},
      {"The rule", rule_of(failure, pattern, target)},
      {"To reproduce", script.size() > longest_script_shown
                           ? "Run `repro.py`, which is too long to show here.\n"
                           : fenced(script, "python")},
      build_tested(
          {target.traits().title + " " + build.version,
           fmt::format("{} (fingerprint {})", fs::path(build.path).filename().string(), build.fingerprint)})};
}

}  // namespace

std::string finding_id(const Pattern& pattern, const std::string& culprit) {
  std::string subject = subject_of(pattern);
  std::erase_if(subject, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-'; });
  return fmt::format("{}-{:08x}", lower_case(subject), stable_hash(signature_of(pattern, culprit)) >> 32);
}

Finding write_up(const std::string& id, Failure& failure, const Pattern& pattern, Target& target, Targets all,
                 const Agreement& agreement, const Json& origin) {
  const Trial& trial = failure.trial;
  const Judgement& judgement = failure.judgement;
  const bool answers = judgement.verdict != Verdict::crash && judgement.verdict != Verdict::timeout;
  const Outcome all_models =
      answers ? target.run(trial.model, trial.graph, {.optimize = judgement.needs_optimizer}) : Outcome();
  const Outcome& outcome = all_models.labelled(judgement.label);

  const std::string culprit = agreement.culprit(target);
  Finding finding{id, pattern.verdict, title_of(failure, pattern, target)};
  if (all.size() > 1)
    finding.title = fmt::format(
        "{}: {}", agreement.is_unanimous ? "Suspect the reference, since on every target" : culprit,
        finding.title);
  const std::string placement =
      target.placement(trial.model, trial.graph, {.optimize = judgement.needs_optimizer});
  if (!placement.empty()) finding.title += fmt::format(" ({})", placement);
  finding.files["repro.py"] = repro_script(failure, outcome, target);
  const Json elements = wrong_elements(failure, outcome);
  for (auto& [name, contents] : trial.files()) {
    finding.files["case/" + name] = std::move(contents);
  }
  Json record{{"signature", signature_of(pattern, culprit)},
              {"detail", judgement.detail},
              {"frames", judgement.frames},
              {"needs_optimizer", judgement.needs_optimizer},
              {"pass", failure.pass},
              {"stage", stage_of(failure, target)},
              {"placement", placement},
              {"blames", agreement.is_unanimous ? reference_name : "target"},
              {"agreement", list_agreement(all, agreement)},
              {"operators", list_operators(trial.graph)},
              {"nodes", trial.graph.size()},
              {"opset", trial.graph.opset},
              {"graph", describe_graph(trial.graph, trial.oracle.values())},
              {"elements", elements},
              {"reduced", failure.is_reduced},
              {"stand_ins", stand_ins_of(failure, pattern, target)},
              {"types", other_types_of(failure, target)},
              {"target", target.build()}};
  if (target.baseline) record["baseline"] = target.baseline->build();
  if (failure.trial.precedent(target) == Precedent::cannot_run) record["new_feature"] = true;
  if (!trial.graph.settings.empty()) record["needs_settings"] = trial.graph.settings;
  if (target.tries > 1) record["tries"] = target.tries;
  if (judgement.is_lost_support) record["lost_support"] = true;
  const ShownModel rewritten = show_rewritten(outcome.rewritten, trial);
  if (!rewritten.listing.empty()) finding.files["rewritten.onnx"] = outcome.rewritten.model;
  if (!rewritten.graph.is_null()) record["rewritten_graph"] = rewritten.graph;
  record.update(origin);
  return written_up(finding, failure.grade, "compiler", record,
                    sections_of(finding, failure, pattern, record, target, rewritten.listing));
}

}  // namespace jostle
