// Only the user grants trust. Options that Jostle merely finds, in jostle.toml or in someone else's run, may
// not name a program or a server, start a download, lift a protection, replace a file, or write outside the
// current folder. An option that trust.cpp does not list is taken to do so.
#pragma once

#include <string>

namespace jostle {

/// What the command line has settled, as far as it changes what an option can do.
struct Circumstances {
  bool lacks_sandbox = false;
  bool trusts_code = false;
  /// Whether the command adds to the list of known findings.
  bool writes_known = false;
  /// Whether it may run a library's programs.
  bool uses_sandbox = false;
  /// Whether `out` is a report, and not a folder that must be unused or an export that minds its own files.
  bool writes_report = false;
  /// Whether the criterion `lg` would take the usual embedder.
  bool lacks_embedder = false;
};

/// Why only the user may give this value to the option, as in "names a program". Empty if anyone may. `key`
/// is the option's long name. A flag's value is "true", and that of `set` is KEY=VALUE.
std::string power_of(const std::string& key, const std::string& value, const Circumstances& circumstances);

/// Whether the option names files that are only read, as data.
bool names_data(const std::string& key);

}  // namespace jostle
