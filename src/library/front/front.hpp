#pragma once

#include "campaign/front.hpp"
#include "campaign/history.hpp"
#include "campaign/store.hpp"
#include "report/page.hpp"

namespace jostle {

const Front& library_front();

/// The page on some runs of `fuzz library`.
Page library_page(const std::vector<History>& runs);

/// Of a run of `fuzz library`. Its counters are named "WHAT WHICH", such as "valid suffix".
struct LibraryFigures {
  const Totals& totals;

  /// The counters of one WHAT, by WHICH.
  Counters all(const std::string& what) const {
    Counters found;
    for (const auto& [name, amount] : totals.counters) {
      if (name.starts_with(what + " ")) found[name.substr(what.size() + 1)] = amount;
    }
    return found;
  }
  std::int64_t sum(const std::string& what) const {
    double total = 0;
    for (const auto& [name, amount] : all(what)) total += amount;
    return static_cast<std::int64_t>(total);
  }
};

}  // namespace jostle
