#include "model/media/shrinker.hpp"

namespace jostle::model {
namespace {

constexpr std::size_t few_edits = 4;

}  // namespace

void EditShrinker::plan() {
  const std::vector<Edit>& edits = trail().back().edits;
  const std::size_t count = edits.size();
  candidates_.clear();
  const auto add = [&](auto keeps) {
    std::vector<Edit>& kept = candidates_.emplace_back();
    for (std::size_t i = 0; i < count; ++i) {
      if (keeps(i)) kept.push_back(edits[i]);
    }
  };
  if (count <= few_edits) {
    for (unsigned part = 1; part + 1 < 1U << count; ++part)
      add([&](std::size_t i) { return (part >> i & 1) != 0; });
    std::ranges::stable_sort(candidates_, {}, &std::vector<Edit>::size);
    return;
  }
  // The newest edit tipped the balance, and is often enough alone.
  add([&](std::size_t i) { return i + 1 == count; });
  for (std::size_t width = count / 2; width > 0; width /= 2) {
    for (std::size_t piece = 0; piece * width < count; ++piece)
      add([&](std::size_t i) { return i / width != piece; });
  }
}

std::optional<Mutant> EditShrinker::propose() {
  while (!candidates_.empty()) {
    Mutant candidate{.seed = trail().front().seed, .edits = std::move(candidates_.front())};
    candidates_.pop_front();
    if (tried_.insert(map_to_vector(candidate.edits, &Edit::begin)).second) return candidate;
  }
  return std::nullopt;
}

void EditShrinker::learn(bool still_fails) {
  if (still_fails) plan();
}

}  // namespace jostle::model
