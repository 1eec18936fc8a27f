#pragma once

#include "base/errors.hpp"
#include "protocol/options.hpp"

namespace jostle {

struct Command {
  /// With its group, as in "coverage code". A command that has no `run` is such a group.
  std::string name;
  std::string help;
  OptionList options;
  /// What the help ends with.
  std::string footer;
  std::function<ExitStatus(const Options&)> run;
  bool reads_config = true;

  /// The two parts of its name.
  std::string group() const { return mentions(name, " ") ? name.substr(0, name.rfind(' ')) : ""; }
  std::string word() const { return name.substr(name.rfind(' ') + 1); }
  /// A command lies in itself too, and every one in that which has no name.
  bool lies_in(const Command& other) const {
    return other.name.empty() || name == other.name || group() == other.name;
  }
};

}  // namespace jostle
