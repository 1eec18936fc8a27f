#pragma once

#include "compiler/front/requests.hpp"
#include "targets/target.hpp"

namespace jostle {

/// Measures how much of the target's code given cases reach, for `coverage code`.
class Meter {
 public:
  /// The target writes any profiles to `profile_folder`. Throws InputError if it can be measured in no way.
  Meter(Target& target, fs::path profile_folder);

  /// Runs the case, optimised, and gives the blocks that it is the first to reach.
  /// A model whose inputs Jostle cannot make is only loaded. Throws InputError.
  message::Covered cover(const fs::path& path);
  /// The report on all the `blocks`, and on the profiles.
  Json summarize(const std::vector<std::uint32_t>& blocks) const;

 private:
  Target& target_;
  fs::path profile_folder_;
  bool has_profiles_;
  const BlockMap* blocks_ = nullptr;
};

}  // namespace jostle
