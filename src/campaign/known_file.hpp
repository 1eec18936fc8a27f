// The user's list of accepted findings: a TOML file with a [[finding]] table for each, and beside it a copy
// of each finding, by which a later run tells whether it still fails and recognises it in another form.
// An [[accuracy]] table holds the clean accuracy of an accepted run.
#pragma once

#include "campaign/facts.hpp"

namespace jostle {

inline constexpr const char* usual_known_file = "jostle-known.toml";

struct KnownEntry {
  /// Empty for an [[accuracy]] table.
  std::string id;
  std::string reason;
  std::string link;
  /// Whose finding it is. Empty for any.
  std::string fuzzer;
  std::string target;
  /// The copy, or empty.
  fs::path folder;
  std::string kind;
  Accuracy accuracy;

  JOSTLE_MESSAGE(KnownEntry, id, reason, link, fuzzer, target, folder, kind, accuracy)

  /// What a run stores of it.
  Acceptance as_acceptance(KnownState state) const;
  FindingPatterns patterns() const;
};

/// Throws InputError.
std::vector<KnownEntry> read_known_file(const fs::path& file);

/// The folder beside the list `file` that takes the copies of its findings.
fs::path copies_folder_of(fs::path file);

/// Adds those of the findings in `folders` that the file lacks, after what it holds, and returns their ids.
/// Also adds the accuracy that a run has measured, if that is one of the whole `runs` or has one of the
/// findings, unless the file has one as good. Only an accepted `low-accuracy` finding lowers it. The file
/// need not exist. Throws InputError.
std::vector<std::string> accept_findings(const fs::path& file, const std::vector<fs::path>& folders,
                                         const std::vector<fs::path>& runs, const std::string& reason,
                                         const std::string& link);

}  // namespace jostle
