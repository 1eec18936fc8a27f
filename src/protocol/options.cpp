#include "protocol/options.hpp"

#include <fmt/ranges.h>

#include "base/errors.hpp"

namespace jostle {
namespace {

std::map<std::string, OptionEntry>& stored_options() {
  static std::map<std::string, OptionEntry> all;
  return all;
}

std::string word_of(const Json& value) {
  return value.is_string() ? value.get<std::string>() : to_text(value);
}

}  // namespace

std::string Circumstances::last(const OptionEntry& entry) const {
  const auto given = words.find(entry.key);
  return given == words.end() || given->second.empty() ? "" : lower_case(given->second.back());
}

std::string OptionEntry::full_help() const {
  if (!mentions(help, "{}"))
    return fallback.is_null() ? help : fmt::format("{} (default: {})", help, word_of(fallback));
  Names all = choices();
  for (std::string& choice : all) choice += fallback == choice ? " (default)" : "";
  return replaced(help, "{}", fmt::to_string(fmt::join(all, ", ")));
}

Json OptionEntry::value_of(const Names& words) const {
  if (!repeats && words.size() > 1 && !is_flag()) throw InputError("{}: give it once, with one value", name);
  if (read) return read({name, words});
  if (!is_flag()) return takes_list ? Json(words) : Json(words.back());
  const std::optional<bool> is_on = parse_flag(words.back());
  if (!is_on) throw InputError("{}: expected true or false, not '{}'", name, words.back());
  return *is_on ? Json(true) : Json();
}

std::string OptionEntry::power_of(const std::string& word, const Circumstances& circumstances) const {
  return trust != nullptr ? trust(word, circumstances) : "is not known to be harmless";
}

OptionEntry OptionEntry::as(std::string own_help) const {
  OptionEntry copy = *this;
  copy.help = std::move(own_help);
  return copy;
}

OptionList::OptionList(std::initializer_list<OptionList> parts) {
  for (const OptionList& part : parts) {
    for (const OptionEntry& entry : part) {
      const auto earlier = std::ranges::find(*this, entry.name, &OptionEntry::name);
      (earlier != end() ? *earlier : emplace_back()) = entry;
    }
  }
}

const OptionEntry* OptionList::find(const std::string& key) const {
  const auto found = std::ranges::find(*this, key, &OptionEntry::key);
  return found != end() ? &*found : nullptr;
}

void declare_option(OptionEntry& entry, const std::string& usage, OptionList* group) {
  const Names words = split(usage, " ");
  entry.name = words.front();
  entry.value_name = words.size() > 1 ? words.back() : "";
  if (entry.key.empty()) entry.key = lower_case(entry.name.substr(entry.is_positional() ? 0 : 2));
  if (entry.scope >= Scope::job) stored_options().emplace(entry.key, entry);
  if (group == nullptr) return;
  entry.heading = group->heading;
  group->push_back(entry);
}

const OptionEntry* stored_option(const std::string& key) {
  const auto found = stored_options().find(key);
  return found != stored_options().end() ? &found->second : nullptr;
}

Options& Options::put(const OptionEntry& entry, Json value) {
  (entry.scope >= Scope::job ? for_jobs_ : own_)[entry.key] = std::move(value);
  return *this;
}

void Options::erase(const OptionEntry& entry) {
  (entry.scope >= Scope::job ? for_jobs_ : own_).erase(entry.key);
}

void Options::update(const Options& more) {
  for_jobs_.update(more.for_jobs_);
  own_.update(more.own_);
}

Options Options::only(const OptionList& listed) const {
  Options some;
  for (const OptionEntry& entry : listed) {
    if (has(entry)) some.put(entry, json(entry));
  }
  return some;
}

Options Options::frozen() const {
  Options some;
  for (const auto& [key, value] : for_jobs_.items()) {
    const OptionEntry* entry = stored_option(key);
    if (entry == nullptr || entry->scope == Scope::frozen) some.for_jobs_[key] = value;
  }
  return some;
}

Options read_options(const OptionList& listed, const OptionWords& words) {
  Options options;
  for (const OptionEntry& entry : listed) {
    const auto given = words.find(entry.key);
    if (given == words.end() || given->second.empty()) {
      if (entry.is_required) throw InputError("{} is required (see --help)", entry.name);
    } else if (Json value = entry.value_of(given->second); !value.is_null()) {
      options.put(entry, std::move(value));
    }
  }
  for (const OptionEntry& entry : listed) {
    const auto other = std::ranges::find(listed, entry.excludes, &OptionEntry::name);
    if (other != listed.end() && options.has(entry) && options.has(*other))
      throw InputError("{} and {} exclude each other", entry.name, other->name);
  }
  return options;
}

Names words_of(const Json& value) {
  Names words;
  for (const auto& [key, part] : value.items()) {
    if (!value.is_object()) {
      words.push_back(word_of(part));
    } else if (!part.is_object()) {
      words.push_back(key + "=" + word_of(part));
    } else {
      // TOML reads a dotted key as nested tables.
      for (const std::string& pair : words_of(part)) words.push_back(fmt::format("{}.{}", key, pair));
    }
  }
  return words;
}

}  // namespace jostle
