#pragma once

#include "model/network/engine.hpp"
#include "model/network/machine.hpp"
#include "targets/worker.hpp"

namespace jostle::model {

/// A Python function from a batch to scores, in a worker. It has no neurons.
class FunctionEngine final : public Engine {
 public:
  /// The `source` is one that `names_callable`. What it makes of the `examples` tells what its scores are.
  FunctionEngine(std::string source, Type input_type, const Fed& examples, const Machine& machine);

  Pass run(const at::Tensor& batch, const Feed& feed, bool with_neurons) override;
  std::vector<at::Tensor> typed(const Fed& fed) const override;
  bool gives_probabilities() const override;

  /// Whether the examples' scores were all from 0 to 1, and whether they were of a type for whole numbers.
  bool is_bounded = false;
  bool is_whole = false;

 private:
  /// [rows, scores].
  at::Tensor call(const Fed& fed);

  std::string source_;
  Type input_type_;
  Worker worker_;
  bool sums_to_one_ = false;
};

}  // namespace jostle::model
