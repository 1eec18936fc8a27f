// The rules that programs grow by. python/jostle/library/compiled/rules/README.md describes their language.
#pragma once

#include <map>

#include "library/catalogue.hpp"

namespace jostle::library {

/// Rules that are alike, such as the sample calls of one operator. They are chosen as one.
struct RuleGroup {
  std::string dimension;
  Words rules;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RuleGroup, dimension, rules)

struct Rules {
  /// Reads the built-in ones, and adds the `harvested`.
  explicit Rules(std::vector<RuleGroup> harvested);

  std::vector<RuleGroup> groups;
  /// What each word may stand for.
  std::map<std::string, Words> words;
  /// By dimension, a pattern for the text of a program that has it.
  std::map<std::string, std::string> signs;

  Words dimensions_of(const std::string& text) const;
};

}  // namespace jostle::library
