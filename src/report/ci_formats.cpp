#include "report/ci_formats.hpp"

#include <fmt/ranges.h>
#include "base/home.hpp"
#include "base/layout.hpp"
#include "base/markdown.hpp"
#include "base/random.hpp"
#include "campaign/front.hpp"
#include "report/shortfall.hpp"
#include "report/summary.hpp"
#include "report/svg.hpp"

namespace jostle {
namespace {

/// GitHub drops a job's summary of more than 1 MiB.
constexpr std::size_t most_rows = 200;

std::string percent_encoded(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    encoded += std::isalnum(byte) != 0 || mentions(kept, {&letter, 1}) ? std::string(1, letter)
                                                                       : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

/// SARIF reads braces as placeholders, and `[text](target)` as a link.
Json sarif_message(const std::string& text) {
  return {{"text",
           replaced(replaced(replaced(printable(without_home(text)), "{", "{{"), "}", "}}"), "](", "] (")}};
}

/// GitHub knows an alert by its rule, its path and one fingerprint, so none of them may depend on the run.
Json sarif_result(const Digest::Item& item) {
  const Finding& finding = item.finding;
  const fs::path file = fs::path(findings_folder) / finding.id / "report.md";
  const Json place{
      {"artifactLocation", {{"uri", percent_encoded(file.string(), "/-._~")}, {"uriBaseId", "RUN"}}},
      {"region", {{"startLine", 1}}}};
  return {{"ruleId", finding.id},
          {"level", "error"},
          {"message", sarif_message(fmt::format("{}: {}\n{}\n{}\nSee {}", item.run->target(), finding.title,
                                                item.detail(), item.standing(), item.folder().string()))},
          {"locations", Json::array({{{"physicalLocation", place}}})},
          {"partialFingerprints",
           {{"primaryLocationLineHash", fmt::format("{:016x}:1", stable_hash(finding.id))},
            {"jostleFindingId/v1", finding.id}}},
          {"baselineState", "new"},
          {"occurrenceCount", finding.count},
          {"suppressions", Json::array()},
          {"properties",
           {{"id", finding.id},
            {"kind", finding.kind},
            {"severity", finding.severity},
            {"fuzzer", item.run->options[option::fuzzer]}}}};
}

std::string cell(const std::string& text) { return escape_markdown(one_line(without_home(text), 300)); }

std::string link_cell(const std::string& link) {
  const bool is_web = link.starts_with("https://") || link.starts_with("http://");
  return is_web ? "<" + percent_encoded(link, "/-._~:?#@!$&+,;=%") + ">" : cell(link);
}

std::string xml_text(const std::string& text) { return escape_markup(without_home(text)); }

void hide_home_in(Json& json) {
  if (json.is_string()) json = without_home(json.get<std::string>());
  if (!json.is_structured()) return;
  for (const auto& [key, value] : json.items()) {
    // From within the home folder, a program can still open the path as it stands.
    static const fs::path here = fs::current_path();
    static const bool is_at_home = without_home(here).starts_with('~');
    if (key == "path" && is_at_home && without_home(value.get<std::string>()).starts_with('~'))
      value = fs::proximate(value.get<fs::path>());
    hide_home_in(value);
  }
}

}  // namespace

std::string markdown_table(std::string_view heading, const std::vector<std::string>& header,
                           const std::vector<std::vector<std::string>>& rows) {
  if (rows.empty()) return "";
  std::string text = fmt::format("\n### {}\n\n| {} |\n|{}|\n", heading, fmt::join(header, " | "),
                                 fmt::join(std::vector<std::string>(header.size(), "---"), "|"));
  for (const auto& row : std::span(rows).first(std::min(rows.size(), most_rows)))
    text += fmt::format("| {} |\n", fmt::join(row, " | "));
  return rows.size() > most_rows ? text + fmt::format("\nAnd {} more.\n", rows.size() - most_rows) : text;
}

std::string junit_of(std::span<const TestCase> tests) {
  std::vector<std::string> lines;
  std::map<TestCase::Result, int> counts;
  double seconds = 0;
  for (const TestCase& test : tests) {
    constexpr std::array tags{"", "failure", "error", "skipped"};
    const std::string tag = tags.at(static_cast<std::size_t>(test.result));
    const std::string type = test.type.empty() ? "" : fmt::format(R"( type="{}")", xml_text(test.type));
    std::string body = tag.empty() ? ""
                                   : fmt::format(R"(<{0}{1} message="{2}">{3}</{0}>)", tag, type,
                                                 xml_text(test.message), xml_text(test.detail));
    if (!test.output.empty()) body += fmt::format("<system-out>{}</system-out>", xml_text(test.output));
    lines.push_back(
        fmt::format(R"(    <testcase classname="jostle.{}" name="{}" time="{:.3f}">{}</testcase>)",
                    xml_text(test.group), xml_text(test.name), test.seconds, body));
    ++counts[test.result];
    seconds += test.seconds;
  }
  using enum TestCase::Result;
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jostle" tests="{0}" failures="{1}" errors="{5}" time="{3:.3f}">
  <testsuite name="jostle" tests="{0}" failures="{1}" errors="{5}" skipped="{2}" time="{3:.3f}">
{4}
  </testsuite>
</testsuites>
)",
                     tests.size(), counts[failure], counts[skipped], seconds, fmt::join(lines, "\n"),
                     counts[error]);
}

