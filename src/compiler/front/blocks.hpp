#pragma once

#include "campaign/store.hpp"

namespace jostle {

/// The signals whose keys are basic blocks of the target.
inline constexpr std::array<std::string_view, 3> block_signals{"optimizer", "kernels", "other"};

inline std::int64_t blocks_reached(const Totals& totals) {
  std::int64_t all = 0;
  for (const auto& [signal, count] : totals.coverage) all += contains(block_signals, signal) ? count : 0;
  return all;
}

}  // namespace jostle
