// Only the user grants trust. Options that Jostle merely finds, in jostle.toml or in someone else's run, may
// not name a program or a server, start a download, lift a protection, replace a file, or write outside the
// current folder. These are the values of `OptionRules::trust` that several options share.
#pragma once

#include "protocol/options.hpp"

namespace jostle {

inline std::string harmless(const std::string& /*value*/, const Circumstances& /*circumstances*/) {
  return "";
}

inline std::string names_program(const std::string& /*value*/, const Circumstances& /*circumstances*/) {
  return "names a program";
}

inline std::string lifts_protection(const std::string& /*value*/, const Circumstances& /*circumstances*/) {
  return "lifts a protection";
}

/// The rules of an option that anyone may give: one that a run stores, a list of such, and one that only its
/// command reads.
inline const OptionRules plain_rules{.trust = harmless};
inline const OptionRules plain_list_rules{.repeats = true, .trust = harmless};
inline const OptionRules plain_own_rules{.trust = harmless, .scope = Scope::command};

/// For files that may hold programs for the sandbox.
std::string may_bring_programs(const std::string& value, const Circumstances& circumstances);
/// For a folder that must be unused.
std::string names_output(const std::string& path, const Circumstances& circumstances);
/// For KEY=VALUE.
std::string power_of_setting(const std::string& pair, const Circumstances& circumstances);

/// As `Trust`, for writing each of the `paths`.
std::string power_of_writing(const std::vector<fs::path>& paths);
/// Whether something is at `path` that `is_ours` does not know by its contents.
bool is_other_file(const fs::path& path, bool (*is_ours)(std::string_view));

}  // namespace jostle
