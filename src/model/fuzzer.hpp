#pragma once

#include <deque>

#include "model/front/measures.hpp"
#include "model/search/method.hpp"
#include "protocol/fuzzer.hpp"

namespace jostle::model {

/// Runs a method batch by batch, and turns the faults into findings. A case is one mutant that the models
/// were run on, whether to search or to shrink.
class ModelFuzzer final : public Fuzzer {
 public:
  /// `settled` is an earlier `facts`, or null. Throws InputError.
  ModelFuzzer(Context& context, const Json& settled);

  /// What the set-up learnt, for the run to keep.
  Json facts() const;
  std::int64_t shard_size() const;

  void learn(const std::string& id, const Json& pattern) override;
  void restore(const Json& measures, const Json& journal) override;
  CaseReport run_cases(std::int64_t index, std::int64_t end, Supervisor& supervisor) override;

 private:
  /// Runs a batch of at most `most` tries, and queues its reports.
  void advance(std::int64_t most);
  bool would_improve(const Attempt& attempt) const;
  double size_of(const Mutant& mutant) const { return subject_.medium->size_of(mutant); }

  const MethodKind& kind_;
  Subject subject_;
  Search search_;
  bool shrinks_;
  std::unique_ptr<Method> method_;
  Json origin_;
  /// Since the last report that had measures.
  Tally tally_;
  /// For each seed that is broken, the size of its finding, how many steps that has, and its cause.
  std::vector<double> sizes_;
  std::vector<std::size_t> lengths_;
  Names causes_;
  std::int64_t turn_ = 0;
  std::deque<CaseReport> reports_;
};

/// Throws InputError for a method or criterion that does not exist, or does not suit the other options.
void check_method(const Options& options);

}  // namespace jostle::model
