// Runs that differ only in their seed are repeats of one experiment.
#pragma once

#include "campaign/history.hpp"
#include "report/growth_plot.hpp"
#include "report/page.hpp"

namespace jostle {

struct Experiment {
  std::string name;
  /// What its runs have in common.
  Json setup;
  std::vector<const History*> repeats;
};
using Experiments = std::vector<Experiment>;

Experiments group(const std::vector<History>& runs);

/// For a page on the runs.
std::string title_of(const std::vector<History>& runs);
std::string subtitle_of(const std::vector<History>& runs);

using Measure = std::function<double(const History&)>;
/// The median over the repeats, with the range if they differ.
std::string spread_of(const Experiment& experiment, const Measure& measure, int decimals = 0);
/// Explains that, or is empty if nothing was repeated.
std::string note_on_repeats(const Experiments& experiments);

Measure counter_named(std::string name);
using Measures = std::vector<std::pair<std::string, Measure>>;
/// A row for each measure, and a column for each experiment.
Table side_by_side(const Experiments& experiments, const Measures& measures);

/// How many of the `moments` of each run have passed, over time or over cases.
std::vector<Series> series_of(const Experiments& experiments, bool over_time,
                              const std::function<std::vector<Moment>(const History&)>& moments);
std::vector<Series> coverage_over_time(const Experiments& experiments, const std::string& signal);

Section skipped_section(const Experiments& experiments);

Section discoveries_section(const Experiments& experiments);
/// A card for each finding. `contents` says in words what a card shows.
Section findings_section(const Experiments& experiments, std::string_view contents);

}  // namespace jostle
