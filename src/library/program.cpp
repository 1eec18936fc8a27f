#include "library/program.hpp"

#include <fmt/format.h>

#include <ranges>

namespace jostle::library {

void from_json(const Json& pair, Span& span) { span = {pair.at(0), pair.at(1)}; }
void to_json(Json& pair, const Span& span) { pair = {span.begin, span.end}; }
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Statement, whole, body, assigns, value, reads, writes, role,
                                                features)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Argument, keyword, whole, value)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Call, statement, whole, name, callee, receiver, inside, arguments, reads)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Program, text, statements, calls, lists, numbers, uses,
                                                operations, defines_functions, traits)

Program to_program(const Json& outline) { return outline; }

bool Trace::reached(const std::string& api) const { return contains(std::views::values(returned), api); }

Span Program::lines(std::size_t first, std::size_t last) const {
  const auto start_of = [&](std::size_t index) {
    return index < statements.size() ? statements[index].whole.begin : text.size() + 1;
  };
  return {start_of(first), start_of(last)};
}

std::string Program::edited(std::vector<Edit> edits) const {
  std::ranges::stable_sort(edits, {}, [](const Edit& edit) { return edit.span.begin; });
  std::string result = text + "\n";
  for (const Edit& edit : std::views::reverse(edits))
    result.replace(edit.span.begin, edit.span.end - edit.span.begin, edit.text);
  return result;
}

const Call* Program::call_of(const Api& api) const {
  const std::string as_method = api.is_method ? "." + last_name(api.name) : api.name;
  const auto found = std::ranges::find_if(
      calls, [&](const Call& call) { return call.name == api.name || call.name == as_method; });
  return found == calls.end() ? nullptr : &*found;
}

std::string Program::fresh_name(std::string_view stem) const {
  for (int number = 0;; ++number) {
    std::string name = fmt::format("{}{}", stem, number);
    if (!mentions(text, name)) return name;
  }
}

}  // namespace jostle::library
