// The coverage-guided loop. A round mutates one entry until a mutant is accepted. Many rounds go on at once,
// each adding one mutant to a batch, so no mutant is run that the plain loop would not have made.
#include "model/search/corpus.hpp"
#include "model/setup/profile.hpp"

namespace jostle::model {
namespace {

/// Longer chains make a finding hard to shrink, and hardly change a valid mutant further.
constexpr std::size_t longest_chain = 12;
/// More would make a resume as slow as the run.
constexpr std::int64_t most_journal_entries = 50000;
/// Under the margin, a round takes the most promising of this many seeds.
constexpr int margin_draws = 4;
/// It then starts from the seed itself this often. From 0.6 to 0.85 did equally well on CIFAR-10 and MNIST.
constexpr double from_seed_chance = 0.75;

class GuidedMutation final : public Method {
 public:
  explicit GuidedMutation(Search& search)
      : search_(search),
        subject_(search.subject),
        menu_(search.shop.tunables),
        validity_(search.shop.tunables),
        round_length_(search.shop.tunables.count("round", follows_margin() ? 1 : 64)),
        accept_chance_(search.criterion == "random" ? search.shop.tunables.number("accept_chance", 0.1, 0, 1)
                                                    : 0),
        corpus_(subject_),
        rounds_(search.batch_size),
        leads_(subject_.seeds.size()) {
    if (subject_.model().taps().empty()) return;
    criterion_ = make_criterion_for(search.shop, subject_.inputs, coverage_name(),
                                    is_plain() ? Purpose::measuring : Purpose::fuzzing);
    // For CAC that would take as long as thousands of mutants.
    if (search.criterion != "cac") criterion_->commit(rows_of(subject_.seed_pass, {}));
    subject_.seed_pass.neurons.reset();
  }

  Progress advance(std::int64_t turn, std::int64_t most) override {
    Random random(search_.random_seed, turn);
    const std::span rounds = std::span(rounds_).first(most);
    for (Round& round : rounds) {
      if (round.left <= 0 || search_.broken[corpus_[round.entry].mutant.seed] != round.fault_before)
        round = next_round(random);
    }
    std::vector<std::optional<Mutant>> drawn(most);
    search_.shop.machine.pool.for_each(most, [&, base = random.bits()](std::int64_t i) {
      Random own(base, i);
      const Mutant parent = corpus_.mutant_at(rounds[i].entry);
      drawn[i] = mutate(parent, subject_.seeds[parent.seed].image, menu_, validity_, own);
    });
    std::vector<Mutant> mutants;
    std::vector<Round*> owners;
    for (std::int64_t i = 0; i < most; ++i) {
      std::optional<Mutant>& mutant = drawn[i];
      rounds[i].left = mutant ? rounds[i].left - 1 : 0;
      if (!mutant) continue;
      mutants.push_back(std::move(*mutant));
      owners.push_back(&rounds[i]);
    }
    Progress progress{run(std::move(mutants)), most - std::ssize(owners)};
    for (std::size_t i = 0; i < owners.size(); ++i) {
      Attempt& attempt = progress.attempts[i];
      Corpus::Entry& parent = corpus_[owners[i]->entry];
      attempt.had_right_parent = parent.is_right;
      // A seed that is already broken would only teach what works on the weakest.
      if (search_.criterion == "adaptive" && owners[i]->fault_before == Fault::none)
        menu_.learn(attempt.mutant.steps.back(), attempt.answer.fault != Fault::none);
      if (is_plain()) attempt.accepted = plainly_accepts(attempt.answer, parent, random);
      if (!attempt.accepted) continue;
      ++parent.accepted_children;
      owners[i]->left = 0;
      if (++accepted_ <= most_journal_entries) progress.journal.push_back(journal_entry(attempt.mutant));
    }
    grow(progress.attempts);
    return progress;
  }

  double coverage() const override { return criterion_ ? criterion_->value() : 0; }
  std::string coverage_name() const override { return is_plain() ? "nc" : search_.criterion; }

  Json memory() const override { return search_.criterion == "adaptive" ? Json(menu_.record) : Json(); }

  void restore(const Json& memory, const Json& journal) override {
    if (memory.size() == menu_.record.size()) memory.get_to(menu_.record);
    accepted_ = std::ssize(journal);
    for (std::int64_t first = 0; first < accepted_; first += search_.batch_size) {
      std::vector<Mutant> mutants(std::min(search_.batch_size, accepted_ - first));
      search_.shop.machine.pool.for_each(std::ssize(mutants), [&](std::int64_t i) {
        Mutant& mutant = mutants[i] = {journal[first + i].at("seed")};
        std::ranges::transform(journal[first + i].at("steps"), std::back_inserter(mutant.steps),
                               step_from_json);
        mutant.image = apply_all(mutant.steps, subject_.seeds.at(mutant.seed).image);
      });
      std::vector<Attempt> attempts = run(std::move(mutants));
      for (Attempt& attempt : attempts) attempt.accepted = true;
      grow(attempts);
    }
  }

