#include "report/experiments.hpp"

#include <fmt/ranges.h>

#include "base/layout.hpp"
#include "campaign/front.hpp"

namespace jostle {
namespace {

/// The approach, and whatever else tells the experiment from the others.
std::string name_of(const Experiment& experiment, const Experiments& all) {
  const auto differs = [&](const Json::json_pointer& key) {
    return std::ranges::any_of(all, [&](const Experiment& other) {
      return other.setup.value(key, Json()) != experiment.setup.value(key, Json());
    });
  };
  std::string name = experiment.setup.at("approach");
  if (differs("/build"_json_pointer)) name += ", " + experiment.repeats.front()->target();
  for (const auto& [key, value] : experiment.setup.value("set", std::map<std::string, std::string>())) {
    if (differs("/set"_json_pointer / key)) name += fmt::format(", {}={}", key, value);
  }
  return one_line(name, 56);
}

}  // namespace

std::string title_of(const std::vector<History>& runs) {
  std::set<std::string> targets;
  for (const History& run : runs) targets.insert(run.target());
  return fmt::format("Fuzzing {}", fmt::join(targets, " and "));
}

std::string subtitle_of(const std::vector<History>& runs) {
  return fmt::format("{} by Jostle {}", counted(std::ssize(runs), "run"), jostle_version);
}

Experiments group(const std::vector<History>& runs) {
  Experiments experiments;
  for (const History& run : runs) {
    Json setup = run.options;
    setup.erase(option::seed.key);
    for (const Json all = setup; const auto& [key, value] : all.items()) {
      if (const OptionEntry* entry = stored_option(key); entry != nullptr && value == entry->fallback)
        setup.erase(key);
    }
    // A comparison names its runs. The repeats of one differ in what it measured for them, such as a rate.
    if (run.options.has(option::entrant)) setup.erase(option::set.key);
    setup["approach"] = run.front().approach_of(run.options);
    setup["build"] = run.build.fingerprint;
    const auto same = std::ranges::find(experiments, setup, &Experiment::setup);
    (same != experiments.end() ? *same : experiments.emplace_back("", setup)).repeats.push_back(&run);
  }
  std::map<std::string, int> uses;
  for (Experiment& experiment : experiments) {
    experiment.name = name_of(experiment, experiments);
    if (const int count = ++uses[experiment.name]; count > 1) experiment.name += fmt::format(" ({})", count);
  }
  return experiments;
}

std::string spread_of(const Experiment& experiment, const Measure& measure, int decimals) {
  std::vector<double> values;
  values.reserve(experiment.repeats.size());
  for (const History* run : experiment.repeats) values.push_back(measure(*run));
  std::ranges::sort(values);
  const auto text = [&](double value) {
    return decimals == 0 ? with_separators(std::llround(value)) : fmt::format("{:.{}f}", value, decimals);
  };
  const std::string median = text((values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2);
  return text(values.front()) == text(values.back())
             ? median
             : fmt::format("{} ({} to {})", median, text(values.front()), text(values.back()));
}

std::string note_on_repeats(const Experiments& experiments) {
  const bool any =
      std::ranges::any_of(experiments, [](const Experiment& each) { return each.repeats.size() > 1; });
  return any ? "Medians of the repeats, with the lowest and the highest in brackets. In plots, a band spans "
               "the same range."
             : "";
}

std::vector<Series> series_of(const Experiments& experiments, bool over_time,
                              const std::function<std::vector<Moment>(const History&)>& moments) {
  const auto position = [&](const Moment& moment) {
    return over_time ? moment.seconds : static_cast<double>(moment.attempts);
  };
  std::vector<Series> series;
  for (const Experiment& experiment : experiments) {
    series.push_back({experiment.name});
    for (const History* run : experiment.repeats) {
      Growth& growth = series.back().repeats.emplace_back();
      growth.end = position({run->totals.attempts(), run->totals.seconds});
      for (const Moment& moment : moments(*run))
        growth.steps.push_back(std::min(position(moment), growth.end));
      std::ranges::sort(growth.steps);
    }
  }
  return series;
}

std::vector<Series> coverage_over_time(const Experiments& experiments, const std::string& signal) {
  return series_of(experiments, true, [&](const History& run) {
    std::vector<Moment> all;
    if (run.coverage.contains(signal))
      std::ranges::transform(run.coverage.at(signal), std::back_inserter(all), &History::Reach::first);
    return all;
  });
}

Measure counter_named(std::string name) {
  return [name = std::move(name)](const History& run) { return run.totals.counter(name); };
}

Table side_by_side(const Experiments& experiments, const Measures& measures) {
  Table table{{""}};
  std::ranges::transform(experiments, std::back_inserter(table.header), &Experiment::name);
  for (const auto& [name, measure] : measures) {
    std::vector<std::string>& row = table.rows.emplace_back(1, name);
    for (const Experiment& each : experiments) row.push_back(spread_of(each, measure));
  }
  return table;
}

Section skipped_section(const Experiments& experiments) {
  static const std::map<std::string, std::string> meanings{
      {"unsupported", "the target lacks an operator, type or form"},
      {"inconclusive", "the specification or rounding leaves the answer open"},
      {"flaky", "a failure did not repeat in a fresh worker"},
      {"unconfirmed", "the runtime did not show the fault that the interpreter did"},
      {"no-mutant", "no valid mutant was drawn, or a step changed no pixel"},
      {"duplicate", "the API has had this program already"},
      {"no-program", "no Python call was left after cleaning"},
      {"too-slow", "it passed the time limit in its own code, or on huge operands"},
      {"out-of-memory", "it passed the cap on memory"},
      {"contained", "it ended itself, or passed the cap on processes or files"},
      {"internal", "Jostle itself failed on the case"}};
  Section section{"Skipped cases", "", {{"Reason"}}};
  std::set<std::string> reasons;
  for (const Experiment& experiment : experiments) {
    section.table.header.push_back(experiment.name);
    for (const History* run : experiment.repeats) {
      for (const auto& [reason, count] : run->totals.skipped) reasons.insert(reason);
    }
  }
  for (const std::string& reason : reasons) {
    std::vector<std::string>& row = section.table.rows.emplace_back(1, reason);
    section.introduction +=
        meanings.contains(reason) ? fmt::format("“{}”: {}. ", reason, meanings.at(reason)) : "";
    for (const Experiment& experiment : experiments)
      row.push_back(spread_of(experiment, [&](const History& run) {
        return run.totals.skipped.contains(reason) ? run.totals.skipped.at(reason) : 0;
      }));
  }
  if (reasons.empty()) section.introduction = "None.";
  return section;
}

}  // namespace jostle
