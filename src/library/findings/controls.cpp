#include "library/findings/controls.hpp"

#include <fmt/ranges.h>

#include <regex>

#include "library/findings/reducer.hpp"

namespace jostle::library {
namespace {

struct Taming {
  std::regex odd;
  std::string ordinary;
};

std::vector<Taming> tamings_for(const Dialect& dialect) {
  const auto number = [](const char* pattern) {
    return Taming{std::regex(fmt::format(R"((^|[^\w.])(?:{})(?![\w.]))", pattern)), "$012"};
  };
  Words types;
  for (const auto& [kind, names] : dialect.dtypes) types.insert(types.end(), names.begin(), names.end());
  return {
      {std::regex(R"(\b\w+\.(nan|inf)\b|float\('-?(nan|inf)'\))"), "1.5"},
      {std::regex(R"(\[\])"), "[1.5]"},
      number(R"(0|0\.0)"),
      number(R"(\d{4,}(\.\d*)?|[\d.]+e[-+]?\d+|\d+ \*\* \d+)"),
      {std::regex(R"(([(\[,=] ?)-)"), "$1"},
      {std::regex(fmt::format(R"(\.({})\b)", fmt::join(types, "|"))), "." + dialect.dtypes.at("float").at(0)},
      number("1")};
}

}  // namespace

Words control_candidates(const Program& program, const Dialect& dialect) {
  Words texts;
  const auto add = [&](const std::string& text) {
    if (text != program.text && !contains(texts, text)) texts.push_back(text);
  };
  // With two odd traits that would each bring the fault about, only taming both gives a control.
  std::string tamest = program.text;
  for (const auto& [odd, ordinary] : tamings_for(dialect)) {
    add(std::regex_replace(program.text, odd, ordinary));
    tamest = std::regex_replace(tamest, odd, ordinary);
  }
  add(tamest);
  for (const auto move : {drop_arguments, bypass_calls}) {
    for (const std::vector<Edit>& edits : move(program)) add(program.edited(edits));
  }
  for (const Span& number : program.numbers)
    add(program.edited({{number, program[number] == "2" ? "1" : "2"}}));
  return texts;
}

}  // namespace jostle::library
