#pragma once

#include "model/media/medium.hpp"
#include "model/mutate/text_edits.hpp"

namespace jostle::model {

/// Edits the part of a text that the first model reads. No mutant has the tokens of its seed, or of an
/// earlier mutant, so an edit that the tokenizers undo costs no query.
class TextMutator final : public Mutator {
 public:
  /// One that `aims` chooses words by the gradient of the first model's margin.
  TextMutator(Context& context, const std::vector<Seed>& seeds, std::vector<const Classifier*> models,
              bool aims);

  std::vector<std::optional<Mutant>> children(std::span<const Mutant> parents, std::uint64_t seed) override;
  void learn(const Mutant& child, bool broke) override;
  Record& record() override { return record_; }
  /// Edits add up, and a mutant whose budget is spent trades one for another.
  double from_seed_chance() const override { return 0.1; }
  /// A seed's gradient costs several queries, so it should serve more than one.
  std::int64_t round_length() const override { return 4; }

 private:
  struct Study {
    Sentence sentence;
    /// How likely each word is to be edited.
    std::vector<double> weights;
  };

  void study(std::span<const Mutant> parents);
  bool add_edit(Mutant& mutant, Random& random) const;
  std::optional<Mutant> draw(const Mutant& parent, Random& random) const;
  /// Whether each has new tokens, and has all of its edits in what the first model reads.
  std::vector<bool> admit(const std::vector<const Mutant*>& mutants);

  const std::vector<Seed>& seeds_;
  std::vector<const Classifier*> models_;
  bool aims_;
  std::vector<EditKind> kinds_;
  Substitutes synonyms_;
  Record record_;
  std::map<std::int64_t, Study> studies_;
  std::unordered_set<std::uint64_t> seen_;
};

}  // namespace jostle::model
