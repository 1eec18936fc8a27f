#pragma once

#include "model/criteria/criterion.hpp"
#include "model/setup/loading.hpp"
#include "process/channel.hpp"

namespace jostle::model {

/// A criterion on activations that the caller works out, for python/jostle/criteria.py. A request that holds
/// rows has their `classes`, a blob of float32 neurons, and for CAC a second blob.
class FedCriterion {
 public:
  /// The request has the criterion's `name`, the `sizes` of the layers and perhaps a profile, whose second
  /// blob holds `Interventions::profile_sources` side by side.
  FedCriterion(Workshop& shop, const Message& request);

  /// For CAC, `damping_for` each link, as blobs.
  Message describe() const;
  /// Does the request's `operation`, which is commit, probe or offer. The second blob holds
  /// `Interventions::effects`.
  Message feed(const Message& request);

 private:
  Shape sizes_;
  std::vector<at::Tensor> sources_;
  std::unique_ptr<Criterion> criterion_;
};

}  // namespace jostle::model
