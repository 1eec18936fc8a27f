#include "cli/grants.hpp"

#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/errors.hpp"
#include "base/random.hpp"
#include "cli/trust.hpp"

namespace jostle {
namespace {

std::string grant_text(const Json& id, const Json& options) { return to_text(Json::array({id, options})); }

fs::path grant_file(const std::string& text) {
  return cache_folder() / "granted" / fmt::format("{}-{:016x}", geteuid(), stable_hash(text));
}

/// As the command line would give them.
std::vector<std::string> arguments_of(const std::string& key, const Json& value) {
  std::vector<std::string> arguments;
  for (const auto& [name, each] : value.items()) {
    const std::string text = each.is_string() ? each.get<std::string>() : to_text(each);
    arguments.push_back(key == "set" ? fmt::format("{}={}", name, text) : text);
  }
  return arguments;
}

std::string spelled(const std::string& key, const std::string& argument) {
  const std::string option = key == "library" ? "" : fmt::format("--{} ", key == "programs" ? "corpus" : key);
  return fmt::format("{}'{}'", option, replaced(argument, "'", R"('\'')"));
}

}  // namespace

void grant(const Json& id, const Json& options) {
  const std::string text = grant_text(id, options);
  const fs::path file = grant_file(text);
  try {
    fs::create_directories(file.parent_path());
    write_file(file, text);
  } catch (const std::runtime_error&) {
    // With a read-only JOSTLE_CACHE, a resume asks for the options again.
  }
}

bool was_granted(const Json& id, const Json& options) {
  // The hash only finds the file, and the cache may be shared with other users.
  const std::string text = grant_text(id, options);
  const fs::path file = grant_file(text);
  struct stat status{};
  return lstat(file.c_str(), &status) == 0 && status.st_uid == geteuid() && read_file(file) == text;
}

void require_trusted(const Json& id, const Json& stored, const Json& given, const fs::path& folder) {
  if (was_granted(id, stored)) return;
  const Circumstances circumstances{.lacks_sandbox = given.contains("no-sandbox"),
                                    .uses_sandbox = stored.contains("library")};
  std::vector<std::string> powers;
  std::vector<std::string> needed;
  for (const auto& [key, value] : stored.items()) {
    // As for a finding that is replayed, a run's library is imported in the sandbox.
    if (given.contains(key) || (key == "library" && !circumstances.lacks_sandbox)) continue;
    const std::vector<std::string> arguments = arguments_of(key, value);
    std::string power;
    for (const std::string& argument : arguments) {
      if (power.empty()) power = power_of(key, argument, circumstances);
    }
    if (power.empty()) continue;
    powers.push_back(fmt::format("its '{}' {}", key, power));
    for (const std::string& argument : arguments) needed.push_back(spelled(key, argument));
  }
  if (powers.empty()) return;
  throw InputError("{}: Jostle has no record that you began it, and {}; if you trust it, add {}",
                   folder.string(), fmt::join(powers, ", and "), fmt::join(needed, " "));
}

}  // namespace jostle
