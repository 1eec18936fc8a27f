#include "cli/comparison.hpp"
#include "model/front/front.hpp"
#include "model/front/options.hpp"
#include "model/front/requests.hpp"

namespace jostle {
namespace {

const Option<Names> methods("--method NAME", "Methods to compare on a MODEL; the controls always take part",
                            {.choices = option::method.choices,
                             .repeats = true,
                             .read = as_names,
                             .trust = harmless,
                             .scope = Scope::remembered,
                             .key = "methods"});
const Option<Names> criteria(
    "--criterion NAME", "Criteria to compare (default, if no method is named either: all but cac and lg)",
    {.choices = guides,
     .repeats = true,
     .read = as_names,
     .trust = power_of_criterion,
     .scope = Scope::remembered,
     .key = "criteria"});

void set_unless_given(Options& options, const std::string& key, const std::string& value) {
  SettingValues values = options[option::set];
  values.emplace(key, value);
  options.set(option::set, values);
}

Names methods_of(const Options& options) {
  Names all = options[methods];
  if (!options.has(methods) && !options.has(criteria) &&
      !Job(options).ask(message::ReadModels()).reads_text) {
    all = {"dlfuzz", "tensorfuzz"};
    if (options.has(option::against)) all.emplace_back("deepxplore");
  }
  if (contains(all, "dlfuzz") || contains(all, "deepxplore")) all.emplace_back("pgd");
  std::erase(all, "mutate");
  return all;
}

Names criteria_of(const Options& options) {
  if (options.has(criteria)) return options[criteria];
  Names all{option::criterion.fallback};
  // CAC runs the model dozens of times for each mutant, so like LG it takes part only when named.
  if (!options.has(methods)) std::ranges::remove_copy(coverage_criteria(), std::back_inserter(all), "cac");
  return all;
}

class MethodComparison final : public Comparison {
 public:
  /// There are some thirty entrants, and most seeds break within seconds.
  MethodComparison() : Comparison({.name_key = "name", .repeats = 3, .budget = {.seconds = 5}}) {}

  std::vector<Entrant> entrants_of(const Options& options) const override {
    std::vector<Entrant> entrants;
    const auto add = [&](const std::string& name, const Option<std::string>& choice, const std::string& value,
                         const std::string& matches = "") {
      if (std::ranges::find(entrants, name, &Entrant::name) != entrants.end()) return;
      Options& own = entrants.emplace_back(name, options, matches).options;
      own.set(choice, value).set(option::entrant, name);
      // Shrinking would spend the budget of whichever finds the most.
      set_unless_given(own, "shrink", "false");
      if (name == "lg") set_unless_given(own, "lg_share", "1");
      // The rest of the set-up takes long, and the first run shows its mistakes as soon.
      if (matches.empty()) Job(Options(own).set(option::runs_cases, true)).build();
    };
    const Names searches = methods_of(options);
    const Names controls{"none", "all", "margin"};
    for (const std::string& criterion : criteria_of(options)) {
      if (contains(controls, criterion)) continue;
      add(criterion, option::criterion, criterion);
      if (criterion != "random") add("random-as-" + criterion, option::criterion, "random", criterion);
    }
    for (const std::string& control : controls) add(control, option::criterion, control);
    for (const std::string& method : searches) add(method, option::method, method);
    return entrants;
  }

  /// A control accepts mutants at random, at the rate of the entrant that it matches.
  Options options_for(const Entrant& entrant, const Store& store, const Json& matched) const override {
    if (entrant.matches.empty()) return entrant.options;
    SettingValues values = entrant.options[option::set];
    // One that has begun keeps its rate, although a larger budget changes the one that it matched.
    values["accept_chance"] = store.has(fact::options)
                                  ? store[fact::options][option::set]["accept_chance"]
                                  : fmt::format("{:.4f}", matched.value("accepted", 0.0) /
                                                              std::max(matched.value("mutants", 0.0), 1.0));
    return Options(entrant.options).set(option::set, values);
  }

  Table table_of(const std::vector<History>& runs) const override { return comparison_table(group(runs)); }
};

}  // namespace

const Comparison& comparison_of_methods() {
  static const MethodComparison comparison;
  return comparison;
}

OptionList methods_options() { return {methods, criteria}; }

}  // namespace jostle
