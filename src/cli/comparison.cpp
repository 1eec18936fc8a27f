#include "cli/comparison.hpp"

#include "campaign/defaults.hpp"
#include "campaign/job.hpp"

namespace jostle {
namespace {

using Names = std::vector<std::string>;

std::vector<Entrant> strategies_of(const Json& plan) {
  std::vector<Entrant> entrants;
  for (const std::string& strategy :
       plan.value("strategies", Names{"jostle", "nnsmith", "graphfuzzer", "lemon"})) {
    Json& options = entrants.emplace_back(strategy, plan.at("options")).options;
    options.update({{"strategy", strategy}, {"is-compared", true}});
    if (strategy == "nnsmith" || strategy == "graphfuzzer") options.erase("corpus");
  }
  return entrants;
}

std::vector<Entrant> methods_of(const Json& plan) {
  Json common = plan.at("options");
  // Shrinking would spend the budget of whichever finds the most.
  common["set"].emplace("shrink", "false");
  const bool names_any = plan.contains("methods") || plan.contains("criteria");
  const bool takes_all_methods = !names_any && !plan.value("reads_text", false);
  Names methods = plan.value("methods", takes_all_methods ? Names{"dlfuzz", "tensorfuzz"} : Names());
  if (takes_all_methods && common.contains("against")) methods.emplace_back("deepxplore");
  if (contains(methods, "dlfuzz") || contains(methods, "deepxplore")) methods.emplace_back("pgd");
  // CAC and LG run the model dozens of times for each mutant, so they take part only when named.
  const Names usual{default_model_criterion,
                    "nc",
                    "kmnc",
                    "nbc",
                    "snac",
                    "tknc",
                    "tknp",
                    "cc",
                    "lsc",
                    "dsc",
                    "mdsc",
                    "nlc"};
  const Names criteria = plan.value("criteria", names_any ? Names{default_model_criterion} : usual);

  std::vector<Entrant> entrants;
  const auto add = [&](const std::string& name, const Json& own, const std::string& matches = "") {
    if (std::ranges::find(entrants, name, &Entrant::name) != entrants.end()) return;
    Json& options = entrants.emplace_back(name, common, matches).options;
    options.update(own);
    options["name"] = name;
    if (name == "lg") options["set"].emplace("lg_share", "1");
  };
  const Names controls{"none", "all", "margin"};
  for (const std::string& criterion : criteria) {
    if (contains(controls, criterion)) continue;
    add(criterion, {{"criterion", criterion}});
    if (criterion != "random") add("random-as-" + criterion, {{"criterion", "random"}}, criterion);
  }
  for (const std::string& control : controls) add(control, {{"criterion", control}});
  for (const std::string& method : methods) {
    if (method != "mutate") add(method, {{"method", method}});
  }
  return entrants;
}

}  // namespace

std::vector<Entrant> entrants_of(const Json& plan) {
  return fuzzer_of(plan.at("options")) == "model" ? methods_of(plan) : strategies_of(plan);
}

}  // namespace jostle
