#include "model/search/corpus.hpp"

namespace jostle::model {
namespace {

constexpr std::int64_t max_corpus_bytes = 1 << 27;
constexpr std::int64_t bytes_beside_image = 256;

/// About the most that a mutant of the seed holds.
std::int64_t bytes_of(const Seed& seed) {
  const std::size_t edits = seed.vector.defined() ? seed.vector.numel() : seed.text.size() / 50;
  return static_cast<std::int64_t>(seed.image.values.size() + edits * sizeof(Edit));
}

}  // namespace

Corpus::Corpus(const Subject& subject)
    : medium_(*subject.medium),
      seeds_(subject.seeds),
      room_(1 + max_corpus_bytes / (bytes_of(seeds_.front()) + bytes_beside_image)) {
  for (std::int64_t seed = 0; seed < std::ssize(seeds_); ++seed)
    entries_.push_back({{seed}, subject.seed_margin(seed)});
}

Mutant Corpus::mutant_at(std::int64_t position) const {
  return position < std::ssize(seeds_) ? medium_.unchanged(position) : entries_[position].mutant;
}

std::int64_t Corpus::add(const Attempt& attempt) {
  const std::int64_t position = std::ssize(seeds_) + added_++ % room_;
  (position == size() ? entries_.emplace_back() : entries_[position]) = {
      attempt.mutant, attempt.answer.margin, attempt.answer.is_right};
  return position;
}

}  // namespace jostle::model
