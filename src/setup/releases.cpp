#include "setup/releases.hpp"

#include "base/errors.hpp"
#include "base/layout.hpp"
#include "process/child.hpp"

namespace jostle {
namespace {

std::vector<double> numbers_of(const std::string& version) {
  std::vector<double> numbers;
  for (const std::string& part : split(release_of(version), ".abcdefghijklmnopqrstuvwxyz"))
    numbers.push_back(parse_number(part).value_or(0));
  while (!numbers.empty() && numbers.back() == 0) numbers.pop_back();
  return numbers;
}

}  // namespace

std::string release_of(const std::string& version) { return version.substr(0, version.find_first_of("+- ")); }

bool is_older(const std::string& version, const std::string& other) {
  return numbers_of(version) < numbers_of(other);
}

Names releases_on_pypi(const std::string& package) {
  const std::string listing = run_program({bundled_python(), "-I", "-m", "pip", "index", "versions", "--json",
                                           package.substr(0, package.find('['))});
  for (const std::string& line : split(listing, "\n")) {
    if (!line.starts_with('{')) continue;
    Names releases = Json::parse(line).at("versions");
    // pip lists the newest first.
    std::ranges::reverse(releases);
    if (!releases.empty()) return releases;
  }
  throw SystemError("pip names no release of {}", package);
}

}  // namespace jostle
