#pragma once

#include <deque>

#include "base/files.hpp"
#include "base/random.hpp"
#include "graph/graph.hpp"

namespace jostle {

/// The latest small cases of the run's corpus, to mutate. Its memory is bounded.
class Pool {
 public:
  void add(const Files& saved, bool in_optimizer);
  bool empty() const { return shelves_[0].empty() && shelves_[1].empty(); }
  /// Throws a NoAnswer if the case is damaged.
  Graph draw(Random& random) const;

 private:
  /// Those that reached more of the optimiser are far fewer than the rest, and get as many turns.
  std::array<std::deque<Files>, 2> shelves_;
};

}  // namespace jostle
