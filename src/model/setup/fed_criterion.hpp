#pragma once

#include "model/criteria/criterion.hpp"
#include "model/front/requests.hpp"
#include "model/setup/loading.hpp"
#include "process/channel.hpp"

namespace jostle::model {

/// A criterion on activations that the caller works out, for python/jostle/criteria.py.
class FedCriterion {
 public:
  FedCriterion(Context& context, const message::MakeCriterion& request);

  message::CriterionMade describe() const;
  message::CriterionFed feed(const message::FeedCriterion& request);

 private:
  Shape sizes_;
  std::vector<at::Tensor> sources_;
  std::unique_ptr<Criterion> criterion_;
};

}  // namespace jostle::model
