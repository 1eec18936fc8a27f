#include "cli/grants.hpp"

#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/errors.hpp"
#include "base/random.hpp"
#include "protocol/common_options.hpp"

namespace jostle {
namespace {

std::string grant_text(const Json& id, const Json& options) { return to_text(Json::array({id, options})); }

fs::path grant_file(const std::string& text) {
  return cache_folder() / "granted" / fmt::format("{}-{:016x}", geteuid(), stable_hash(text));
}

std::string spelled(const OptionEntry& entry, const std::string& word) {
  return fmt::format("{}'{}'", entry.is_positional() ? "" : entry.name + " ", replaced(word, "'", R"('\'')"));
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

void require_trusted(const Json& id, const Json& stored, const Options& given, const OptionList& listed,
                     const fs::path& folder) {
  if (was_granted(id, stored)) return;
  Circumstances circumstances{.uses_sandbox = listed.find(option::no_sandbox.key) != nullptr,
                              .is_stored = true};
  for (const auto& [key, value] : stored.items()) {
    if (const OptionEntry* entry = listed.find(key); entry != nullptr && !entry->is_flag())
      circumstances.words[key] = words_of(given.has(*entry) ? given.json(*entry) : value);
  }
  if (given[option::no_sandbox]) circumstances.words[option::no_sandbox.key] = {"true"};

  Names powers;
  Names needed;
  for (const auto& [key, value] : stored.items()) {
    const OptionEntry unknown{{.key = key}, "--" + key};
    const OptionEntry* entry = listed.find(key) != nullptr ? listed.find(key) : stored_option(key);
    if (entry == nullptr) entry = &unknown;
    if (given.has(*entry)) continue;
    const Names words = words_of(value);
    std::string power;
    for (const std::string& word : words) {
      if (power.empty()) power = entry->power_of(word, circumstances);
    }
    if (power.empty()) continue;
    powers.push_back(fmt::format("its '{}' {}", key, power));
    for (const std::string& word : words) needed.push_back(spelled(*entry, word));
  }
  if (powers.empty()) return;
  throw InputError("{}: Jostle has no record that you began it, and {}; if you trust it, add {}",
                   folder.string(), fmt::join(powers, ", and "), fmt::join(needed, " "));
}

}  // namespace jostle
