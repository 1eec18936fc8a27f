// The coverage-guided loop. A round mutates one entry until a mutant is accepted. Many rounds go on at once,
// each adding one mutant to a batch, so no mutant is run that the plain loop would not have made.
#include "model/search/corpus.hpp"
#include "model/semantics/language_guide.hpp"
#include "model/setup/profile.hpp"

namespace jostle::model {
namespace {

const Setting round_setting{
    "round", "",
    "mutate: most mutants of one entry in a row; by default 64, or fewer for adaptive and margin", 1,
    most_count};
const Setting random_acceptance{"accept_chance", "0.1", "random: a mutant joins the corpus", 0, 1};
/// A sweep costs as much as a hundred mutants, so of large images only this share gets one.
const Setting lg_share{"lg_share", "1|0.125", "lg: the part of the mutants that it judges", 0, 1};

const Setting unsure_weight{"unsure_weight", "",
                            "adaptive, margin: how often a seed that the model was not sure of is chosen, "
                            "beside one that it was; by default 0.02, or 1 for a published set",
                            1e-3, 1};

/// Longer chains make a finding hard to shrink, and hardly change a valid mutant further.
constexpr std::size_t longest_chain = 12;
/// Under the margin, a round takes the most promising of this many seeds.
constexpr int margin_draws = 4;

class GuidedMutation final : public Method {
 public:
  explicit GuidedMutation(Search& search)
      : search_(search),
        subject_(search.subject),
        mutator_(subject_.medium->mutator(/*aims=*/search.criterion == "adaptive")),
        round_length_(
            search.context.tunables.count(round_setting, follows_margin() ? mutator_->round_length() : 64)),
        accept_chance_(search.criterion == "random" ? search.context.tunables.number(random_acceptance) : 0),
        unsure_weight_(follows_margin() ? search.context.tunables.number(unsure_weight,
                                                                         mutator_->is_realistic() ? 0.02 : 1)
                                        : 1),
        corpus_(subject_),
        rounds_(search.batch_size),
        leads_(subject_.seeds.size()) {
    if (search.criterion == "lg") {
      language_ = std::make_unique<LanguageGuide>(search.context, subject_.model(), subject_.seeds,
                                                  subject_.seed_pass.logits, subject_.task().names);
      swept_share_ = search.context.tunables.number(lg_share.for_size(subject_.model().has_large_images()));
      if (swept_share_ < 1)
        search.context.say(
            fmt::format("lg judges {:g}% of the mutants, and the rest are only checked for faults; --set "
                        "lg_share=1 judges all.",
                        100 * swept_share_));
    }
    if (subject_.model().taps().empty()) return;
    criterion_ = make_criterion_for(search.context, subject_.inputs, coverage_name(),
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
      else if (follows_margin())
        round.entry = nearest_of(corpus_[round.entry].mutant.seed);
    }
    const auto parents =
        map_to_vector(rounds, [&](const Round& each) { return corpus_.mutant_at(each.entry); });
    std::vector<std::optional<Mutant>> drawn = mutator_->children(parents, random.bits());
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
        mutator_->learn(attempt.mutant, attempt.answer.fault != Fault::none);
      if (is_plain()) attempt.accepted = plainly_accepts(attempt.answer, parent, random);
      if (language_ && random.chance(swept_share_))
        attempt.accepted = reads_differently(parents[owners[i] - rounds.data()], attempt.mutant);
      if (!attempt.accepted) continue;
      ++parent.accepted_children;
      if (!follows_margin()) owners[i]->left = 0;
      if (++accepted_ <= most_journal_entries) progress.journal.push_back(journal_entry(attempt.mutant));
    }
    grow(progress.attempts);
    return progress;
  }

  double coverage() const override {
    if (language_) return cosines_ / static_cast<double>(std::max<std::int64_t>(accepted_, 1));
    return criterion_ ? criterion_->value() : 0;
  }
  std::string coverage_name() const override { return is_plain() ? "nc" : search_.criterion; }

  Json facts() const override { return language_ ? Json{{"language", language_->facts()}} : Json::object(); }

  Json explain(const Mutant& mutant) override {
    const Seed& seed = subject_.seeds[mutant.seed];
    return language_ ? language_->explain(seed.image, mutant.image, class_of(seed.label)) : Json();
  }

  Json memory() const override {
    if (language_) return coverage();
    return search_.criterion == "adaptive" ? Json(mutator_->outcomes()) : Json();
  }

  void restore(const Json& memory, const Json& journal) override {
    accepted_ = std::ssize(journal);
    if (language_) cosines_ = memory.get<double>() * static_cast<double>(accepted_);
    if (memory.is_array() && memory.size() == mutator_->outcomes().size())
      memory.get_to(mutator_->outcomes());
    remake_all(search_, *mutator_, journal, [&](std::vector<Mutant> mutants) {
      std::vector<Attempt> attempts = run(std::move(mutants));
      for (Attempt& attempt : attempts) attempt.accepted = true;
      grow(attempts);
    });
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

  bool reads_differently(const Mutant& parent, const Mutant& child) {
    const double cosine =
        language_->similarity(parent.image, child.image, class_of(subject_.seeds[child.seed].label));
    cosines_ += language_->accepts(cosine) ? cosine : 0;
    return language_->accepts(cosine);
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

  /// A seed that is near the boundary and has had few rounds, or its mutant that is nearest.
  std::int64_t draw_by_margin(Random& random) {
    const auto draw_seed = [&] {
      while (true) {
        const std::int64_t seed = random.between(0, std::ssize(leads_) - 1);
        if (search_.wants(seed, random) &&
            (unsure_weight_ == 1 || subject_.seeds[seed].is_sure || random.chance(unsure_weight_)))
          return seed;
      }
    };
    const auto cost = [&](std::int64_t seed) {
      return std::pair(search_.broken[seed],
                       corpus_[seed].margin * static_cast<float>(1 + leads_[seed].rounds));
    };
    std::int64_t seed = draw_seed();
    for (int draw = 1; draw < margin_draws; ++draw) seed = std::ranges::min(seed, draw_seed(), {}, cost);
    ++leads_[seed].rounds;
    return random.chance(mutator_->from_seed_chance()) ? seed : nearest_of(seed);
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
    const at::Tensor batch = subject_.medium->batch_of(mutants);
    const Passes passes = subject_.run(batch, {criterion_ ? Detail::neurons : Detail::logits});
    const std::vector<bool> gained =
        criterion_ ? criterion_->offer(rows_of(passes.front(), batch)) : std::vector<bool>(mutants.size());
    if (criterion_ && criterion_->is_full() && !std::exchange(was_full_, true))
      search_.context.say(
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

  Search& search_;
  Subject& subject_;
  std::unique_ptr<Mutator> mutator_;
  std::int64_t round_length_;
  double accept_chance_;
  double unsure_weight_;
  /// Under a plain guide it is NC, and only measures. Null for a model without layers.
  std::unique_ptr<Criterion> criterion_;
  /// In place of the criterion, for `lg`.
  std::unique_ptr<LanguageGuide> language_;
  double swept_share_ = 1;
  /// Of the mutants that it accepted, summed.
  double cosines_ = 0;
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