 private:
  struct Round {
    std::int64_t entry = 0;
    std::int64_t left = 0;
    /// A round ends when its seed breaks.
    Fault fault_before = Fault::none;
  };

  /// What the margin keeps for each seed.
  struct Lead {
    /// The position of its mutant with the least margin.
    std::int64_t nearest = 0;
    std::int64_t rounds = 0;
  };

  bool is_plain() const { return contains(plain_guides, search_.criterion); }

  bool follows_margin() const { return search_.criterion == "margin" || search_.criterion == "adaptive"; }

  bool plainly_accepts(const Answer& answer, const Corpus::Entry& parent, Random& random) const {
    if (follows_margin()) return answer.is_right && answer.margin < parent.margin;
    return search_.criterion == "all" || random.chance(accept_chance_);
  }

  /// Draws until one is kept, which picks by weight without a table of them all.
  std::int64_t draw_entry(Random& random) {
    while (true) {
      const std::int64_t position = random.between(0, corpus_.size() - 1);
      const Corpus::Entry& entry = corpus_[position];
      const double weight = std::max(1 - static_cast<double>(entry.accepted_children) / 5, 0.01);
      if (random.chance(weight) && search_.wants(entry.mutant.seed, random)) return position;
    }
  }

  /// A seed that is near the boundary and has had few rounds, or its mutant that is nearest. The seed itself
  /// stays in play, because only it can still take any geometric step.
  std::int64_t draw_by_margin(Random& random) {
    const auto draw_seed = [&] {
      while (true) {
        const std::int64_t seed = random.between(0, std::ssize(leads_) - 1);
        if (search_.wants(seed, random)) return seed;
      }
    };
    const auto cost = [&](std::int64_t seed) {
      return std::pair(search_.broken[seed],
                       corpus_[seed].margin * static_cast<float>(1 + leads_[seed].rounds));
    };
    std::int64_t seed = draw_seed();
    for (int draw = 1; draw < margin_draws; ++draw) seed = std::ranges::min(seed, draw_seed(), {}, cost);
    ++leads_[seed].rounds;
    return random.chance(from_seed_chance) ? seed : nearest_of(seed);
  }

  /// The corpus may have given its place to another.
  std::int64_t nearest_of(std::int64_t seed) {
    const std::int64_t position = leads_[seed].nearest;
    return corpus_[position].mutant.seed == seed ? position : seed;
  }

  Round next_round(Random& random) {
    const std::int64_t position = follows_margin() ? draw_by_margin(random) : draw_entry(random);
    return {position, round_length_, search_.broken[corpus_[position].mutant.seed]};
  }

  std::vector<Attempt> run(std::vector<Mutant> mutants) {
    if (mutants.empty()) return {};
    const at::Tensor batch = batch_of(mutants);
    const Passes passes = subject_.run(batch, {criterion_ ? Detail::neurons : Detail::logits});
    const std::vector<bool> gained =
        criterion_ ? criterion_->offer(rows_of(passes.front(), batch)) : std::vector<bool>(mutants.size());
    if (criterion_ && criterion_->is_full() && !std::exchange(was_full_, true))
      search_.shop.say(
          "The criterion has reached its limit of memory, and accepts no more. --set criterion_mb raises it, "
          "and --set layers narrows it.");
    std::vector<Attempt> attempts;
    for (std::int64_t row = 0; row < std::ssize(mutants); ++row) {
      Answer answer = subject_.answer(passes, row, mutants[row].seed);
      attempts.push_back({std::move(mutants[row]), std::move(answer), gained[row]});
    }
    return attempts;
  }

  void grow(const std::vector<Attempt>& attempts) {
    for (const Attempt& attempt : attempts) {
      if (!attempt.accepted || attempt.mutant.steps.size() >= longest_chain) continue;
      const std::int64_t seed = attempt.mutant.seed;
      const std::int64_t position = corpus_.add(attempt);
      if (attempt.answer.margin < corpus_[nearest_of(seed)].margin) leads_[seed].nearest = position;
    }
  }

  static Json journal_entry(const Mutant& mutant) {
    return {{"seed", mutant.seed}, {"steps", steps_to_json(mutant.steps)}};
  }

  Search& search_;
  Subject& subject_;
  Menu menu_;
  Validity validity_;
  std::int64_t round_length_;
  double accept_chance_;
  /// Under a plain guide it is NC, and only measures. Null for a model without layers.
  std::unique_ptr<Criterion> criterion_;
  Corpus corpus_;
  std::vector<Round> rounds_;
  std::vector<Lead> leads_;
  std::int64_t accepted_ = 0;
  bool was_full_ = false;
};

}  // namespace

std::unique_ptr<Method> make_guided_mutation(Search& search) {
  return std::make_unique<GuidedMutation>(search);
}

}  // namespace jostle::model
