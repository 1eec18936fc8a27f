#include "protocol/tunables.hpp"

#include <fmt/ranges.h>
#include <cmath>

#include "base/errors.hpp"

namespace jostle {

Tunable Tunable::for_size(bool is_large) const {
  const Names both = split(fallback, "|");
  return {key, is_large ? both.back() : both.front(), help, lowest, highest};
}

Tunables::Tunables(const SettingValues& given) {
  for (const auto& [key, value] : given) given_[lower_case(key)] = {key, value};
}

std::string Tunables::text(const Tunable& tunable) const {
  if (std::ranges::find(read_, tunable.key, &Tunable::key) == read_.end()) read_.push_back(tunable);
  return has(tunable) ? given_.at(tunable.key).second : tunable.fallback;
}

double Tunables::number(const Tunable& tunable, double otherwise) const {
  const std::string given = text(tunable);
  if (!has(tunable)) return parse_number(given).value_or(otherwise);
  const double value = parse_number(given).value_or(NAN);
  if (value >= tunable.lowest && value <= tunable.highest) return value;
  throw InputError("--set {}={}: expected a number from {} to {}", tunable.key, given, tunable.lowest,
                   tunable.highest);
}

std::int64_t Tunables::count(const Tunable& tunable, std::int64_t otherwise) const {
  const std::vector<std::int64_t> all = counts(tunable);
  if (all.size() > 1) throw InputError("--set {}={}: expected one number", tunable.key, text(tunable));
  return all.empty() ? otherwise : all.front();
}

bool Tunables::flag(const Tunable& tunable, bool otherwise) const {
  const std::optional<bool> value = parse_flag(text(tunable));
  if (!value && has(tunable))
    throw InputError("--set {}={}: expected true or false", tunable.key, text(tunable));
  return value.value_or(otherwise);
}

std::string Tunables::choice(const Tunable& tunable, Names others) const {
  others.insert(others.begin(), tunable.fallback);
  const Names given = words(tunable);
  if (given.size() == 1 && contains(others, given.front())) return given.front();
  throw InputError("--set {}={}: expected one of {}", tunable.key, text(tunable), fmt::join(others, ", "));
}

Names Tunables::words(const Tunable& tunable) const {
  Names items = split(lower_case(text(tunable)), "[],; \"'");
  if (items.empty() && has(tunable)) throw InputError("--set {}: the value is empty", tunable.key);
  return items;
}

std::vector<std::int64_t> Tunables::counts(const Tunable& tunable) const {
  std::vector<std::int64_t> all;
  for (const std::string& word : words(tunable)) {
    const double value = parse_number(word).value_or(NAN);
    if (value != std::trunc(value) || value < tunable.lowest || value > tunable.highest)
      throw InputError("--set {}={}: expected a whole number from {:.0f} to {:.0f}", tunable.key,
                       text(tunable), tunable.lowest, tunable.highest);
    all.push_back(static_cast<std::int64_t>(value));
  }
  return all;
}

SettingValues Tunables::unread() const {
  SettingValues rest;
  for (const auto& [key, pair] : given_) {
    if (std::ranges::find(read_, key, &Tunable::key) == read_.end()) rest.insert(pair);
  }
  return rest;
}

void Tunables::require_known(std::span<const Tunable> known) const {
  for (const auto& [key, pair] : given_) {
    if (std::ranges::find(known, key, &Tunable::key) == known.end())
      throw InputError("--set {}: no such key; `jostle doctor --settings` lists them", pair.first);
  }
}

}  // namespace jostle
