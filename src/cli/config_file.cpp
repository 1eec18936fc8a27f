#include "cli/config_file.hpp"

#include "base/toml_file.hpp"
#include "protocol/common_options.hpp"

namespace jostle {
namespace {

constexpr const char* usual_config_file = "jostle.toml";

/// Null if the command lacks it.
const OptionEntry* entry_for(const Command& command, const std::string& key) {
  const auto found = std::ranges::find(command.options, key, &OptionEntry::config_key);
  if (found == command.options.end() || option::config_group.find(key) != nullptr) return nullptr;
  return found->is_positional() && found->scope == Scope::command ? nullptr : &*found;
}

/// Lets the `inner` words win, but for settings, which add up.
void overlay(OptionWords& outer, const OptionWords& inner, const Command& command) {
  for (const OptionEntry& entry : command.options) {
    if (!inner.contains(entry.key)) continue;
    const auto rival = std::ranges::find(command.options, entry.excludes, &OptionEntry::name);
    if (rival != command.options.end() && !inner.contains(rival->key)) outer.erase(rival->key);
    if (entry.key != option::set.key) outer[entry.key].clear();
    std::ranges::copy(inner.at(entry.key), std::back_inserter(outer[entry.key]));
  }
}

struct ConfigReader {
  const std::vector<Command>& all;
  const Command& command;
  std::string path;

  /// Checks the table of the command or group `owner`, and the tables in it. Returns what they say to
  /// `command`.
  OptionWords read(const Json& table, const Command& owner) const {
    OptionWords own;
    OptionWords inner;
    for (const auto& [spelt, value] : table.items()) {
      const std::string key = replaced(spelt, "_", "-");
      const auto named = std::ranges::find_if(
          all, [&](const Command& each) { return each.group() == owner.name && each.word() == key; });
      const auto has_key = [&](const Command& each) {
        return each.lies_in(owner) && entry_for(each, key) != nullptr;
      };
      if (value.is_object() && named != all.end()) {
        OptionWords found = read(value, *named);
        if (command.lies_in(*named)) inner = std::move(found);
      } else if (std::ranges::none_of(all, has_key)) {
        throw InputError("{}: '{}' is not an option{}", path, spelt,
                         owner.name.empty() ? "" : " of " + owner.word());
      } else if (const OptionEntry* entry = entry_for(command, key);
                 entry != nullptr && entry->is_in_config) {
        // One file may serve several commands, so another command's option is no error.
        own[entry->key] = words_of(value);
      }
    }
    overlay(own, inner, command);
    return own;
  }
};

/// For a file that the user did not name. `all` has what is `given` over what was `found` there.
void require_harmless(const Command& command, const OptionWords& found, const OptionWords& given,
                      OptionWords all) {
  for (const OptionEntry& entry : command.options) {
    if (entry.is_flag() && (!given.contains(entry.key) || entry.value_of(given.at(entry.key)).is_null()))
      all.erase(entry.key);
  }
  const Circumstances circumstances{std::move(all), command.options.find(option::no_sandbox.key) != nullptr};
  for (const auto& [key, words] : found) {
    const OptionEntry& entry = *command.options.find(key);
    for (const std::string& word : words) {
      const std::string power = entry.is_flag() && word == "false" ? "" : entry.power_of(word, circumstances);
      if (!power.empty())
        throw InputError("{0}: '{1}' {2}; if you trust the file, add --config {0}, and if not, --no-config",
                         usual_config_file, entry.config_key(), power);
    }
  }
}

}  // namespace

void apply_config_file(const std::vector<Command>& all, const Command& command, OptionWords& given) {
  const Options own = read_options(option::config_group, given);
  const std::optional<std::string> named = own.find(option::config);
  if (std::error_code error; !named && (own[option::no_config] || !fs::exists(usual_config_file, error)))
    return;
  const std::string path = named.value_or(usual_config_file);
  OptionWords found = ConfigReader{all, command, path}.read(read_toml(path), all.front());
  OptionWords merged = found;
  overlay(merged, given, command);
  std::erase_if(found, [&](const auto& each) {
    return each.second.empty() || !merged.contains(each.first) ||
           (given.contains(each.first) && each.first != option::set.key);
  });
  if (!named) require_harmless(command, found, given, merged);
  try {
    for (const auto& [key, words] : found) command.options.find(key)->value_of(words);
  } catch (const InputError& error) {
    throw InputError("{}: {}", path, error.what());
  }
  given = std::move(merged);
}

}  // namespace jostle
