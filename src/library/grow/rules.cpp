#include "library/grow/rules.hpp"

#include <regex>
#include <set>

#include "base/layout.hpp"
#include "base/toml_file.hpp"

namespace jostle::library {

Rules::Rules(std::vector<RuleGroup> harvested) : groups(std::move(harvested)) {
  const fs::directory_iterator folder(package_folder() / "library/compiled/rules");
  for (const fs::path& file : std::set<fs::path>(fs::begin(folder), fs::end(folder))) {
    if (file.extension() != ".toml") continue;
    const Json table = read_toml(file);
    for (const std::string& rule : table.value("rules", Words())) groups.push_back({file.stem(), {rule}});
    // A word is a list, or one text with a space between its choices.
    for (const Json own = table.value("words", Json::object()); const auto& [word, choices] : own.items())
      words[word] = choices.is_string() ? split(choices.get<std::string>(), " \n") : choices.get<Words>();
    if (table.contains("sign")) signs[file.stem()] = table.at("sign");
  }
}

Words Rules::dimensions_of(const std::string& text) const {
  static std::map<std::string, std::regex> patterns;
  Words found;
  Words lines = split(text, "\n");
  // The function that draws inputs is in every program, and an anchor only gets a frame compiled.
  static const std::regex anchor(R"(\s+(\w+)\.add_\(1\))");
  std::erase_if(lines, [&](const std::string& line) {
    std::smatch match;
    return line.size() > 2000 || mentions(line, "import ") || mentions(line, "values") ||
           mentions(line, "seed") ||
           (std::regex_match(line, match, anchor) && mentions(text, match.str(1) + " = torch.zeros(1)"));
  });
  // An input is no constant, however it is made.
  static const std::regex constant(R"(torch\.(ones|zeros|full|arange))");
  for (auto line = std::ranges::find(lines, "def inputs():"); line != lines.end(); ++line)
    *line = std::regex_replace(*line, constant, "");
  for (const auto& [dimension, sign] : signs) {
    const std::regex& pattern = patterns.try_emplace(sign, sign).first->second;
    if (std::ranges::any_of(lines, [&](const std::string& line) { return std::regex_search(line, pattern); }))
      found.push_back(dimension);
  }
  return found;
}

}  // namespace jostle::library
