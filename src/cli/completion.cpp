// The shell's scripts only pass the words typed so far to `jostle complete`, so they never fall behind the
// options.
#include "cli/completion.hpp"

#include "cli/commands.hpp"
#include "protocol/readers.hpp"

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

const Option<std::string> shell_option("SHELL NAME", "{}",
                                       {.choices = among({"bash", "zsh", "fish"}),
                                        .read = as_name,
                                        .scope = Scope::command,
                                        .is_required = true});

Names candidates(const std::vector<Command>& commands, const Names& before, const std::string& partial) {
  const Command* command = &commands.front();
  const auto is_inside = [&](const Command& each) {
    return !each.name.empty() && each.group() == command->name;
  };
  for (const std::string& word : before) {
    const auto named = std::ranges::find_if(
        commands, [&](const Command& each) { return is_inside(each) && each.word() == word; });
    if (named != commands.end()) command = &*named;
  }
  const auto choices_of = [](const OptionEntry& entry) { return entry.choices ? entry.choices() : Names(); };
  const std::string last = before.empty() ? "" : before.back();
  const auto open = std::ranges::find(command->options, last, &OptionEntry::name);
  if (open != command->options.end() && !open->is_positional() && !open->is_flag()) return choices_of(*open);

  Names words;
  if (partial.starts_with('-')) {
    words = command->name.empty() ? Names{"--help", "--version"} : Names{"--help"};
    std::ranges::transform(command->options, std::back_inserter(words), &OptionEntry::name);
    return words;
  }
  for (const Command& each : commands) {
    if (is_inside(each)) words.push_back(each.word());
  }
  const auto first = std::ranges::find_if(command->options, &OptionEntry::is_positional);
  return last == command->word() && first != command->options.end() ? choices_of(*first) : words;
}

ExitStatus print_script(const Options& given) {
  const std::map<std::string, const char*> scripts{
      {"bash", bash_script}, {"zsh", zsh_script}, {"fish", fish_script}};
  const std::string shell = given[shell_option];
  if (!scripts.contains(shell)) throw InputError("no completion for '{}'; name bash, zsh or fish", shell);
  fmt::print("{}", scripts.at(shell));
  return ExitStatus::done;
}

}  // namespace

void print_completions(const std::vector<Command>& commands, Names typed) {
  const std::string partial = typed.empty() ? "" : typed.back();
  if (!typed.empty()) typed.pop_back();
  for (const std::string& word : candidates(commands, typed, partial)) {
    if (word.starts_with(partial)) fmt::print("{}\n", word);
  }
}

Command completion_command() {
  return {"completion", "Print a script that makes the Tab key complete commands",
          shell_option, "Example, for ~/.bashrc:\n  source <(jostle completion bash)",
          print_script, /*reads_config=*/false};
}

}  // namespace jostle
