#include "library/grow/grower.hpp"

#include <fmt/ranges.h>

#include <ranges>
#include <regex>

namespace jostle::library {
namespace {

/// A rule that does not fit gets further tries, or else those that fit anything would crowd it out.
constexpr int tries_for_rule = 4;
constexpr int most_failed_rules = 12;

std::string indented(const std::string& code, int depth) {
  std::string text;
  for (const std::string& line : split(code, "\n"))
    text += std::string(4 * static_cast<std::size_t>(depth), ' ') + line + "\n";
  return text;
}

/// Whether a step with these new variables gives tensors, and the backward pass goes through none of them.
bool stops_gradient(std::span<const Variable> made) {
  auto results =
      made | std::views::filter([](const Variable& each) { return each.is_local() && each.is_tensor(); });
  return !results.empty() && std::ranges::none_of(results, &Variable::has_gradient);
}

}  // namespace

Grower::Grower(const Rules& rules, TryOut try_out)
    : rules_(rules), try_out_(std::move(try_out)), records_(rules.groups.size()) {
  for (std::size_t index = 0; index < rules.groups.size(); ++index)
    by_dimension_[rules.groups[index].dimension].push_back(index);
}

Sketch Grower::begin(const Mixture& mixture, Random& random) const {
  Sketch sketch;
  while (sketch.dimensions.empty()) {
    for (const auto& [dimension, chance] : mixture) {
      if (random.chance(chance)) sketch.dimensions.insert(dimension);
    }
  }
  sketch.trial.allows_nan = sketch.has_odd_values = random.chance(0.12);
  const int calls = sketch.has("sizes")   ? random.one_of({1, 2, 3})
                    : sketch.has("state") ? 2
                    : random.chance(0.05) ? 2
                                          : 1;
  for (int call = 0; call < calls; ++call) {
    Expansion expansion(rules_, sketch, try_out_, random);
    sketch.lengths.push_back(std::stoll(expansion.expand("$length")));
    sketch.trial.calls.push_back(expansion.expand("$header$call"));
    const char* type = sketch.has("backward") ? "$differentiable_type" : "$type";
    if (call == 0)
      sketch.dtype = sketch.has("types") && random.chance(0.8) ? expansion.expand(type) : "float32";
    // What changes between calls must be the only reason to compile again.
    if (!sketch.has("sizes") && call > 0) {
      sketch.lengths.back() = sketch.lengths.front();
      sketch.trial.calls.back() = sketch.trial.calls.front();
    }
  }
  return sketch;
}

std::size_t Grower::choose_group(const Sketch& sketch, Random& random) const {
  Words dimensions;
  std::ranges::copy_if(sketch.dimensions, std::back_inserter(dimensions),
                       [&](const std::string& each) { return by_dimension_.contains(each); });
  const bool is_plain = dimensions.empty() || random.chance(sketch.has("python") ? 0.1 : 0.25);
  const std::vector<std::size_t>& groups = by_dimension_.at(is_plain ? "plain" : random.pick(dimensions));
  const auto promise = [&](std::size_t index) {
    const auto& [tries, uses, rewards] = records_[index];
    return (1 + rewards) / (1 + uses + tries / 10);
  };
  return std::max({random.pick(groups), random.pick(groups), random.pick(groups)},
                  [&](std::size_t a, std::size_t b) { return promise(a) < promise(b); });
}

bool Grower::take_step(Sketch& sketch, const std::string& rule, const std::string& subject,
                       const Avoids& avoids, Random& random) try {
  Expansion expansion(rules_, sketch, try_out_, random);
  expansion.bind("whole", subject);
  Trial trial = sketch.trial;
  // A program has one change between its calls, since noticing one is enough to compile it again.
  const bool has_change =
      std::ranges::any_of(trial.steps, [](const Step& each) { return !each.change.empty(); });
  const Step step =
      trial.steps.emplace_back(expansion.step_of(has_change ? rule.substr(0, rule.find("# later")) : rule));
  trial.names.insert(trial.names.end(), expansion.made().begin(), expansion.made().end());
  TrialResult result = try_out_(trial);
  std::set<std::string> features = features_;
  features.insert(result.features.begin(), result.features.end());
  if (result.variables.empty() || avoids(features_, features)) return false;
  const auto made = std::span(result.variables) | std::views::drop(sketch.variables.size());
  if (sketch.has("backward") && stops_gradient(made) && random.chance(0.7)) return false;
  static const std::regex name(R"(\b[txg]\d+\b)");
  std::map<std::string, int> mentioned;
  for (std::sregex_iterator each(step.code.begin(), step.code.end(), name), end; each != end; ++each) {
    if (++mentioned[each->str()] >
        static_cast<int>(each->str().starts_with('t') && contains(expansion.made(), each->str())))
      sketch.read.insert(each->str());
  }
  features_ = std::move(features);
  sketch.trial = std::move(trial);
  sketch.variables = std::move(result.variables);
  return true;
} catch (const Expansion::Unfit&) {
  return false;
}

Grown Grower::grow(const Mixture& mixture, int steps, const Avoids& avoids, Random& random) {
  Sketch sketch = begin(mixture, random);
  Grown grown;
  features_.clear();
  if (sketch.has("python")) take_step(sketch, "$anchor", "", avoids, random);
  for (int failures = 0; std::ssize(grown.groups) < steps && failures < most_failed_rules;) {
    const std::size_t group = choose_group(sketch, random);
    const std::size_t known = sketch.variables.size();
    bool is_taken = false;
    for (int tries = 0; tries < tries_for_rule && !is_taken; ++tries)
      is_taken = take_step(sketch, random.pick(rules_.groups[group].rules), "", avoids, random);
    ++(is_taken ? records_[group].uses : records_[group].tries);
    if (!is_taken) {
      ++failures;
      continue;
    }
    grown.groups.push_back(group);
    if (const Variable last = sketch.variables.back();
        sketch.variables.size() > known && last.parts > 0 && !sketch.has("python")) {
      take_step(sketch, fmt::format("$out = $whole[{}]", random.between(0, last.parts - 1)), last.name,
                avoids, random);
      if (random.chance(0.5)) sketch.read.erase(last.name);
    }
  }
  if (!grown.groups.empty()) grown.text = text_of(sketch, random);
  return grown;
}

std::string Grower::text_of(Sketch& sketch, Random& random) const {
  Step whole;
  for (const Step& step : sketch.trial.steps) {
    whole.definitions += step.definitions + "\n";
    whole.code += indented(step.code, 1);
    whole.inputs += indented(step.inputs, 2);
    whole.change += indented(step.change, 2);
  }
  // A value that is returned must be stored, which keeps it from being fused away.
  std::string results;
  for (const Variable& each : sketch.variables) {
    if (each.is_local() && (!sketch.read.contains(each.name) || random.chance(0.15)))
      results += each.name + ", ";
  }
  std::string calls;
  for (const std::string& call : sketch.trial.calls) calls += call.substr(call.rfind(" = ") + 3) + ", ";
  Expansion expansion(rules_, sketch, try_out_, random);
  for (const auto& [hole, text] : std::map<std::string, std::string>{{"definitions", whole.definitions},
                                                                     {"code", whole.code},
                                                                     {"results", results},
                                                                     {"calls", calls},
                                                                     {"arguments", whole.inputs},
                                                                     {"change", whole.change}})
    expansion.bind(hole, text);
  return expansion.expand("$file");
}

void Grower::discourage(const Grown& grown) {
  for (const std::size_t group : grown.groups)
    records_[group].uses += 12.0 / static_cast<double>(grown.groups.size());
}

void Grower::reward(const Grown& grown) {
  for (const std::size_t group : grown.groups) records_[group].rewards += 0.5;
}

}  // namespace jostle::library
