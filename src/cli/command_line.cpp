#include "cli/command_line.hpp"

#include <CLI/CLI.hpp>

#include "cli/completion.hpp"
#include "cli/config_file.hpp"

namespace jostle {
namespace {

void add_option(CLI::App& app, const OptionEntry& entry) {
  CLI::Option* added =
      entry.is_flag() ? app.add_flag(entry.name) : app.add_option(entry.name)->type_name(entry.value_name);
  added->description(entry.full_help() + (entry.is_required && !entry.is_positional() ? " (required)" : ""));
  if (!entry.heading.empty()) added->group(entry.heading);
  if (entry.is_positional()) {
    added->required(entry.is_required);
    if (entry.repeats) added->expected(1, -1)->allow_extra_args()->take_all();
  } else if (!entry.is_flag()) {
    added->expected(1)->take_all()->allow_extra_args(false);
  }
}

/// For the page of reference.
Json describe(const std::vector<Command>& commands) {
  Json all;
  for (const Command& command : commands) {
    Json options = Json::array();
    for (const OptionEntry& entry : command.options) {
      options.push_back({{"name", entry.name},
                         {"value", entry.value_name},
                         {"help", entry.full_help()},
                         {"repeats", entry.repeats},
                         {"is_required", entry.is_required},
                         {"is_frozen", entry.scope == Scope::frozen},
                         {"is_harmless", entry.trust == harmless}});
    }
    all.push_back({{"name", command.name}, {"help", command.help}, {"options", options}});
  }
  return all;
}

}  // namespace

ExitStatus run_command_line(std::vector<Command> commands, const std::function<std::string()>& version,
                            int argc, char** argv) {
  for (Command& command : commands) {
    if (command.run && command.reads_config) command.options = {command.options, option::config_group};
  }
  // These two are for programs, so they are in no help.
  const Names words(argv + 1, argv + argc);
  if (!words.empty() && words[0] == "complete") {
    print_completions(commands, {words.begin() + 1, words.end()});
    return ExitStatus::done;
  }
  if (words == Names{"describe"}) {
    fmt::print("{}\n", to_text(describe(commands)));
    return ExitStatus::done;
  }

  CLI::App root(commands.front().help, "jostle");
  root.set_version_flag("--version", version, "Print the build, and the versions of its targets");
  std::map<std::string, CLI::App*> apps{{"", &root}};
  for (const Command& command : commands | std::views::drop(1)) {
    CLI::App* app = apps[command.name] =
        apps.at(command.group())->add_subcommand(command.word(), command.help);
    app->footer(command.footer);
    if (!command.run) app->require_subcommand(1);
    for (const OptionEntry& entry : command.options) add_option(*app, entry);
  }
  root.require_subcommand(0, 1);
  root.footer(commands.front().footer);
  try {
    root.parse(argc, argv);
  } catch (const CLI::Success& request) {
    root.exit(request);
    return ExitStatus::done;
  } catch (const CLI::ParseError& error) {
    throw InputError("{} (see --help)", error.what());
  }

  for (const Command& command : commands) {
    const CLI::App& app = *apps.at(command.name);
    if (!command.run || !app.parsed()) continue;
    OptionWords given;
    for (const OptionEntry& entry : command.options) {
      if (app.count(entry.name) > 0) given[entry.key] = app.get_option(entry.name)->results();
    }
    if (command.reads_config) apply_config_file(commands, command, given);
    return command.run(read_options(command.options, given));
  }
  std::fputs(root.help().c_str(), stderr);
  return ExitStatus::bad_input;
}

}  // namespace jostle
