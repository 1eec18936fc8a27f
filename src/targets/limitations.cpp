#include "targets/limitations.hpp"

#include "base/text.hpp"

namespace jostle {

Limitations::Limitations(const std::vector<std::string>& own) {
  for (const std::string& pattern : own) own_.emplace_back(pattern, std::regex::icase);
}

bool Limitations::are_admitted_by(const std::string& plain, const std::string& message) const {
  static const std::regex usual(
      R"(not[ _](yet |currently )?(supported|implemented)|unsupported|only (\S+ )?supports?\b|supports? only|)"
      R"((is|are) (only )?supported|does ?n.t support|does not support|not support\b|no support)",
      std::regex::icase);
  if (std::regex_search(plain, usual)) return true;
  const std::string whole = one_line(message.empty() ? plain : message, 3000);
  return std::ranges::any_of(own_, [&](const std::regex& each) { return std::regex_search(whole, each); });
}

}  // namespace jostle
