#pragma once

#include "protocol/severity.hpp"

namespace jostle {

/// The `format` field of finding.json.
inline constexpr int finding_format = 1;

/// One distinct bug.
struct Finding {
  /// Comes from the signature, so it is the same in every run. It is also the name of the folder.
  std::string id;
  std::string kind;
  std::string title;
  /// The folder's contents. Empty once they are written.
  Files files;
  /// How many cases showed it.
  std::int64_t count = 0;
  Severity severity = Severity::medium;
  JOSTLE_MESSAGE(Finding, id, kind, title, severity)
};

/// A way to recognise a finding. Only its fuzzer can read the pattern.
struct FindingPattern {
  std::string id;
  Json pattern;
  JOSTLE_MESSAGE(FindingPattern, id, pattern)

  /// A list of numbers, or null. The finding that comes with the highest is the one that a run keeps.
  Json merit() const { return pattern.is_object() ? pattern.value("merit", Json()) : Json(); }
};
using FindingPatterns = std::vector<FindingPattern>;

/// A finding.json. A field that it lacks is empty.
struct Record {
  std::string fuzzer;
  std::string id;
  std::string kind;
  std::string title;
  /// The target's message, or what went wrong.
  std::string detail;
  /// The name of the build that it was found on.
  std::string target;
  /// The values of --set that it was found with.
  std::map<std::string, std::string> settings;
  /// All of it, with what is particular to its fuzzer.
  Json fields;
};

/// Of the finding in `folder`. Throws InputError if it is damaged or from a later release.
Record read_record(const fs::path& folder);
/// The same for a finding that is to be copied or quoted. It may come from someone else, so it is refused if
/// its folder, a file in that, or the run's `findings` is a symbolic link.
Record read_unlinked_record(const fs::path& folder);

/// Whether it can name an entry of a folder, and nothing outside that.
bool is_plain_name(std::string_view name);

}  // namespace jostle
