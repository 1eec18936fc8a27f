#include "model/front/replay_caveats.hpp"

#include "model/front/causes.hpp"
#include "model/front/saved_sets.hpp"

namespace jostle {

ReplayCaveats::ReplayCaveats(const fs::path& model) : saved_(sources_trained_on({}, model)) {}

std::string ReplayCaveats::after(const Record& record) {
  const Json& fields = record.fields;
  if (record.kind == "misclassification") {
    ++findings_;
    lucky_ += chance_of_lucky_fix(fields);
  }
  if (const Json hash = fields.value("source_hash", Json()); hash.is_string() && saved_.contains(hash))
    ++trained_;
  Names lines;
  if (findings_ > 0)
    lines.push_back(fmt::format(
        "An unrelated model that is as good would fix about {:.0f}% of them by luck. `jostle score "
        "--baseline` tells whether a model is better.",
        100 * lucky_ / findings_));
  if (trained_ > 0)
    lines.push_back(fmt::format(
        "Mutants of {} of them were saved for retraining, so a model that was trained on those proves "
        "nothing here.",
        trained_));
  return fmt::to_string(fmt::join(lines, "\n"));
}

}  // namespace jostle
