#include "protocol/readers.hpp"

#include <charconv>

#include "base/errors.hpp"

namespace jostle {

std::function<Json(const Given&)> as_count(std::uint64_t lowest, std::uint64_t highest) {
  return [=](const Given& given) -> Json {
    const std::string& text = given.words.back();
    std::uint64_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error == std::errc() && end == text.data() + text.size() && number >= lowest && number <= highest)
      return number;
    throw InputError("{}: '{}' is not a whole number from {} to {}", given.name, text, lowest, highest);
  };
}

Json as_duration(const Given& given) { return parse_duration(given.words.back()); }

Json as_text(const Given& given) {
  if (contains(given.words, "")) throw InputError("{} is empty", given.name);
  return given.words.back();
}

Json as_name(const Given& given) { return lower_case(given.words.back()); }

Json as_names(const Given& given) {
  Json names;
  for (const std::string& list : given.words) {
    for (const std::string& name : split(lower_case(list), ", ")) {
      if (!contains(names, Json(name))) names.push_back(name);
    }
  }
  if (names.is_null()) throw InputError("{} is empty", given.name);
  return names;
}

Json as_one_name(const Given& given) {
  const Json names = as_names(given);
  if (names.size() > 1) throw InputError("{}: name one at a time, or use `jostle compare`", given.name);
  return names.front();
}

Json as_path(const Given& given) {
  const fs::path whole = fs::absolute(as_text(given).get<std::string>());
  // Through a link, ".." leads elsewhere than it seems to.
  std::error_code error;
  const bool is_plain = fs::equivalent(whole, whole.lexically_normal(), error);
  std::string text = is_plain ? whole.lexically_normal() : whole;
  if (text.size() > 1 && text.ends_with('/')) text.pop_back();
  return text;
}

Json as_paths(const Given& given) {
  as_text(given);
  Json paths;
  for (const std::string& path : given.words) paths.push_back(fs::absolute(path).lexically_normal());
  return paths;
}

std::function<Names()> among(Names choices) {
  return [all = std::move(choices)] { return all; };
}

}  // namespace jostle
