#pragma once

#include "model/search/subject.hpp"
#include "protocol/requests.hpp"

namespace jostle::model {

/// Runs findings again in their models' engines: on `--model` and `--against`, or else on the models that
/// they name.
class Replay {
 public:
  explicit Replay(Context& context) : context_(context) {}

  /// Throws InputError.
  CaseVerdict run(const message::Replay& request);

 private:
  /// A known finding holds none of the user's data, so its mutant is made again from the seed and the steps.
  CaseVerdict rebuild(const Json& record);
  /// Nothing for a perturbation, which has no steps.
  std::optional<Mutant> mutant_of(const Json& record, Subject& subject, std::int64_t seed);
  /// The job's model and data, which are read at the first call.
  Subject& load_subject();
  Network& model_for(const fs::path& path, const Json& recorded, const std::string& input, Head head,
                     const at::Tensor& batch);

  Context& context_;
  std::optional<Subject> subject_;
  /// Why there is none, so that the data is not read again for each finding.
  std::optional<std::string> obstacle_;
  /// For images. It owns what style transfer needs.
  std::unique_ptr<Mutator> mutator_;
  /// By path and recorded preprocessing.
  std::map<std::pair<fs::path, Json>, std::unique_ptr<Network>> models_;
};

}  // namespace jostle::model
