#pragma once

#include "model/network/pass.hpp"

namespace jostle::model {

/// What runs a model as its users do, and so has the last word on its answers. Failures are InputErrors.
class Engine {
 public:
  virtual ~Engine() = default;

  /// Each input gets what it would alone, as in a finding's script.
  virtual Pass run(const at::Tensor& batch, const Feed& feed, bool with_neurons) = 0;

  /// The same for many inputs, which may be run together where that changes only the rounding.
  virtual Pass run_in_bulk(const at::Tensor& batch, const Feed& feed) { return run(batch, feed, false); }

  /// The inputs as the model is given them.
  virtual std::vector<at::Tensor> typed(const Fed& fed) const = 0;

  virtual void observe(const std::vector<Tap>& /*taps*/) {}

  /// Whether the scores that `head` is to read are probabilities.
  virtual bool gives_probabilities() const = 0;

  /// The name of the output that has the scores.
  std::string output;
  /// How many it has.
  std::int64_t scores = 0;
  Head head = Head::classes;
  /// Of ONNX Runtime, or empty.
  std::string version;
  /// The size of each tap, once a pass has had neurons.
  Shape sizes;
};

}  // namespace jostle::model
