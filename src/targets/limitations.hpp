#pragma once

#include <regex>
#include <string>
#include <vector>

namespace jostle {

/// Tells an error that says that the target lacks something from one that calls a valid model wrong.
class Limitations {
 public:
  /// `own` are a manifest's patterns, beside the words that anyone would use.
  explicit Limitations(const std::vector<std::string>& own);

  /// `plain` is the `message` as Jostle shows it, which may be cut short.
  bool are_admitted_by(const std::string& plain, const std::string& message = {}) const;

 private:
  std::vector<std::regex> own_;
};

}  // namespace jostle
