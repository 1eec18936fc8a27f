#include "base/script.hpp"

#include <fmt/ranges.h>

#include <regex>
#include <sstream>

#include "base/errors.hpp"
#include "base/layout.hpp"

namespace jostle {
namespace {

constexpr std::string_view section_mark = "# section: ";

std::string with_holes_filled(std::string line, const Script::Holes& holes) {
  static const std::regex capitals(R"(\b[A-Z][A-Z0-9_]*\b)");
  std::string filled;
  for (std::smatch name; std::regex_search(line, name, capitals); line = name.suffix())
    filled += name.prefix().str() + (holes.contains(name.str()) ? holes.at(name.str()) : name.str());
  return filled + line;
}

}  // namespace

fs::path template_file(std::string_view name) {
  return package_folder() / "templates" / fmt::format("{}.py", name);
}

std::string python_literal(const Json& value) {
  if (value.is_boolean()) return value ? "True" : "False";
  return to_text(value);
}

std::string python_block(std::string_view text) {
  const std::string escaped = replaced(replaced(text, "\\", "\\\\"), "'''", R"(\'\'\')");
  return fmt::format("'''\\\n{}\n'''", escaped);
}

void Script::add(const fs::path& file, std::string_view section, const Holes& holes) {
  static const std::regex for_linters(R"(  # (noqa|type: ignore).*|\r)");
  std::istringstream lines(std::regex_replace(read_file(file), for_linters, ""));
  std::string line;
  while (line != fmt::format("{}{}", section_mark, section)) {
    if (!std::getline(lines, line))
      throw InputError("{}: it has no line `{}{}`", file.string(), section_mark, section);
  }
  std::string blank_lines;
  while (std::getline(lines, line) && !line.starts_with(section_mark)) {
    if (line.empty()) {
      blank_lines += "\n";
    } else if (line.starts_with("import ") || line.starts_with("from ")) {
      (line.starts_with("from ") ? from_imports_ : imports_).insert(line + "\n");
      blank_lines.clear();
    } else {
      body_ += std::exchange(blank_lines, "") + with_holes_filled(line, holes) + "\n";
    }
  }
}

std::string Script::text() const {
  return fmt::format("{}{}{}", fmt::join(imports_, ""), fmt::join(from_imports_, ""), body_);
}

}  // namespace jostle
