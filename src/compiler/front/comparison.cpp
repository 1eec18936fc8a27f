#include "cli/comparison.hpp"
#include "compiler/front/front.hpp"
#include "compiler/front/options.hpp"

namespace jostle {
namespace {

const Option<Names> strategies("--strategy NAME", "Strategies to compare on a compiler: {} (default: all)",
                               {.choices = among({"jostle", "nnsmith", "graphfuzzer", "lemon"}),
                                .repeats = true,
                                .read = as_names,
                                .trust = harmless,
                                .scope = Scope::remembered,
                                .key = "strategies"});

class StrategyComparison final : public Comparison {
 public:
  StrategyComparison() : Comparison({.name_key = "strategy"}) {}

  std::vector<Entrant> entrants_of(const Options& options) const override {
    std::vector<Entrant> entrants;
    for (const std::string& strategy : options.find(strategies).value_or(strategies.choices())) {
      Options& own = entrants.emplace_back(strategy, options).options;
      own.set(option::strategy, strategy).set(option::is_compared, true);
      if (strategy == "nnsmith" || strategy == "graphfuzzer") own.erase(option::corpus);
      Job(own).prepare();
    }
    return entrants;
  }

  Options options_for(const Entrant& entrant, const Store& store, const Json& /*matched*/) const override {
    Options options = entrant.options;
    // It is none of the user's options, so a run that has begun keeps what it has.
    if (store.has(fact::options)) options.erase(option::is_compared);
    return options;
  }

  Table table_of(const std::vector<History>& runs) const override {
    Table table{{"Run", "Cases", "Blocks", "Findings"}};
    for (const History& run : runs)
      table.rows.push_back({run.folder.filename(), std::to_string(run.totals.cases),
                            std::to_string(blocks_reached(run.totals)),
                            std::to_string(run.totals.findings.size())});
    return table;
  }
};

}  // namespace

const Comparison& comparison_of_strategies() {
  static const StrategyComparison comparison;
  return comparison;
}

const OptionEntry& strategies_option() { return strategies; }

}  // namespace jostle
