// A known finding holds none of the user's data, so its mutant is made again from the seed and the steps.
#pragma once

#include "model/search/subject.hpp"
#include "protocol/verdict.hpp"

namespace jostle::model {

class Rebuilder {
 public:
  /// Reads the job's model and data. Throws InputError.
  explicit Rebuilder(Context& context);

  /// The verdict on the finding whose finding.json is `record`, as `Replay::run` gives it. Throws InputError.
  CaseVerdict run(const Json& record);

 private:
  /// Nothing for a perturbation, which has no steps.
  std::optional<Mutant> mutant_of(const Json& record, std::int64_t seed);

  Subject subject_;
  bool has_style_;
  /// For images. It owns what style transfer needs.
  std::unique_ptr<Mutator> mutator_;
};

}  // namespace jostle::model
