#include "campaign/toml_file.hpp"

#include <toml++/toml.h>
#include <sstream>

#include "base/errors.hpp"

namespace jostle {
namespace {

constexpr std::uintmax_t max_toml_bytes = 1 << 24;

Json to_json(const toml::node& node) {
  if (const toml::table* table = node.as_table()) {
    Json object = Json::object();
    for (const auto& [key, value] : *table) object[lower_case(key.str())] = to_json(value);
    return object;
  }
  if (const toml::array* array = node.as_array()) {
    Json list = Json::array();
    for (const toml::node& element : *array) list.push_back(to_json(element));
    return list;
  }
  if (node.is_string()) return node.as_string()->get();
  if (node.is_integer()) return node.as_integer()->get();
  if (node.is_floating_point()) return node.as_floating_point()->get();
  if (node.is_boolean()) return node.as_boolean()->get();
  std::ostringstream date;
  date << toml::toml_formatter(node);
  return date.str();
}

}  // namespace

std::string with_plain_line_ends(std::string text) {
  if (!mentions(text, "\n")) std::ranges::replace(text, '\r', '\n');
  std::erase(text, '\r');
  return text;
}

Json read_toml(const fs::path& path) {
  return parse_toml(with_plain_line_ends(decode_text(read_file(path, max_toml_bytes))), path);
}

Json parse_toml(const std::string& text, const fs::path& path) {
  try {
    return to_json(toml::parse(text));
  } catch (const toml::parse_error& error) {
    throw InputError("{}: line {}: {}", path.string(), error.source().begin.line, error.description());
  }
}

}  // namespace jostle
