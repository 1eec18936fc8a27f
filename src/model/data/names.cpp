#include "model/data/names.hpp"

#include <utf8proc.h>

#include <regex>

#include "base/text.hpp"

namespace jostle::model {

std::string folded(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char letter) { return letter < 0x80; })) return lower_case(text);
  std::uint8_t* mapped = nullptr;
  const auto size =
      utf8proc_map(reinterpret_cast<const std::uint8_t*>(text.data()), std::ssize(text), &mapped,
                   static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD));
  const std::unique_ptr<void, void (*)(void*)> owner(mapped, std::free);
  return size < 0 ? lower_case(text) : std::string(mapped, mapped + size);
}

std::string comparable(std::string_view text) {
  std::string plain = lower_case(text);
  for (char& letter : plain) letter = mentions("_-,.'\"()", {&letter, 1}) ? ' ' : letter;
  return one_line(plain);
}

std::string squeezed(const std::string& heading) {
  std::string letters = comparable(heading.substr(0, 100));
  std::erase(letters, ' ');
  return letters;
}

std::vector<std::string> words_of(std::string_view name) {
  static const std::regex humps("([a-z])([A-Z])");
  static const std::regex glued(
      R"(\b([xy])(?=train|test|val)|\b(train|test|val)(?=([xy]|labels?|images?|data|set)\b))");
  const std::string spaced = comparable(std::regex_replace(std::string(name.substr(0, 300)), humps, "$1 $2"));
  return split(std::regex_replace(spaced, glued, "$1$2 "), " ");
}

bool is_numeric(std::string text) {
  std::ranges::replace(text, ',', '.');
  return parse_number(text).has_value();
}

std::optional<bool> flag_in(std::string text) {
  std::ranges::replace(text, ',', '.');
  const std::optional<double> number = parse_number(text);
  return parse_flag(number ? fmt::format("{}", *number) : text);
}

bool is_placeholder(const std::string& name) {
  return comparable(name).starts_with("label ") || is_numeric(name);
}

bool names_labels(const std::string& heading) {
  static const std::regex pattern(
      "(true|gold|ground|actual|correct|image|fine|coarse)?"
      "(labels?|class(es|ification)?|targets?|category|categories|y|digit|truth|gt|sentiment|polarity){1,2}"
      "(id|idx|index|no|nr|num|number|code|value|name|text|str|true|[0-9])?");
  return std::regex_match(squeezed(heading), pattern);
}

bool mentions_labels(const std::string& heading) {
  return names_labels(heading) || std::ranges::any_of(words_of(heading), names_labels);
}

}  // namespace jostle::model
