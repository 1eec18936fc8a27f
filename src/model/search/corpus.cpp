#include "model/search/corpus.hpp"

namespace jostle::model {
namespace {

constexpr std::int64_t max_corpus_bytes = 1 << 27;
constexpr std::int64_t bytes_beside_image = 256;

}  // namespace

Corpus::Corpus(const Subject& subject)
    : seeds_(subject.seeds),
      room_(1 + max_corpus_bytes / (std::ssize(seeds_.front().image.values) + bytes_beside_image)) {
  for (std::int64_t seed = 0; seed < std::ssize(seeds_); ++seed)
    entries_.push_back({{seed}, judge({{subject.seed_pass.logits}}, seed, seeds_[seed].label, 0).margin});
}

Mutant Corpus::mutant_at(std::int64_t position) const {
  return position < std::ssize(seeds_) ? Mutant{position, seeds_[position].image} : entries_[position].mutant;
}

std::int64_t Corpus::add(const Attempt& attempt) {
  const std::int64_t position = std::ssize(seeds_) + added_++ % room_;
  (position == size() ? entries_.emplace_back() : entries_[position]) = {
      attempt.mutant, attempt.answer.margin, attempt.answer.is_right};
  return position;
}

}  // namespace jostle::model
