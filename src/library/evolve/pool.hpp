#pragma once

#include "base/random.hpp"
#include "library/program.hpp"

namespace jostle::library {

/// A program that has run.
struct TracedProgram {
  std::string text;
  Trace trace;
  int fitness = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TracedProgram, text, trace, fitness)

/// The fittest valid programs of one API.
struct Pool {
  std::vector<TracedProgram> programs;

  /// Beyond `capacity` the least fit goes, and of equals the longest.
  void offer(TracedProgram program, int capacity);
  /// By softmax over the fitness, or else uniformly. The pool must not be empty.
  const TracedProgram& choose(Random& random, bool by_fitness) const;
};
inline void to_json(Json& stored, const Pool& pool) { stored = {{"members", pool.programs}}; }
inline void from_json(const Json& stored, Pool& pool) { stored.at("members").get_to(pool.programs); }

}  // namespace jostle::library
