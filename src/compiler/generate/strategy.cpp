#include "compiler/generate/strategy.hpp"

namespace jostle {

Trial Strategy::generate(std::uint64_t seed, std::uint64_t index) {
  constexpr int attempts = 300;
  Random random(seed, index);
  for (int tried = 1;; ++tried) {
    try {
      Trial trial = attempt(random);
      const auto is_narrow = [&](const std::string& name) {
        return is_low_bit(trial.oracle.values().at(name).type);
      };
      if (std::ranges::any_of(trial.graph.outputs, is_narrow)) throw Misfit("a low-bit output");
      return trial;
    } catch (const NoAnswer& error) {
      if (tried == attempts)
        throw InputError("the chosen strategy and operators make no valid graph of this size: {}",
                         error.what());
    }
  }
}

MakeStrategy& strategy_named(std::string_view name) {
  if (name == "jostle") return make_jostle;
  if (name == "nnsmith") return make_nnsmith;
  if (name == "graphfuzzer") return make_graphfuzzer;
  if (name == "lemon") return make_lemon;
  throw InputError("--strategy {}: no such strategy; they are jostle, nnsmith, graphfuzzer and lemon", name);
}

Repertoire plain_repertoire(const Repertoire& repertoire) {
  Policy plain = repertoire.policy;
  plain.leaf_elements = plain.large_leaf_elements;
  plain.huge_chance = plain.empty_chance = plain.non_finite_chance = plain.inner_output_chance =
      plain.pass_through_chance = 0;
  return {plain, repertoire.support};
}

}  // namespace jostle
