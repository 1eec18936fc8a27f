#include "library/evolve/pool.hpp"

#include <cmath>

namespace jostle::library {

void Pool::offer(TracedProgram program, int capacity) {
  programs.push_back(std::move(program));
  std::ranges::stable_sort(
      programs, {}, [](const TracedProgram& each) { return std::pair(-each.fitness, each.text.size()); });
  if (std::ssize(programs) > capacity) programs.pop_back();
}

const TracedProgram& Pool::choose(Random& random, bool by_fitness) const {
  std::vector<double> weights;
  weights.reserve(programs.size());
  for (const TracedProgram& each : programs)
    weights.push_back(by_fitness ? std::exp(each.fitness - programs.front().fitness) : 1);
  return programs[random.weighted(weights)];
}

}  // namespace jostle::library
