// The ways to search. docs/algorithms.md describes each.
#pragma once

#include "model/search/subject.hpp"

namespace jostle::model {

/// What a method works with.
struct Search {
  Context& context;
  Subject& subject;
  /// What `mutate` is guided by.
  std::string criterion;
  /// The run's.
  std::uint64_t random_seed;
  /// The worst fault that each seed has shown. The fuzzer keeps it up.
  std::vector<Fault> broken;
  double broken_weight;
  std::int64_t batch_size;

  /// Whether to spend effort on the seed this time.
  bool wants(std::int64_t seed, Random& random) const {
    return broken[seed] == Fault::none || random.chance(broken_weight);
  }
};

/// A mutant that was run.
struct Attempt {
  Mutant mutant;
  Answer answer;
  /// Whether it joined the corpus.
  bool accepted = false;
  /// Whether the models were right before its last step.
  bool had_right_parent = true;
};

/// More entries would make a resume as slow as the run.
inline constexpr std::int64_t most_journal_entries = 50000;

struct Progress {
  std::vector<Attempt> attempts;
  /// Tries that gave no valid mutant, or changed no pixel.
  std::int64_t wasted = 0;
  /// For `Method::restore`.
  std::vector<Json> journal;
  /// Whether nothing is left to try.
  bool is_over = false;
};

class Method {
 public:
  virtual ~Method() = default;

  /// Makes and runs one batch of at most `most` tries. It may be of none. `turn` numbers the batch in the
  /// run.
  virtual Progress advance(std::int64_t turn, std::int64_t most) = 0;
  virtual double coverage() const = 0;
  /// What `coverage` is a value of.
  virtual std::string coverage_name() const = 0;

  /// What the run should keep about the method's set-up, as an object.
  virtual Json facts() const { return Json::object(); }
  /// Why the model may be wrong about a mutant, for its finding. Null if the method has nothing to say.
  virtual Json explain(const Mutant& /*mutant*/) { return {}; }

  /// What `restore` needs beside the journal.
  virtual Json memory() const { return {}; }
  virtual void restore(const Json& memory, const Json& journal) = 0;
};

struct MethodKind {
  std::string name;
  /// Sets the first model's taps before the seeds are run, and says what they are to record.
  Detail (*observe)(const Context&, Network&, const std::string& criterion);
  std::unique_ptr<Method> (*make)(Search&);
};

/// Throws InputError.
const MethodKind& method_named(const std::string& name);

/// What guides `mutate` in place of a criterion: nothing is accepted, everything, at random, or by margin.
/// The last is the margin together with a menu that learns.
inline constexpr std::array<std::string_view, 5> plain_guides{"none", "all", "random", "margin", "adaptive"};

/// Calls `visit` with the mutants of a journal, a batch at a time.
void remake_all(const Search& search, const Mutator& mutator, const Json& journal,
                const std::function<void(std::vector<Mutant>)>& visit);

std::unique_ptr<Method> make_guided_mutation(Search& search);
std::unique_ptr<Method> make_dlfuzz(Search& search);
std::unique_ptr<Method> make_deepxplore(Search& search);
std::unique_ptr<Method> make_embedding_fuzzer(Search& search);
std::unique_ptr<Method> make_pgd(Search& search);
std::unique_ptr<Method> make_tensorfuzz(Search& search);

}  // namespace jostle::model
