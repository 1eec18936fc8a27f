#pragma once

#include "model/findings/rebuild.hpp"
#include "protocol/requests.hpp"

namespace jostle::model {

inline constexpr const char* seed_now_wrong = "not fixed: the seed itself is now wrong";

/// Whether the answer on a finding's mutant is still a fault of the finding's kind, or worse.
bool still_fails(const Json& record, const Answer& answer);

/// Runs findings again in ONNX Runtime: on `--model` and `--against`, or else on the models that they name.
class Replay {
 public:
  explicit Replay(Context& context) : context_(context) {}

  /// Throws InputError.
  CaseVerdict run(const message::Replay& request);

 private:
  Rebuilder& rebuilder();
  Classifier& model_for(const fs::path& path, const Json& preprocessing, const std::string& input,
                        const at::Tensor& batch);

  Context& context_;
  std::optional<Rebuilder> rebuilder_;
  /// Why there is none, so that the data is not read again for each finding.
  std::optional<std::string> obstacle_;
  /// By path and recorded preprocessing.
  std::map<std::pair<fs::path, Json>, std::unique_ptr<Classifier>> models_;
};

}  // namespace jostle::model
