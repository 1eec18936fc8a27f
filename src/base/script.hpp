// Python scripts, put together from the templates in python/jostle/templates.
//
// A template is a Python file that is linted like any other. Each line `# section: NAME` begins a section,
// and what comes before the first serves only the linters. A hole is a name in capitals.
#pragma once

#include <set>

#include "base/files.hpp"
#include "base/text.hpp"

namespace jostle {

/// The file of the template `name`.
fs::path template_file(std::string_view name);

/// For a text, a number, a flag or a dictionary of texts. No text can become code.
std::string python_literal(const Json& value);

/// For a text of many lines, which stays readable.
std::string python_block(std::string_view text);

class Script {
 public:
  /// Python code for each hole. It is never searched for further holes.
  using Holes = std::map<std::string, std::string>;

  /// Appends a section, whose imports go to the top of the script. Throws InputError if the file lacks it.
  void add(const fs::path& file, std::string_view section, const Holes& holes = {});
  void add_code(std::string_view code) { body_ += code; }
  std::string text() const;

 private:
  std::set<std::string> imports_;
  std::set<std::string> from_imports_;
  std::string body_;
};

}  // namespace jostle
