#include "cli/config_file.hpp"

#include "base/errors.hpp"
#include "base/toml_file.hpp"
#include "cli/options.hpp"
#include "cli/trust.hpp"

namespace jostle {
namespace {

constexpr const char* usual_file = "jostle.toml";

std::string scalar_text(const Json& value) {
  return value.is_string() ? value.get<std::string>() : to_text(value);
}

/// The KEY=VALUE pairs of a `[set]` table. TOML reads a dotted key as nested tables.
void flatten_settings(const Json& table, const std::string& prefix, std::vector<std::string>& pairs) {
  for (const auto& [key, value] : table.items()) {
    if (value.is_object()) {
      flatten_settings(value, prefix + key + ".", pairs);
    } else {
      pairs.push_back(prefix + key + "=" + scalar_text(value));
    }
  }
}

std::vector<std::string> arguments_of(const Json& value) {
  std::vector<std::string> arguments;
  if (value.is_object()) flatten_settings(value, "", arguments);
  if (value.is_array()) std::ranges::transform(value, std::back_inserter(arguments), scalar_text);
  if (value.is_primitive()) arguments.push_back(scalar_text(value));
  return arguments;
}

/// Null if the command lacks it.
template <class App>
auto* option_for(App& command, const std::string& key) {
  auto* option = command.get_option_no_throw("--" + key);
  if (option == nullptr && key == "model" && command.get_name() != "setup")
    return command.get_option_no_throw("MODEL");
  if (option == nullptr && key == "library" && command.get_name() == key)
    return command.get_option_no_throw("NAME");
  return option;
}

bool any_command_has(const CLI::App& app, const std::string& key) {
  return option_for(app, key) != nullptr ||
         std::ranges::any_of(app.get_subcommands({}),
                             [&](const CLI::App* command) { return any_command_has(*command, key); });
}

using Arguments = std::map<std::string, std::vector<std::string>>;

/// Checks the table of `app`, and the tables in it. Returns what they say to the command that was parsed.
Arguments read_table(const CLI::App& app, const Json& table, const std::string& path) {
  Arguments own;
  Arguments inner;
  for (const auto& [given, value] : table.items()) {
    const std::string key = replaced(given, "_", "-");
    const auto commands = app.get_subcommands([&](const CLI::App* each) { return each->get_name() == key; });
    if (value.is_object() && !commands.empty()) {
      Arguments found = read_table(*commands.front(), value, path);
      if (commands.front()->parsed()) inner = std::move(found);
    } else if (!any_command_has(app, key) || key == "config" || key == "no-config" || key == "help") {
      throw InputError("{}: '{}' is not an option{}", path, given,
                       app.get_parent() != nullptr ? " of " + app.get_name() : "");
    } else {
      own[key] = arguments_of(value);
    }
  }
  if (inner.contains("python")) own.erase("binary");
  if (inner.contains("binary")) own.erase("python");
  for (auto& [key, arguments] : inner) {
    if (key != "set") own[key].clear();
    std::ranges::move(arguments, std::back_inserter(own[key]));
  }
  return own;
}

/// `all` is what the file says, and none of it has been applied yet.
Circumstances circumstances_of(const CLI::App& command, const Arguments& all) {
  const auto is_on = [&](const char* flag) {
    return command.get_option_no_throw(flag) != nullptr && flag_of(command, flag);
  };
  const auto value_of = [&](const std::string& key) {
    return lower_case(text_of(command, "--" + key)
                          .value_or(all.contains(key) && !all.at(key).empty() ? all.at(key).back() : ""));
  };
  const std::string& name = command.get_name();
  const std::string format = value_of("format");
  const bool exports_tests = format.empty() ? value_of("out").ends_with(".py") : format == "pytest";
  return {
      .lacks_sandbox = is_on("--no-sandbox"),
      .trusts_code = is_on("--trust-code"),
      .writes_known = name == "accept",
      .uses_sandbox = command.get_option_no_throw("--no-sandbox") != nullptr,
      .writes_report = name == "report" && !exports_tests,
      .lacks_embedder = command.get_option_no_throw("--embedder") != nullptr && value_of("embedder").empty()};
}

/// For a file that the user did not name.
void require_harmless(const CLI::App& command, const std::string& key,
                      const std::vector<std::string>& arguments, const Circumstances& circumstances) {
  const bool is_flag = option_for(command, key)->get_expected_max() == 0;
  for (const std::string& argument : arguments) {
    if (is_flag && argument == "false") continue;
    if (const std::string power = power_of(key, argument, circumstances); !power.empty()) {
      throw InputError("{0}: '{1}' {2}; if you trust the file, add --config {0}, and if not, --no-config",
                       usual_file, key, power);
    }
  }
}

}  // namespace

void add_config_options(CLI::App& command) {
  add_text(command, "--config", "FILE",
           "Read options from this TOML file, and trust it (default: the harmless ones of jostle.toml)");
  command.add_flag("--no-config", "Do not read jostle.toml");
}

void apply_config_file(CLI::App& command) {
  const std::optional<std::string> named = text_of(command, "--config");
  if (std::error_code error; !named && (flag_of(command, "--no-config") || !fs::exists(usual_file, error)))
    return;
  const std::string path = named.value_or(usual_file);
  const CLI::App* root = &command;
  while (root->get_parent() != nullptr) root = root->get_parent();
  Arguments all = read_table(*root, read_toml(path), path);
  if (text_of(command, "--binary")) all.erase("python");
  if (text_of(command, "--python")) all.erase("binary");
  const Circumstances circumstances = circumstances_of(command, all);
  for (auto& [key, arguments] : all) {
    // One file may serve several commands, so another command's option is no error.
    CLI::Option* option = option_for(command, key);
    if (option == nullptr || arguments.empty() || (option->count() > 0 && key != "set")) continue;
    if (!named) require_harmless(command, key, arguments, circumstances);
    arguments.insert(arguments.end(), option->results().begin(), option->results().end());
    try {
      option->clear();
      option->add_result(arguments);
      option->run_callback();
      // A flag's value is only converted when it is read.
      if (option->get_expected_max() == 0) flag_of(command, "--" + key);
    } catch (const CLI::Error& error) {
      throw InputError("{}: {}", path, error.what());
    }
  }
}

}  // namespace jostle