void hide_words(History& run) {
  if (!run.front().quotes_data(run)) return;
  for (Finding& finding : run.totals.findings) {
    try {
      finding.title =
          one_line(without_home(run.front().public_title(read_unlinked_record(run.folder_of(finding)))));
    } catch (const std::exception&) {
      finding.title = "A finding whose files cannot be read";
    }
  }
}

std::string to_json_report(std::span<const History> runs) {
  Json report = runs_json(runs);
  hide_home_in(report);
  return to_text(report) + "\n";
}

bool is_report(std::string_view text) {
  // How each format starts, and what only Jostle writes in it.
  constexpr auto marks = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"{\n  \"$schema\"", R"("name": "Jostle")"},
      {"<?xml", R"(<testsuites name="jostle")"},
      {"## Jostle: ", "\n- Fuzzed "},
      {"## Jostle: ", "\n- Scored "},
      {R"({"cases":)", R"("new_findings":)"},
      {"<!doctype html>", "style-src 'unsafe-inline'; img-src data: file: 'self'"},
  });
  return std::ranges::any_of(
      marks, [&](const auto& mark) { return text.starts_with(mark.first) && mentions(text, mark.second); });
}

std::string to_sarif(const Digest& digest) {
  Json results = Json::array();
  Json rules = Json::array();
  Json notes = Json::array();
  const auto notify = [&](const char* level, const std::string& text) {
    notes.push_back({{"level", level}, {"message", sarif_message(text)}});
  };
  for (const std::string& shortfall : digest.shortfalls)
    notify("error", "Too little was judged on " + shortfall);
  for (const Digest::Item& item : digest.items) {
    // GitHub opens an alert for every result, even a suppressed one.
    if (item.known) {
      notify("note", fmt::format("{} is known: {}", item.finding.id, item.known->justification()));
      continue;
    }
    results.push_back(sarif_result(item));
    rules.push_back(
        {{"id", item.finding.id}, {"shortDescription", sarif_message(one_line(item.finding.title))}});
  }
  for (const Acceptance& entry : digest.fixed) notify("note", entry.id + " is known, but no longer fails");
  const Json invocation{{"executionSuccessful", digest.shortfalls.empty()},
                        {"toolExecutionNotifications", notes}};
  const Json run{{"tool", {{"driver", {{"name", "Jostle"}, {"version", jostle_version}, {"rules", rules}}}}},
                 {"invocations", Json::array({invocation})},
                 {"results", results}};
  return to_text(
             {{"$schema",
               "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"},
              {"version", "2.1.0"},
              {"runs", Json::array({run})}},
             2) +
         "\n";
}

