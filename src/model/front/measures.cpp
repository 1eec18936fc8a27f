#include "model/front/measures.hpp"

#include <cmath>

namespace jostle {
namespace {

Json figures_of(const Tally& tally, double class_count) {
  const auto sum = [&](const std::string& key) { return tally.sums.contains(key) ? tally.sums.at(key) : 0; };
  double classified = 0;
  for (const auto& [predicted, count] : tally.by_class) classified += static_cast<double>(count);
  double entropy = 0;
  for (const auto& [predicted, count] : tally.by_class)
    entropy += static_cast<double>(count) / classified * std::log(classified / static_cast<double>(count));
  Json figures{{"classes", tally.by_class.size()}, {"entropy", entropy / std::log(class_count)}};
  for (const char* key :
       {"mutants", "accepted", "faults", "accepted_faults", "valid_faults", "imperceptible_faults"})
    figures[key] = std::llround(sum(key));
  for (const std::string key : {"l2", "linf", "relative_l2", "edits"})
    figures["mean_" + key] = sum(key) / std::max(sum("faults"), 1.0);
  return figures;
}

}  // namespace

Tally& Tally::operator+=(const Tally& more) {
  for (const auto& [key, sum] : more.sums) sums[key] += sum;
  for (const auto& [predicted, count] : more.by_class) by_class[predicted] += count;
  for (const auto& [kind, amounts] : more.by_step) {
    for (const auto& [amount, added] : amounts) {
      std::array<std::int64_t, 2>& counts = by_step[kind][amount];
      counts = {counts[0] + added[0], counts[1] + added[1]};
    }
  }
  return *this;
}

void add_measures(Json& measures, const Json& more) {
  Tally tally = more.at("tally");
  Json coverage = more.at("coverage");
  if (!measures.is_null()) {
    tally += measures.at("tally");
    if (!more.contains("turn")) coverage = std::max(coverage, measures.at("coverage"));
  }
  measures.update(more);
  measures.update(figures_of(tally, more.at("class_count")));
  measures["coverage"] = coverage;
  measures["tally"] = tally;
}

Json figures_in(Json measures) {
  for (const char* key : {"tally", "turn", "memory", "class_count"}) measures.erase(key);
  return measures;
}

}  // namespace jostle
