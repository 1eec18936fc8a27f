#include "compiler/feedback/meter.hpp"

#include "graph/case_file.hpp"
#include "graph/model_file.hpp"
#include "targets/source_coverage.hpp"

namespace jostle {

Meter::Meter(Target& target, fs::path profile_folder)
    : target_(target),
      profile_folder_(std::move(profile_folder)),
      has_profiles_(has_source_coverage(target.build().path)) {
  try {
    blocks_ = &target.watch_blocks();
  } catch (const Unsupported& error) {
    if (!has_profiles_)
      throw InputError("the coverage of {} cannot be measured: {}", target.build().path, error.what());
  }
}

message::Covered Meter::cover(const fs::path& path) {
  StoredCase stored;
  Mode mode{.fresh_byte = std::nullopt, .traces_blocks = true};
  try {
    stored = read_case_inputs(path, read_model(model_file_of(path)));
  } catch (const NoAnswer&) {
    stored.model = read_model(model_file_of(path)).SerializeAsString();
    mode.load_only = true;
  }
  const Outcome outcome = target_.run(stored.model, stored.graph, mode);
  // After each case, so that a crash loses no other's counts.
  if (has_profiles_) target_.write_profile();
  using Result = message::Covered::Outcome;
  const Result success = mode.load_only ? Result::loaded_only : Result::ran;
  return {outcome.kind == Outcome::Kind::ran ? success : Result::failed, outcome.blocks};
}

Json Meter::summarize(const std::vector<std::uint32_t>& blocks) const {
  Json summary = blocks_ != nullptr ? summarize_blocks(*blocks_, blocks) : Json::object();
  if (has_profiles_) summary["source"] = summarize_profiles(target_.build().path, profile_folder_);
  return summary;
}

}  // namespace jostle
