#pragma once

#include <deque>

#include "base/text.hpp"

namespace jostle {

/// The cases from `next` up to `end`, which is not included.
struct Shard {
  std::int64_t next;
  std::int64_t end;

  std::int64_t size() const { return end - next; }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Shard, next, end)

/// What one job has to do, in order.
using Shards = std::deque<Shard>;

/// Takes the first `count` cases off.
inline void take_cases(Shards& shards, std::int64_t count) {
  while (count > 0 && !shards.empty()) {
    const std::int64_t taken = std::min(count, shards.front().size());
    count -= taken;
    shards.front().next += taken;
    if (shards.front().size() == 0) shards.pop_front();
  }
}

}  // namespace jostle
