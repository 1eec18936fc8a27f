#include <fmt/ranges.h>

#include <sys/stat.h>
#include "campaign/accuracy.hpp"
#include "model/front/causes.hpp"
#include "model/front/front.hpp"
#include "model/front/gallery.hpp"
#include "model/front/measures.hpp"
#include "model/front/options.hpp"
#include "report/bar_plot.hpp"

namespace jostle {
namespace {

constexpr std::size_t most_pairs = 15;

/// More lines than the palette has colours cannot be told apart.
constexpr std::size_t most_series = 8;

double number_in(const Json& figures, const char* key) {
  return figures.is_object() && figures.value(key, Json()).is_number() ? figures.at(key).get<double>() : 0;
}

Measure measured(const char* key) {
  return [=](const History& run) { return number_in(run.totals.measures, key); };
}

Measure share_of_mutants(const char* key) {
  return
      [=](const History& run) { return 100 * measured(key)(run) / std::max(measured("mutants")(run), 1.0); };
}

double seeds_broken(const History& run) { return static_cast<double>(count_broken_seeds(run)); }

std::string fact_of(const Experiment& experiment, const char* key) {
  const Json& support = experiment.repeats.front()->support;
  return support.is_null() ? "" : support.value(key, "");
}

std::string coverage_of(const Experiment& experiment) {
  const double some = measured("coverage")(*experiment.repeats.front());
  return spread_of(experiment, measured("coverage"), some == std::trunc(some) ? 0 : 3);
}

/// The runs of each model on its data, in the order of their first.
std::vector<std::vector<History>> by_model(const std::vector<History>& runs) {
  std::vector<std::vector<History>> groups;
  const auto key_of = [](const History& run) {
    return std::pair(run.build.fingerprint, run.options[option::data]);
  };
  for (const History& run : runs) {
    const auto same =
        std::ranges::find(groups, key_of(run), [&](const auto& group) { return key_of(group.front()); });
    (same == groups.end() ? groups.emplace_back() : *same).push_back(run);
  }
  return groups;
}

std::string day_of_run(const History& run) {
  struct stat status{};
  if (run.facts.has(day_fact) || stat((run.folder / "run.db").c_str(), &status) != 0)
    return run.facts[day_fact];
  return day_of(status.st_mtime);
}

Section table_of_subjects(const std::vector<std::vector<History>>& groups) {
  Section section{"Models",
                  "The seeds are the inputs that a model gets right. How many of them break grows with the "
                  "budget, so compare "
                  "models with jostle score.",
                  {{"Model", "Data", "Clean accuracy", "Seeds", "Seeds broken"}}};
  for (const std::vector<History>& runs : groups) {
    const History& run = runs.front();
    if (run.support.is_null()) continue;
    std::set<std::string> broken;
    for (const History& each : runs) {
      for (const Finding& finding : each.totals.findings) {
        if (finding.kind != low_accuracy) broken.insert(finding.id);
      }
    }
    section.table.rows.push_back(
        {run.target(), (fs::path(run.options[option::data]) / "").parent_path().filename(),
         run.support.at("accuracy").is_null()
             ? "no labels, so its own answer is the label"
             : fmt::format("{:.1f}% of {}", 100 * number_in(run.support, "accuracy"),
                           counted(run.support.at("images"), noun_of(run))),
         with_separators(run.support.at("seeds")), with_separators(std::ssize(broken))});
  }
  return section;
}

Section summary(const Experiments& experiments) {
  Section section{"Summary",
                  "A fault is a mutant that gets a wrong answer. Each broken seed is confirmed in ONNX "
                  "Runtime, or by the function "
                  "that is the model. " +
                      note_on_repeats(experiments),
                  comparison_table(experiments)};
  std::set<std::string> notes;
  for (const Experiment& each : experiments) {
    const Json& support = each.repeats.front()->support;
    if (support.is_null() || !support.contains("language")) continue;
    const Json& language = support.at("language");
    notes.insert(fmt::format(
        " For lg, the phrases are from {}, the embedder is {}, and the threshold is {:.3f}{}. Only MILAN's "
        "phrases with CLIP give NSGen's own result.",
        language.value("describer", ""), language.value("embedder", ""), number_in(language, "threshold"),
        language.value("calibrated", false) ? ", calibrated on the seeds" : ""));
  }
  section.introduction += fmt::to_string(fmt::join(notes, ""));
  return section;
}

Section faults(const Experiments& experiments, bool has_images) {
  std::vector<std::pair<std::string, std::string>> columns{{"Faults", "faults"},
                                                           {"Valid", "valid_faults"},
                                                           {"Accepted", "accepted_faults"},
                                                           {"Classes", "classes"},
                                                           {"Entropy", "entropy"}};
  if (has_images)
    columns.insert(columns.end(),
                   {{"Within 2%", "imperceptible_faults"}, {"L2", "mean_l2"}, {"L∞", "mean_linf"}});
  if (!has_images) columns.emplace_back("Edits", "mean_edits");
  Section section{
      "Faults",
      fmt::format("Before shrinking. Classes counts the wrong classes that were predicted, and entropy is 1 "
                  "if all were equally often. Distances from the seed are means{}.",
                  has_images ? ", in pixel values from 0 to 255" : ""),
      {{"Method"}}};
  for (const auto& [heading, key] : columns) section.table.header.push_back(heading);
  for (const Experiment& each : experiments) {
    std::vector<std::string>& row = section.table.rows.emplace_back(1, each.name);
    for (const auto& [heading, key] : columns)
      row.push_back(spread_of(each, measured(key.c_str()), key == "entropy" || key == "mean_edits" ? 2 : 0));
  }
  return section;
}

Section naturalness(const Experiments& experiments) {
  Section section{"Naturalness",
                  "",
                  {{"Method", "Inception Score of the mutants", "Of their seeds", "Fréchet distance"}}};
  std::set<std::string> extractors;
  for (Experiment each : experiments) {
    std::erase_if(each.repeats, [](const History* run) { return run->facts[naturalness_fact].is_null(); });
    if (each.repeats.empty()) continue;
    extractors.insert(each.repeats.front()->facts[naturalness_fact].value("extractor", ""));
    std::vector<std::string>& row = section.table.rows.emplace_back(1, each.name);
    for (const char* key : {"inception_score", "inception_score_of_seeds", "frechet_distance"})
      row.push_back(spread_of(
          each, [&](const History& run) { return number_in(run.facts[naturalness_fact], key); }, 2));
  }
  section.introduction = extractors.empty()
                             ? "Not measured: it needs two findings, and a run that was not interrupted."
                             : fmt::format(
                                   "Over the findings. The feature extractor is {}. Published scores use "
                                   "Inception-v3, and are comparable only if this is too.",
                                   fmt::join(extractors, " and "));
  return section;
}

Section mutations(const std::vector<History>& runs, const std::string& noun) {
  Tally tally;
  for (const History& run : runs) {
    if (!run.totals.measures.is_null()) tally += run.totals.measures.at("tally");
  }
  Section section{"Mutations",
                  tally.by_step.empty()
                      ? "This method changes pixels directly, without named mutations."
                      : fmt::format("How often one more step broke {} {} that was still right. The search "
                                    "leaves a seed once it breaks, and may favour inputs near a boundary, so "
                                    "compare the rates with each other and not with your data at large.",
                                    noun == "text" ? "a" : "an", noun),
                  {{"Kind", "Mutants", "Faults", "Failure rate"}}};
  std::map<std::string, std::vector<Bar>> bars;
  double top = 0;
  for (const auto& [kind, amounts] : tally.by_step) {
    Bar total{};
    for (const auto& [amount, counts] : amounts) {
      bars[kind].push_back({fmt::format("{:g}", amount), counts[1], counts[0]});
      total = {"", total.part + counts[1], total.whole + counts[0]};
      top = std::max(top, static_cast<double>(counts[1]) / static_cast<double>(counts[0]));
    }
    section.table.rows.push_back(
        {kind, with_separators(total.whole), with_separators(total.part),
         fmt::format("{:.1f}%", 100 * static_cast<double>(total.part) / static_cast<double>(total.whole))});
  }
  for (const auto& [kind, each] : bars) {
    if (each.size() > 1)
      section.figures.push_back(plot_shares(fmt::format("failure-rate-{}", section.figures.size() + 1),
                                            kind + ": failure rate by strength", "strength", each, top));
  }
  return section;
}

Section confusions(const std::vector<BrokenSeed>& seeds) {
  using Confusion = std::pair<std::string, std::string>;
  std::map<Confusion, std::int64_t> counts;
  for (const auto& [folder, record] : seeds) {
    const Json names = record.value("prediction_names", Json::array());
    const auto wrong = std::ranges::find_if(
        names, [&](const Json& name) { return name.is_string() && name != record.at("label_name"); });
    if (wrong != names.end() && record.at("kind") != "non-finite" && record.at("label").is_number())
      ++counts[{record.at("label_name"), *wrong}];
  }
  std::vector<std::pair<Confusion, std::int64_t>> ranked(counts.begin(), counts.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
  Section section{"Confused classes",
                  ranked.size() > most_pairs
                      ? fmt::format("The commonest {} of {} pairs.", most_pairs, ranked.size())
                      : (ranked.empty() ? "None." : ""),
                  {{"Label → prediction", "Seeds"}}};
  for (const auto& [pair, count] : std::span(ranked).first(std::min(ranked.size(), most_pairs)))
    section.table.rows.push_back({pair.first + " → " + pair.second, with_separators(count)});
  return section;
}

Series coverage_series(const Experiment& experiment) {
  Series series{experiment.name};
  for (const History* run : experiment.repeats) {
    Growth& growth = series.repeats.emplace_back(Growth{.end = run->totals.seconds});
    for (const History::Sample& sample : run->timeline) {
      growth.steps.push_back(growth.steps.empty() ? 0 : sample.moment.seconds);
      growth.values.push_back(sample.coverage);
    }
  }
  return series;
}

Section progress(const Experiments& experiments) {
  Section section{"Coverage over time",
                  "Each criterion has its own scale. It starts from what the seeds, and any profile, cover."};
  std::map<std::string, std::vector<Series>> by_criterion;
  for (const Experiment& each : experiments) {
    std::vector<Series>& series = by_criterion[fact_of(each, "coverage_name")];
    if (series.size() < most_series) series.push_back(coverage_series(each));
  }
  for (const auto& [criterion, series] : by_criterion)
    section.figures.push_back(plot_growth(fmt::format("coverage-over-time-{}", section.figures.size() + 1),
                                          "Coverage: " + criterion, "seconds", "coverage", series));
  for (std::size_t first = 0; first < experiments.size(); first += most_series) {
    const std::span some =
        std::span(experiments).subspan(first, std::min(most_series, experiments.size() - first));
    section.figures.push_back(plot_growth(
        fmt::format("seeds-broken-{}", first / most_series + 1), "Distinct seeds broken", "seconds", "seeds",
        series_of({some.begin(), some.end()}, true, [](const History& run) { return run.discoveries; })));
  }
  return section;
}

}  // namespace

Table comparison_table(const Experiments& experiments) {
  Table table{
      {"Method", "Seeds broken", "Per second", "Mutants", "Faults, %", "Accepted, %", "Coverage", "Of"}};
  for (const Experiment& each : experiments) {
    table.rows.push_back(
        {each.name, spread_of(each, seeds_broken),
         spread_of(
             each, [](const History& run) { return seeds_broken(run) / std::max(run.totals.seconds, 1e-3); },
             1),
         spread_of(each, measured("mutants")), spread_of(each, share_of_mutants("faults"), 1),
         spread_of(each, share_of_mutants("accepted"), 1), coverage_of(each),
         fact_of(each, "coverage_name")});
  }
  return table;
}

Page model_page(const std::vector<History>& runs, const fs::path& page_folder) {
  const Experiments experiments = group(runs);
  const std::vector<std::vector<History>> groups = by_model(runs);
  const bool has_images =
      std::ranges::any_of(runs, [](const History& run) { return noun_of(run) == "image"; });
  std::set<std::string> models;
  std::set<std::string> days;
  for (const History& run : runs) {
    models.insert(run.target());
    days.insert(day_of_run(run));
  }
  Page page{fmt::format("Testing {}", fmt::join(models, " and ")),
            fmt::format("{}: {}", days.size() > 1 ? *days.begin() + " to " + *days.rbegin() : *days.begin(),
                        subtitle_of(runs)),
            {table_of_subjects(groups)}};
  for (std::size_t number = 1; const std::vector<History>& own : groups) {
    const std::vector<BrokenSeed> seeds = broken_seeds(own);
    const std::string noun = noun_of(own.front());
    if (const std::vector<Cause> causes = causes_of(seeds, noun); !causes.empty())
      page.banner.lines.push_back(fmt::format("For {}, {}. By change: {}.", own.front().target(),
                                              causes.front().title, totals_by_change(causes)));
    for (Section section : {gallery_of(seeds, noun, page_folder), confusions(seeds), mutations(own, noun)}) {
      if (groups.size() > 1)
        section.title = fmt::format("{}. {}: {}", number, own.front().target(), section.title);
      for (Figure& figure : section.figures)
        figure.name += number > 1 ? fmt::format("-model-{}", number) : "";
      page.sections.push_back(std::move(section));
    }
    ++number;
  }
  page.sections.insert(page.sections.end(), {summary(experiments), faults(experiments, has_images)});
  if (experiments.size() <= most_series) page.sections.push_back(skipped_section(experiments));
  page.sections.push_back(progress(experiments));
  if (has_images) page.sections.push_back(naturalness(experiments));
  for (std::set<std::string> ids; const History& run : runs) {
    for (const Finding& finding : run.totals.findings) {
      if (finding.kind == low_accuracy && ids.insert(finding.id).second)
        page.sections.front().cards.push_back({finding.id, finding.kind, finding.title, finding.id + "."});
    }
  }
  return page;
}

}  // namespace jostle
