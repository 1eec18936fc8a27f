// The shell's scripts only pass the words typed so far to `jostle complete`, so they never fall behind the
// options.
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "setup/environments.hpp"
#include "setup/target_names.hpp"

namespace jostle {
namespace {

constexpr const char* bash_script = R"sh(_jostle() {
  mapfile -t COMPREPLY < <("${COMP_WORDS[0]}" complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _jostle jostle ./jostle
)sh";

constexpr const char* zsh_script = R"sh(#compdef jostle
_jostle() {
  local -a found=(${(f)"$(${words[1]} complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _jostle ]]; then _jostle "$@"; else compdef _jostle jostle; fi
)sh";

constexpr const char* fish_script = R"sh(function __jostle_complete
  set -l typed (commandline -opc)
  set -l current (commandline -ct)
  set -l found ($typed[1] complete $typed[2..] "$current" 2>/dev/null)
  if set -q found[1]; printf '%s\n' $found; else; __fish_complete_path "$current"; end
end
complete -c jostle -f -a '(__jostle_complete)'
)sh";

using Words = std::vector<std::string>;

/// The usual values of an option, or of a command's first argument.
Words values_of(const std::string& name) {
  if (name == "--target") return built_in_targets();
  if (name == "setup") {
    Words names = names_to_set_up();
    names.emplace_back("llm");
    return names;
  }
  if (name == "--format") return {report_formats.begin(), report_formats.end()};
  static const std::map<std::string, std::string> lists{
      {"--strategy", "jostle nnsmith graphfuzzer lemon"},
      {"--method", "mutate dlfuzz deepxplore tensorfuzz embedding pgd"},
      {"--criterion",
       "adaptive nc kmnc nbc snac tknc tknp cc lsc dsc mdsc cac nlc lg none all random margin"},
      {"--device", "cpu cuda"},
      {"--cluster", "local"},
      {"library", "torch tensorflow jax"},
      {"completion", "bash zsh fish"}};
  return lists.contains(name) ? split(lists.at(name), " ") : Words();
}

Words candidates(const CLI::App& root, const Words& before, const std::string& partial) {
  const CLI::App* command = &root;
  for (const std::string& word : before) {
    const auto named =
        command->get_subcommands([&](const CLI::App* each) { return each->get_name() == word; });
    if (!named.empty()) command = named.front();
  }
  const std::string last = before.empty() ? "" : before.back();
  const CLI::Option* open = last.starts_with("--") ? command->get_option_no_throw(last) : nullptr;
  if (open != nullptr && open->get_expected_max() > 0) return values_of(last);
  Words words;
  if (partial.starts_with('-')) {
    for (const CLI::Option* option : command->get_options()) {
      for (const std::string& name : option->get_lnames()) words.push_back("--" + name);
    }
    return words;
  }
  for (const CLI::App* each : command->get_subcommands({})) words.push_back(each->get_name());
  return last == command->get_name() && words.empty() ? values_of(last) : words;
}

ExitStatus print_script(const CLI::App& app) {
  static const std::map<std::string, const char*> scripts{
      {"bash", bash_script}, {"zsh", zsh_script}, {"fish", fish_script}};
  const std::string shell = lower_case(list_of(app, "SHELL").front());
  if (!scripts.contains(shell)) throw InputError("no completion for '{}'; name bash, zsh or fish", shell);
  fmt::print("{}", scripts.at(shell));
  return ExitStatus::done;
}

}  // namespace

void print_completions(const CLI::App& root, Words typed) {
  const std::string partial = typed.empty() ? "" : typed.back();
  if (!typed.empty()) typed.pop_back();
  for (const std::string& word : candidates(root, typed, partial)) {
    if (word.starts_with(partial)) fmt::print("{}\n", word);
  }
}

Command add_completion(CLI::App& parent) {
  CLI::App* app =
      parent.add_subcommand("completion", "Print a script that makes the Tab key complete commands");
  add_text(*app, "SHELL", "NAME", "bash, zsh or fish")->required();
  app->footer("Example, for ~/.bashrc:\n  source <(jostle completion bash)");
  return {app, [app] { return print_script(*app); }};
}

}  // namespace jostle
