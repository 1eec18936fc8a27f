// All that differs between images, texts and embeddings. The search and the findings know only this.
#pragma once

#include "model/media/shrinker.hpp"
#include "model/setup/inputs.hpp"

namespace jostle::model {

/// Makes mutants for a search.
class Mutator {
 public:
  virtual ~Mutator() = default;

  /// For each parent, a valid mutant of it if one is found. The same `seed` gives the same ones.
  virtual std::vector<std::optional<Mutant>> children(std::span<const Mutant> parents,
                                                      std::uint64_t seed) = 0;
  /// From now on, changes are drawn in proportion to how often they have broken a seed.
  virtual void learn(const Mutant& /*child*/, bool /*broke*/) {}
  /// What it has learnt, which a resume puts back.
  virtual Outcomes& outcomes() = 0;
  /// From an entry that `journal_entry` made. Several threads may call this at once.
  virtual Mutant remake(const Json& entry) const;
  /// How often a search by margin should start from the seed, and not from its most promising mutant.
  virtual double from_seed_chance() const { return 0; }
  /// How many mutants it should then make in a row.
  virtual std::int64_t round_length() const { return 1; }

  /// Whether its changes are those that happen in use, and not those of a published method.
  virtual bool is_realistic() const { return false; }
};

Json journal_entry(const Mutant& mutant);

/// How a finding shows its mutant.
struct Depiction {
  /// In a few words.
  std::string change;
  /// Markdown: the seed beside the mutant, and a paragraph on the size of the change.
  std::string exhibit;
  std::string remark;
  /// For finding.json.
  Json fields;
  Files files;
};

/// Several threads may use it at once.
class Medium {
 public:
  virtual ~Medium() = default;

  /// "image", "text" or "embedding".
  virtual std::string noun() const = 0;
  /// The seed itself.
  virtual Mutant unchanged(std::int64_t seed) const { return {seed}; }
  /// As `Network::run` takes them.
  virtual at::Tensor batch_of(std::span<const Mutant> mutants) const = 0;
  /// Of two findings, the one with less is the better.
  virtual double size_of(const Mutant& mutant) const { return static_cast<double>(mutant.edits.size()); }
  /// The family of the change that does the most in it, such as "blur". Empty if its changes have none.
  virtual std::string cause_of(const Mutant& /*mutant*/) const { return {}; }

  /// A few valid mutants that take the same change further, the mildest first.
  virtual std::vector<Mutant> stronger(const Mutant& /*mutant*/) const { return {}; }

  /// Figures of a faulty mutant, which a run adds up.
  virtual std::map<std::string, double> measure(const Mutant& mutant) const = 0;
  virtual std::unique_ptr<Shrinker> shrinker(Mutant faulty) const {
    return std::make_unique<EditShrinker>(std::move(faulty));
  }
  virtual Depiction depict(const Mutant& mutant) const = 0;
  /// One that `aims` may ask the model where a change would matter. Throws InputError.
  virtual std::unique_ptr<Mutator> mutator(bool aims) const = 0;
};

/// Each keeps references to its arguments. The first of the `models` is the one that is searched.
std::unique_ptr<Medium> make_images(Context& context, const std::vector<Seed>& seeds, std::string usual_set);
std::unique_ptr<Medium> make_texts(Context& context, const std::vector<Seed>& seeds,
                                   std::vector<const Network*> models, const Task& task);
/// Mutations follow the spread of the seeds as they are now.
std::unique_ptr<Medium> make_embeddings(Context& context, const std::vector<Seed>& seeds);

}  // namespace jostle::model
