#pragma once

#include <map>
#include <set>

#include "process/child.hpp"

namespace jostle {

/// What the command line says of how targets are run.
struct TargetOptions {
  /// At most one is set. With neither, each target's own environment serves.
  std::string python;
  std::string binary;
  /// Each is 0 for the target's own default.
  Limits limits{};
  int threads = 1;
  /// Whether those were asked for, so that no case may choose its own.
  bool has_threads = false;
  std::string device = "cpu";
  /// The pairs of `--set` that none of Jostle's own tunables claims. Each target gets those that it declares.
  std::map<std::string, std::string> settings;
  /// The keys that the user gave, as opposed to those that a finding was stored with: of the `settings`, and
  /// "threads". They are refused where they would be ignored.
  std::set<std::string> demanded;
  /// False for a run that is resumed, which goes on as it began.
  bool refuses_ignored = true;
  /// Where a `cmd:` target runs.
  std::string folder;
  /// Where a build with source coverage writes its profiles. Without one they are discarded.
  std::string profile_folder;
};

/// The settings `session.KEY` reach a target together, as `session`.
inline constexpr std::string_view session_prefix = "session.";

/// Those settings, under ONNX Runtime's own keys.
inline std::map<std::string, std::string> session_entries(const TargetOptions& options) {
  std::map<std::string, std::string> entries;
  for (const auto& [key, text] : options.settings) {
    if (!key.starts_with(session_prefix)) continue;
    // Its own keys mostly begin with "session." too, and may be written once or twice.
    const std::string rest = key.substr(session_prefix.size());
    entries[mentions(rest, ".") ? rest : key] = text;
  }
  return entries;
}

}  // namespace jostle
