#include "library/compiled/file_fuzzer.hpp"

#include <fmt/ranges.h>

#include "base/clock.hpp"

namespace jostle::library {
namespace {

const Mixture for_dynamo{{"python", 0.8}, {"state", 0.1},      {"sizes", 0.25}, {"backward", 0.08},
                         {"views", 0.08}, {"operators", 0.08}, {"types", 0.08}};
const Mixture for_guards{{"state", 1}};
const Mixture for_graphs{{"operators", 0.55}, {"writes", 0.2}, {"views", 0.35},   {"types", 0.4},
                         {"backward", 0.1},   {"sizes", 0.12}, {"layouts", 0.25}, {"patterns", 0.15},
                         {"python", 0.02},    {"state", 0.02}};
const Mixture for_gradients{{"backward", 1}, {"operators", 0.5}, {"types", 0.35}, {"views", 0.3},
                            {"writes", 0.1}, {"layouts", 0.2},   {"sizes", 0.08}};
const Mixture for_passes{{"patterns", 0.7}, {"views", 0.45},  {"types", 0.4},      {"backward", 0.15},
                         {"sizes", 0.1},    {"layouts", 0.2}, {"operators", 0.15}, {"writes", 0.1}};
const Mixture for_kernels{{"operators", 0.45}, {"kernels", 0.45}, {"writes", 0.1},
                          {"views", 0.35},     {"types", 0.45},   {"backward", 0.22},
                          {"sizes", 0.12},     {"layouts", 0.25}, {"patterns", 0.2}};
const Mixture for_exporter{{"operators", 0.8}, {"views", 0.3},    {"types", 0.12},
                           {"kernels", 0.25},  {"patterns", 0.2}, {"sizes", 0.08}};

/// A tier's share follows what it finds, as if it had begun with one finding in this time.
constexpr double prior_seconds = 120;

}  // namespace

FileFuzzer::FileFuzzer(Judge& judge, const Json& support, const FileSettings& settings)
    : judge_(judge),
      settings_(settings),
      rules_(support.at("groups").get<std::vector<RuleGroup>>()),
      grower_(rules_, [&judge](const Trial& trial) { return judge.try_out(trial); }),
      triage_(judge, rules_, settings) {
  const Words working = judge.tiers();
  tiers_ = {// Any other reason to compile again would hide a guard that is missing.
            {"dynamo", 0.03, for_guards, 6},
            {"dynamo", 0.14, for_dynamo},
            {"aot", 0.05, for_graphs},
            {"decomposition", 0.15, for_graphs},
            {"decomposition", 0.15, for_gradients, 2},
            {"passes", 0.12, for_passes},
            {"inductor", 0.44, for_kernels},
            {"stock", contains(working, "inductor") ? 0.03 : 0.47, for_kernels},
            // One operator that the exporter lacks costs the whole program.
            {"optimized", 1, for_exporter, 3}};
  std::erase_if(tiers_, [&](const Tier& tier) { return !contains(working, tier.name); });
  std::set<std::string> usable;
  for (const Tier& tier : tiers_) usable.insert(tier.name);
  for (const std::string& name : settings.tiers) {
    if (!usable.contains(name))
      throw InputError("--set tiers: '{}' is none of those that this build has: {}", name,
                       fmt::join(usable, ", "));
  }
  if (!settings.tiers.empty())
    std::erase_if(tiers_, [&](const Tier& tier) { return !contains(settings.tiers, tier.name); });
  for (const std::string& dimension : settings.dimensions) {
    if (!for_graphs.contains(dimension) && !for_kernels.contains(dimension))
      throw InputError("--set dimensions: '{}' is none of {}, kernels", dimension,
                       fmt::join(std::views::keys(for_graphs), ", "));
  }
  for (Tier& tier : tiers_) {
    if (!settings.dimensions.empty()) tier.mixture.clear();
    for (const std::string& dimension : settings.dimensions) tier.mixture[dimension] = 0.7;
  }
  for (const auto& [signal, names] : support.at("totals").items()) {
    for (const Json& name : names) unreached_[signal].emplace(name, unreached_[signal].size());
  }
}

void FileFuzzer::learn(const std::string& id, const Json& pattern) {
  if (pattern.contains("stage")) triage_.known.add(id, pattern);
}

FileFuzzer::Tier& FileFuzzer::choose_tier(Random& random) {
  std::vector<double> weights;
  for (const Tier& tier : tiers_) {
    const double seconds_each = (tier.seconds + (tier.name == "stock" ? 10 : 0.5)) / (tier.programs + 1);
    weights.push_back(tier.share * std::sqrt((1 + tier.findings) / (1 + tier.seconds / prior_seconds)) /
                      seconds_each);
  }
  return tiers_[random.weighted(weights)];
}

Grown FileFuzzer::grow(const Tier& tier, Random& random) {
  judge_.are_grown = true;
  const auto avoids = [&](const auto& before, const auto& after) {
    return triage_.known.avoids(before, after, random);
  };
  const int most = (settings_.steps + tier.brevity - 1) / tier.brevity;
  return grower_.grow(tier.mixture, static_cast<int>(random.between((most + 2) / 3, most)), avoids, random);
}

Files FileFuzzer::case_at(std::int64_t index) {
  Random random(settings_.seed, index);
  for (int attempt = 0; attempt < 100; ++attempt) {
    const Program program = judge_.clean(grow(choose_tier(random), random).text);
    if (!program.text.empty()) return {{"program.py", program.text + "\n"}};
  }
  throw SystemError("no program grows in this build of PyTorch");
}

bool FileFuzzer::judge(const Program& program, Way way, std::int64_t index, Supervisor& supervisor,
                       CaseReport& report) {
  supervisor.deposit({{"program.py", program.text + "\n"}});
  const Stopwatch judging;
  Judgement judgement = judge_.judge(program.text, way);
  if (Way strict = way; judgement.is_lack && judge_.baseline) {
    // Support that was lost is a regression.
    strict.is_strict = true;
    const Fault lack{.verdict = Verdict::error, .evidence = {{"call", judgement.calls}}};
    if (judge_.precedent(program.text, strict, lack) == Precedent::passes)
      judgement = judge_.judge(program.text, way = strict);
  }
  report.counters["seconds in " + way.tier] += judging.seconds();
  report.counters["programs in " + way.tier] += 1;
  for (const std::string& dimension : rules_.dimensions_of(program.text))
    report.counters[fmt::format("programs {} {}", way.tier, dimension)] += 1;
  for (const auto& [signal, names] : judgement.reached) {
    for (const std::string& name : names) {
      if (const auto entry = unreached_[signal].extract(name))
        report.coverage[signal].push_back(entry.mapped());
    }
  }
  if (!report.coverage.empty()) report.corpus_case["program.py"] = program.text + "\n";
  if (!judgement.fault && judgement.calls == 0) {
    report.skipped = judgement.problem.starts_with("it is not supported") ? "unsupported" : "inconclusive";
    report.saved_case = {{"program.py", program.text + "\n"}, {"failure.txt", judgement.problem + "\n"}};
  }
  triage_.known.count_program(features_of(program, way));
  if (judgement.passes() && judge_.baseline && samples_baseline(index))
    count_sample(report,
                 judge_.precedent(program.text, way, {.evidence = Json::object()}) == Precedent::fails);
  if (!judgement.fault) return judgement.passes();
  const Stopwatch examining;
  triage_.examine({judge_, program, way, *judgement.fault}, index, supervisor, report);
  report.counters[report.finding ? "seconds on findings" : "seconds on repeats"] += examining.seconds();
  return false;
}

void FileFuzzer::judge_given(const std::string& text, std::int64_t index, Supervisor& supervisor,
                             CaseReport& report) {
  judge_.are_grown = false;
  const Program program = judge_.clean(text, /*prunes=*/false);
  if (program.text.empty()) {
    report.skipped = "no-program";
    return;
  }
  const std::string tier = contains(judge_.tiers(), "inductor") ? "inductor" : judge_.tiers().back();
  if (judge(program, {tier}, index, supervisor, report) && settings_.tries_dynamic)
    judge(program, {tier, true}, index, supervisor, report);
}

CaseReport FileFuzzer::run_cases(std::int64_t index, std::int64_t /*end*/, Supervisor& supervisor) {
  CaseReport report;
  if (index < std::ssize(settings_.given)) {
    judge_given(settings_.given[index], index, supervisor, report);
    if (settings_.on_unjudged && (report.skipped == "no-program" || report.skipped == "inconclusive"))
      settings_.on_unjudged(
          index, report.skipped == "no-program" ? "it is not Python" : report.saved_case.at("failure.txt"));
    return report;
  }
  Random random(settings_.seed, index);
  Tier& tier = choose_tier(random);
  const Stopwatch growing;
  const Grown grown = grow(tier, random);
  const Program program = judge_.clean(grown.text);
  report.counters["seconds growing"] = growing.seconds();
  if (program.text.empty()) return {.skipped = "no-program", .saved_case = {{"program.py", grown.text}}};
  const bool has_sizes = mentions(program.text, " for n") || mentions(program.text, ".shape");
  judge(program,
        {tier.name, settings_.tries_dynamic && random.chance(has_sizes ? 0.3 : 0.15) ? std::optional(true)
                                                                                     : std::nullopt},
        index, supervisor, report);
  if (report.skipped == "unsupported") {
    grower_.discourage(grown);
  } else if (!report.coverage.empty()) {
    grower_.reward(grown);
  }
  tier.seconds += report.counters["seconds growing"] + report.counters["seconds in " + tier.name] +
                  report.counters["seconds on repeats"];
  tier.programs += 1;
  tier.findings += report.finding ? 1 : 0;
  return report;
}

}  // namespace jostle::library
