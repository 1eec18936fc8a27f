#pragma once

#include "protocol/finding.hpp"

namespace jostle {

/// Tells what it is worth that another model gets some findings right.
class ReplayCaveats {
 public:
  explicit ReplayCaveats(const fs::path& model);

  /// Counts one more finding, and returns what is to be said of all so far.
  std::string after(const Record& record);

 private:
  std::map<std::string, std::string> saved_;
  int findings_ = 0;
  int trained_ = 0;
  double lucky_ = 0;
};

}  // namespace jostle
