#include "library/targets.hpp"

#include <fnmatch.h>

#include "base/random.hpp"
#include "library/front/corpus.hpp"

namespace jostle::library {
namespace {

/// python/jostle/library/cleaning.py has the same limit, in characters.
constexpr std::uintmax_t most_program_bytes = 20'000;

bool matches(const std::string& pattern, const Api& api, const Catalogue& catalogue,
             const std::string& module) {
  const std::string rest = api.name.substr(catalogue.root.size() + 1);
  return std::ranges::any_of(
      std::array{api.name, fmt::format("{}.{}", module, rest), rest},
      [&](const std::string& name) { return fnmatch(pattern.c_str(), name.c_str(), 0) == 0; });
}

std::vector<fs::path> python_files(const fs::path& path) {
  std::error_code error;
  if (!fs::exists(path, error)) throw InputError("--corpus {}: no such file or folder", path.string());
  return fs::is_directory(path, error) ? corpus_files(path, ".py") : std::vector{path};
}

}  // namespace

std::vector<const Api*> choose_targets(const Catalogue& catalogue, const Settings& settings) {
  if (catalogue.apis.empty()) throw InputError("{} has no public callable", settings.module);
  std::set<const Api*> chosen;
  for (const std::string& pattern : settings.api_patterns.empty() ? Words{"*"} : settings.api_patterns) {
    bool any = false;
    for (const Api& api : catalogue.apis) {
      if (!matches(pattern, api, catalogue, settings.module)) continue;
      chosen.insert(&api);
      any = true;
    }
    if (!any)
      throw InputError("--api {}: no API that Jostle targets has such a name; one is {}", pattern,
                       catalogue.apis.back().name);
  }
  std::vector<const Api*> targets(chosen.begin(), chosen.end());
  if (settings.api_sample > 0 && settings.api_sample < std::ssize(targets)) {
    std::ranges::sort(targets, {}, [](const Api* api) { return Random(stable_hash(api->name)).bits(); });
    targets.resize(settings.api_sample);
  }
  return targets;
}

std::vector<Program> read_programs(const Settings& settings, const Catalogue& catalogue, Executor& executor,
                                   const std::function<void(const std::string&)>& say, Words& program_files) {
  std::vector<Program> programs;
  for (const std::string& path : settings.program_paths) {
    const std::vector<fs::path> files = python_files(path);
    const auto count = [&] { return programs.size() + program_files.size(); };
    const std::size_t before = count();
    std::string problem = "there is no .py file";
    for (const fs::path& file : files) {
      try {
        bool is_whole = false;
        const std::string text = decode_text(read_file(file, 2 * most_program_bytes));
        if (text.size() > most_program_bytes)
          throw InputError("{}: it is longer than {} bytes", file.string(), most_program_bytes);
        if (settings.module == "torch" && mentions(text, "def inputs(")) {
          program_files.push_back(text);
          continue;
        }
        Program program = executor.clean(text, &is_whole);
        if (program.text.empty())
          throw InputError("{}: {}", file.string(),
                           is_whole ? "nothing is left of it after cleaning" : "it is not Python");
        if (!is_whole) say(file.string() + ": it has a syntax error, so only the lines before that are used");
        programs.push_back(std::move(program));
      } catch (const InputError& error) {
        problem = error.what();
        if (files.size() > 1) say(problem);
      }
    }
    if (count() == before) throw InputError("--corpus {}: no program to use: {}", path, problem);
    say(fmt::format("Drawing on {} of {} in {}", count() - before, counted(std::ssize(files), "program"),
                    path));
  }
  const std::vector<const Api*> targets = choose_targets(catalogue, settings);
  const auto is_of_target = [&](const Call& call) { return contains(targets, catalogue.find(call.name)); };
  for (const fs::path& folder : settings.kept_programs) {
    try {
      Program program = executor.clean(decode_text(read_file(folder / "program.py", most_program_bytes)));
      if (std::ranges::any_of(program.calls, is_of_target)) programs.push_back(std::move(program));
    } catch (const InputError& error) {
      say(error.what());
    }
  }
  return programs;
}

}  // namespace jostle::library
