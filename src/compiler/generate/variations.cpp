#include "compiler/generate/variations.hpp"
#include "base/text.hpp"

namespace jostle {
namespace {

/// Kernels leave less than this to one thread.
constexpr std::int64_t least_shared_elements = 4096;

bool concerns(const Variation& variation, const Graph& graph) {
  return variation.operators.empty() || std::ranges::any_of(graph.nodes, [&](const Node& node) {
           return std::ranges::any_of(variation.operators,
                                      [&](const std::string& word) { return mentions(node.op, word); });
         });
}

}  // namespace

void vary_settings(Trial& trial, const std::vector<Variation>& variations, const Policy& policy,
                   Random& random) {
  const bool is_large = std::ranges::any_of(
      trial.oracle.values(), [](const auto& each) { return each.second.size() >= least_shared_elements; });
  const bool has_threads = is_large && random.chance(policy.threads_chance);
  const bool has_others = random.chance(policy.settings_chance);
  std::map<std::string, std::string> settings;
  for (const Variation& each : variations) {
    // One that bears on few graphs would otherwise hardly be seen.
    const double chance = each.operators.empty() ? 0.2 : 0.4;
    if (each.key == "threads" ? has_threads
                              : has_others && concerns(each, trial.graph) && random.chance(chance))
      settings[each.key] = random.pick(each.values);
  }
  trial.set_settings(std::move(settings));
}

}  // namespace jostle
