#include "base/home.hpp"

#include "base/files.hpp"
#include "base/text.hpp"

namespace jostle {
namespace {

/// As it is written, and with its links resolved. The longest comes first.
std::vector<std::string> spellings_of_home() {
  const char* given = std::getenv("HOME");
  if (given == nullptr || *given != '/') return {};
  std::error_code error;
  std::vector<std::string> spellings;
  for (const fs::path& path : {fs::path(given), fs::canonical(given, error)}) {
    if (const fs::path plain = (path / "").lexically_normal().parent_path(); plain.has_filename())
      spellings.push_back(plain);
  }
  std::ranges::sort(spellings, std::greater(), &std::string::size);
  return spellings;
}

bool is_in_name(unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_' || letter == '-'; }

}  // namespace

std::string without_home(std::string text) {
  static const std::vector<std::string> homes = spellings_of_home();
  for (const std::string& home : homes) {
    std::string result;
    std::size_t done = 0;
    for (std::size_t at = text.find(home); at != std::string::npos; at = text.find(home, at + home.size())) {
      const std::size_t end = at + home.size();
      // A short home, such as /root, may also be the middle of another path.
      const bool is_inner = at > 0 && is_in_name(text[at - 1]) && home.rfind('/') == 0;
      if (is_inner || is_in_name(text[end])) continue;
      result.append(text, done, at - done).push_back('~');
      done = end;
    }
    if (done > 0) text = result.append(text, done);
  }
  return text;
}

}  // namespace jostle
