// The coverage criteria, behind one interface. docs/algorithms.md defines each.
#pragma once

#include "base/thread_pool.hpp"
#include "model/network/pass.hpp"
#include "model/tunables.hpp"

namespace jostle::model {

/// What a criterion sees of some inputs.
struct Rows {
  /// Float32 [rows, neurons], with the layers side by side.
  at::Tensor neurons;
  /// The predicted class of each. Only the surprise criteria need them.
  std::vector<std::int64_t> classes;
  /// The inputs themselves. Only CAC needs them.
  at::Tensor inputs;

  std::int64_t size() const { return neurons.size(0); }
  Rows select(const std::vector<std::int64_t>& positions) const;
};

/// A row with a value that is not finite never enters the state, and never gains.
class Criterion {
 public:
  virtual ~Criterion() = default;

  /// How much `count` would rise if the rows were committed.
  double probe(const Rows& rows) const;
  /// Takes the rows as one batch.
  void commit(const Rows& rows);
  /// Probes each row in turn, and commits it if it gains. Returns which did.
  std::vector<bool> offer(const Rows& rows);

  /// The covered cells, or NLC's score.
  virtual double count() const = 0;
  /// `count` as a part of all cells, where those are finite in number.
  virtual double value() const { return count(); }
  /// Whether the state has reached its limit of memory, and has stopped growing.
  virtual bool is_full() const { return false; }

 private:
  virtual double gain_of(const Rows& rows) const = 0;
  /// As `commit`. For most criteria, a row that does not gain changes nothing.
  virtual void take(const Rows& rows) { take_each(rows); }
  /// As `offer`. Each criterion has a way that is faster than probing and then committing.
  virtual std::vector<bool> take_each(const Rows& rows) = 0;
};

class Interventions;

/// What criteria are made from. Each asks only for what it needs.
struct CriterionSetup {
  /// The neurons of each layer.
  Shape sizes;
  const Tunables& tunables;
  ThreadPool& pool;
  /// Finite rows of the training data. Throws InputError if there are none.
  std::function<Rows()> profile;
  /// Throws InputError if there is no model to intervene in.
  std::function<std::unique_ptr<Interventions>()> interventions;
  bool has_large_images = false;
  /// Whether those that are usually started on the profile are.
  bool warms = false;
  /// Gets what the user should know.
  std::vector<std::string>& notes;

  std::int64_t neurons() const { return c10::sum_integers(sizes); }
  double memory_limit() const { return 0x1p20 * tunables.number(criterion_mb); }
  /// Throws InputError, with the layers to choose instead, if a state of `bytes_for` the layers is too large.
  void require_memory(std::string_view name,
                      const std::function<double(std::span<const std::int64_t>)>& bytes_for) const;
};

/// Throws InputError unless there is such a criterion.
void require_criterion(const std::string& name);
/// Throws InputError.
std::unique_ptr<Criterion> make_criterion(const std::string& name, const CriterionSetup& setup);

/// The rows without those that are not finite.
Rows finite_rows(const Rows& rows);

}  // namespace jostle::model
