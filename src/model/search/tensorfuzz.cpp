// TensorFuzz: Gaussian noise, and a corpus of the inputs whose logits are far from all others'. The paper's
// objective of a stalled loss is about training, and is left out.
#include <deque>

#include "model/criteria/centres.hpp"
#include "model/search/corpus.hpp"

namespace jostle::model {
namespace {

const Setting noise_sigma{"sigma", "25.5", "tensorfuzz: of the noise, in pixel values", 0.01, 1000};
const Setting noise_bound{"linf", "102", "tensorfuzz: most change to a value", 1, 255};
const Setting logit_distance{"squared_distance_threshold", "1",
                             "tensorfuzz: scores this far from every centre are one"};

constexpr std::size_t newest_entries = 5;
constexpr std::int64_t mutants_per_round = 100;

class TensorFuzz final : public Method {
 public:
  explicit TensorFuzz(Search& search)
      : search_(search),
        subject_(search.subject),
        sigma_(search.context.tunables.number(noise_sigma)),
        linf_(static_cast<float>(search.context.tunables.number(noise_bound))),
        most_centres_(static_cast<std::int64_t>(0x1p18 * search.context.tunables.number(criterion_mb)) /
                      subject_.model().classes()),
        corpus_(subject_),
        centres_(search.context.tunables.number(logit_distance)) {
    centres_.add_new(subject_.seed_pass.logits);
  }

  Progress advance(std::int64_t turn, std::int64_t most) override {
    Random random(search_.random_seed, turn);
    if (left_ == 0) start_round(random);
    std::vector<Mutant> mutants(std::min(most, left_), parent_);
    left_ -= std::ssize(mutants);
    search_.context.machine.pool.for_each(std::ssize(mutants), [&, base = random.bits()](std::int64_t i) {
      add_noise(mutants[i], Random(base, i));
    });
    const Passes passes = subject_.run(subject_.medium->batch_of(mutants),
                                       {subject_.model().taps().empty() ? Detail::logits : Detail::neurons});
    Progress progress;
    std::vector<std::int64_t> finite;
    for (std::int64_t row = 0; row < std::ssize(mutants); ++row) {
      progress.attempts.push_back({std::move(mutants[row]), subject_.answer(passes, row, parent_.seed)});
      if (progress.attempts.back().answer.fault != Fault::non_finite) finite.push_back(row);
    }
    if (finite.empty() || centres_.size() >= most_centres_) return progress;
    const std::vector<bool> is_new =
        centres_.add_new(passes.front().logits.index_select(0, integer_list(finite)));
    for (std::size_t i = 0; i < finite.size(); ++i) {
      Attempt& attempt = progress.attempts[finite[i]];
      attempt.accepted = is_new[i];
      if (attempt.accepted) newest_.push_back(corpus_.add(attempt));
      if (newest_.size() > newest_entries) newest_.pop_front();
    }
    return progress;
  }

  double coverage() const override { return static_cast<double>(centres_.size() + earlier_centres_); }
  std::string coverage_name() const override { return "distinct logits"; }
  Json memory() const override { return coverage(); }
  /// Noisy images are too large to keep, so the corpus starts from the seeds again.
  void restore(const Json& memory, const Json& /*journal*/) override {
    earlier_centres_ = memory.get<std::int64_t>() - centres_.size();
  }

 private:
  void start_round(Random& random) {
    for (left_ = mutants_per_round;;) {
      const std::size_t choice = random.between(0, std::ssize(newest_));
      const std::int64_t position =
          choice < newest_.size() ? newest_[choice] : random.between(0, corpus_.size() - 1);
      const std::int64_t seed = corpus_[position].mutant.seed;
      parent_ = corpus_.mutant_at(position);
      // A wrong class is not what this method is after, so the seed may still lead to more.
      if (search_.broken[seed] == Fault::misclassification || search_.wants(seed, random)) return;
    }
  }

  void add_noise(Mutant& mutant, Random random) const {
    const std::vector<std::uint8_t>& seed = subject_.seeds[mutant.seed].image.values;
    for (std::size_t i = 0; i < seed.size(); ++i) {
      const auto noisy = static_cast<float>(mutant.image.values[i] + sigma_ * random.normal());
      mutant.image.values[i] = to_pixel(
          std::clamp(noisy, static_cast<float>(seed[i]) - linf_, static_cast<float>(seed[i]) + linf_));
    }
  }

  Search& search_;
  Subject& subject_;
  double sigma_;
  float linf_;
  std::int64_t most_centres_;
  Corpus corpus_;
  Centres centres_;
  std::int64_t earlier_centres_ = 0;
  std::deque<std::int64_t> newest_;
  Mutant parent_;
  std::int64_t left_ = 0;
};

}  // namespace

std::unique_ptr<Method> make_tensorfuzz(Search& search) { return std::make_unique<TensorFuzz>(search); }

}  // namespace jostle::model