std::string to_junit(const Digest& digest) {
  using enum TestCase::Result;
  std::vector<TestCase> tests;
  // A suite without tests counts as a failure on some services.
  for (const History& run : digest.runs) {
    const std::string shortfall = shortfall_of(run);
    tests.push_back({run.options[option::fuzzer], "fuzz " + run.target(), shortfall.empty() ? success : error,
                     "nothing-judged", "Too little was judged: " + shortfall, "",
                     fmt::format("Judged {} in {}", counted(run.totals.cases, "case"), run.folder.string()),
                     run.totals.seconds});
  }
  for (const Digest::Item& item : digest.items) {
    const std::string fuzzer = item.run->options[option::fuzzer];
    tests.push_back(
        item.known
            ? TestCase{fuzzer, item.finding.id, skipped, "", "Known: " + item.known->justification()}
            : TestCase{fuzzer, item.finding.id, failure, item.finding.kind, one_line(item.finding.title),
                       item.detail() + "\n" + item.standing() + "\n" + item.folder().string()});
  }
  for (const Acceptance& entry : digest.fixed)
    tests.push_back({.group = "fixed", .name = entry.id, .output = "Known, but no longer fails"});
  return junit_of(tests);
}

std::string to_markdown(const Digest& digest) {
  std::string text =
      fmt::format("## Jostle: {}\n\n", digest.new_count() > 0 ? counted(digest.new_count(), "new finding")
                                       : digest.shortfalls.empty() ? "no new findings"
                                                                   : "failed, as too little was judged");
  for (const std::string& shortfall : digest.shortfalls)
    text += fmt::format("- **Too little was judged** on {}\n", cell(shortfall));
  for (const History& run : digest.runs) {
    text += fmt::format("- Fuzzed {}: {} in {:.0f} s, seed {}\n", cell(run.target()),
                        counted(run.totals.cases, "case"), run.totals.seconds,
                        to_text(run.options.json(option::seed)));
  }
  for (const std::string& remark : digest.remarks()) text += fmt::format("- {}\n", cell(remark));
  const bool has_notes =
      std::ranges::any_of(digest.items, [](const auto& item) { return item.releases || item.occurs(); });
  Names header{"Finding", "Cases", "Kind", "Title", "Severity"};
  if (has_notes) header.insert(header.end(), {"Releases", "Occurs in"});
  std::vector<std::vector<std::string>> fresh;
  std::vector<std::vector<std::string>> known;
  for (const Digest::Item& item : digest.items) {
    const Finding& finding = item.finding;
    const std::string count = std::to_string(finding.count);
    if (item.known) {
      known.push_back({cell(finding.id), count, cell(item.known->reason), link_cell(item.known->link)});
      continue;
    }
    fresh.push_back({cell(finding.id), count, cell(finding.kind), cell(finding.title),
                     fmt::to_string(finding.severity), cell(item.releases_in_words()),
                     cell(fmt::to_string(fmt::join(item.occurrences_in_words(), "; ")))});
    fresh.back().resize(header.size());
  }
  const auto entries = [](std::string_view heading, const std::vector<Acceptance>& all) {
    std::vector<std::vector<std::string>> rows;
    rows.reserve(all.size());
    for (const Acceptance& entry : all)
      rows.push_back({cell(entry.id), cell(entry.reason), link_cell(entry.link)});
    return markdown_table(heading, {"Finding", "Reason", "Link"}, rows);
  };
  return text + markdown_table("New", header, fresh) + entries("No longer failing", digest.fixed) +
         markdown_table("Known", {"Finding", "Cases", "Reason", "Link"}, known) +
         entries("Known, not seen and not replayed", digest.unseen);
}

}  // namespace jostle
