// CAC: which neurons are seen to cause which.
#pragma once

#include "model/criteria/criterion.hpp"

namespace jostle::model {

/// Experiments on a model. Link l leads from observed layer l to layer l + 1, through a value v that has a
/// channel for each neuron of layer l.
class Interventions {
 public:
  virtual ~Interventions() = default;

  /// v's channel means for each input of the profile.
  virtual at::Tensor profile_sources(std::size_t link) = 0;
  /// For each link, [sources, targets]: in row i, the later layer's neurons when each channel m of v is
  /// scaled by that link's `damping`[i, m]. `input` is a batch of one. Several threads may call this at once.
  virtual std::vector<at::Tensor> effects(const at::Tensor& input,
                                          const std::vector<at::Tensor>& damping) const = 0;
};

/// Row i keeps channel i whole, and damps each other channel by its share of i's covariances.
at::Tensor damping_for(const at::Tensor& sources);

/// The value that a χ² variable exceeds with the given probability.
double chi_squared_critical_value(double degrees_of_freedom, double significance);

}  // namespace jostle::model
