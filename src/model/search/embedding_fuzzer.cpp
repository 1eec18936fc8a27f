// The published text fuzzer: it overwrites coordinates of sentence embeddings, and keeps a mutant on which
// the last hidden layer points in a new direction. Unlike the authors' code, it mutates what it has accepted,
// draws with the deviation and not the variance, compares the members of a batch, and judges each mutant.
#include "model/criteria/directions.hpp"
#include "model/search/corpus.hpp"

namespace jostle::model {
namespace {

const Setting angular_distance{"threshold", "0.5", "embedding: of the angular distance", 1e-3, 1.9};
const Setting direction_search{"search", "exact", "embedding: exact or lsh, for a near direction"};

class EmbeddingFuzzer final : public Method {
 public:
  EmbeddingFuzzer(Search& search, const Tunables& tunables)
      : search_(search),
        subject_(search.subject),
        mutator_(subject_.medium->mutator(/*aims=*/false)),
        rounds_(tunables.count(laps_setting, INT32_MAX)),
        most_bytes_(std::llround(0x1p20 * tunables.number(criterion_mb))),
        corpus_(subject_),
        directions_(subject_.model().sizes().front(), tunables.number(angular_distance),
                    tunables.choice(direction_search, {"lsh"}) == "lsh", search.random_seed) {
    directions_.add_new(subject_.seed_pass.neurons);
    from_seeds_ = directions_.size();
    for (std::int64_t seed = 0; seed < corpus_.size(); ++seed) lineages_.push_back({seed});
  }

  /// A round mutates one entry of each seed's lineage.
  Progress advance(std::int64_t turn, std::int64_t most) override {
    Random random(search_.random_seed, turn);
    const std::int64_t seeds = std::ssize(lineages_);
    if (tries_ >= rounds_ * seeds) return {.is_over = true};
    std::vector<Mutant> parents;
    // A run of few rounds must see each round's children in the next.
    const std::int64_t count = std::min({most, rounds_ * seeds - tries_, std::max(seeds, tries_ / 10)});
    while (std::ssize(parents) < count) {
      const std::int64_t seed = tries_++ % seeds;
      const Mutant entry = corpus_.mutant_at(random.pick(lineages_[seed]));
      // The corpus may have given its place to another.
      parents.push_back(entry.seed == seed ? entry : corpus_.mutant_at(seed));
    }
    std::vector<Mutant> mutants;
    for (std::optional<Mutant>& child : mutator_->children(parents, random.bits())) {
      if (child) mutants.push_back(std::move(*child));
    }
    Progress progress{run(std::move(mutants))};
    for (const Attempt& attempt : progress.attempts) {
      if (attempt.accepted && directions_.size() <= most_journal_entries)
        progress.journal.push_back(journal_entry(attempt.mutant));
    }
    return progress;
  }

  double coverage() const override { return static_cast<double>(directions_.size() - from_seeds_); }
  std::string coverage_name() const override { return "new directions"; }
  Json memory() const override { return tries_; }

  void restore(const Json& memory, const Json& journal) override {
    tries_ = memory;
    remake_all(search_, *mutator_, journal, [&](std::vector<Mutant> mutants) { run(std::move(mutants)); });
  }

 private:
  std::vector<Attempt> run(std::vector<Mutant> mutants) {
    const Passes passes = subject_.run(subject_.medium->batch_of(mutants), {Detail::neurons});
    const std::vector<bool> is_new = directions_.bytes() < most_bytes_
                                         ? directions_.add_new(passes.front().neurons.nan_to_num(0, 0, 0))
                                         : std::vector<bool>(mutants.size());
    std::vector<Attempt> attempts;
    for (std::int64_t row = 0; row < std::ssize(mutants); ++row) {
      const std::int64_t seed = mutants[row].seed;
      attempts.push_back({std::move(mutants[row]), subject_.answer(passes, row, seed), is_new[row]});
      if (is_new[row]) lineages_[seed].push_back(corpus_.add(attempts.back()));
    }
    return attempts;
  }

  Search& search_;
  Subject& subject_;
  std::unique_ptr<Mutator> mutator_;
  std::int64_t rounds_;
  std::int64_t most_bytes_;
  Corpus corpus_;
  Directions directions_;
  std::int64_t from_seeds_ = 0;
  /// For each seed, the positions of its entries in the corpus.
  std::vector<std::vector<std::int64_t>> lineages_;
  std::int64_t tries_ = 0;
};

}  // namespace

std::unique_ptr<Method> make_embedding_fuzzer(Search& search) {
  return std::make_unique<EmbeddingFuzzer>(search, search.context.tunables);
}

}  // namespace jostle::model
