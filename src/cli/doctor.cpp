#include <fmt/ranges.h>

#include "base/layout.hpp"
#include "campaign/job.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "process/resources.hpp"
#include "setup/target_names.hpp"

namespace jostle {
namespace {

void print_settings(const Json& tunables) {
  for (const Json& tunable : tunables) {
    const auto text = [&](const char* key) { return tunable.at(key).get<std::string>(); };
    fmt::print("{:<31}{:<11}{}\n", text("key"), text("default"), text("help"));
  }
}

/// For each target, whether it is `ready`, and the `versions` that `setup` has installed.
Json list_targets() {
  Json targets = Json::array();
  for (const std::string& name : built_in_targets()) {
    const std::string environment = TargetName(name).environment();
    std::vector<std::string> versions;
    for (const std::string& installed : installed_environments()) {
      if (const auto [package, version] = split_requirement(installed); package == name)
        versions.push_back(version);
    }
    targets.push_back({{"name", name},
                       {"ready", environment.empty() || environment_python(environment)},
                       {"versions", versions}});
  }
  return targets;
}

void print_targets() {
  for (const char* lead = "Targets"; const Json& target : list_targets()) {
    const std::string name = target.at("name");
    const auto versions = target.at("versions").get<std::vector<std::string>>();
    fmt::print("{:<11}{:<15}{}{}{}\n", std::exchange(lead, ""), name,
               target.at("ready") ? "ready" : "needs `jostle setup " + name + "`",
               versions.empty() ? "" : "; installed: ", fmt::join(versions, ", "));
  }
}

ExitStatus doctor(const CLI::App& app) {
  Job job(job_options(app));
  const Json description = job.ask({{"action", "describe"}}).header;
  std::vector<std::string> generated;
  for (const auto& [name, is_drawn] : description.at("operators").items()) {
    if (is_drawn) generated.push_back(name);
  }
  if (flag_of(app, "--settings")) {
    fmt::print("For compilers\n");
    print_settings(description.at("tunables"));
    fmt::print(
        "\nFor models. A default such as 10|1000 is for images of up to 64 pixels a side, and for larger "
        "ones.\n");
    print_settings(Job({{"fuzzer", "model"}}).ask({{"action", "describe"}}).header.at("tunables"));
    fmt::print("\nFor libraries\n");
    print_settings(Job({{"fuzzer", "library"}}).ask({{"action", "describe"}}).header.at("tunables"));
  }
  if (flag_of(app, "--operators")) fmt::print("{}\n", fmt::join(generated, "\n"));
  if (flag_of(app, "--settings") || flag_of(app, "--operators")) return ExitStatus::done;

  job.on_note = print_note;
  const Json support = job.prepare({});
  const Json& build = job.build();
  const Json self_test = job.ask({{"action", "self-test"}}).header;
  if (self_test.at("verdict") != "pass") {
    throw SystemError("the target cannot add two tensors: {}", self_test.at("detail").get<std::string>());
  }
  if (flag_of(app, "--json")) {
    fmt::print("{}\n", to_text({{"jostle", jostle_version},
                                {"build", jostle_build},
                                {"operators", description.at("operators").size()},
                                {"generated_operators", generated.size()},
                                {"target", build},
                                {"target_max_opset", support.at("max_opset")},
                                {"targets", list_targets()},
                                {"environments", installed_environments()},
                                {"cores", usable_cores()},
                                {"cache", cache_folder()}}));
    return ExitStatus::done;
  }
  const auto text = [&](const char* key) { return one_line(build.at(key).get<std::string>(), 4096); };
  fmt::print("Jostle     {} (build {})\n", jostle_version, jostle_build);
  fmt::print("Reference  {} operators ({} generated), opsets 7 to {}\n", description.at("operators").size(),
             generated.size(), description.at("max_opset").get<int>());
  fmt::print("Target     {} {}: ready, loads opsets up to {}\n", text("name"), text("version"),
             support.at("max_opset").get<int>());
  fmt::print("           {}\n", text("path"));
  print_targets();
  fmt::print("Cores      {}\nCache      {}\n", usable_cores(), cache_folder().string());
  return ExitStatus::done;
}

}  // namespace

std::string version_text() {
  std::string text = fmt::format("jostle {} (build {})\n", jostle_version, jostle_build);
  try {
    std::vector<std::string> command = python_command(bundled_python(), "versions");
    std::ranges::copy(bundled_packages(), std::back_inserter(command));
    text += printable(run_program(command));
  } catch (const SystemError&) {
    text += fmt::format("no bundled targets: cannot run {}\n", bundled_python());
  }
  for (const std::string& installed : installed_environments())
    text += replaced(installed, "==", " ") + " (from jostle setup)\n";
  text.pop_back();
  return text;
}

Command add_doctor(CLI::App& parent) {
  CLI::App* app =
      parent.add_subcommand("doctor", "Check that Jostle and its target work, and say which builds they are");
  app->add_flag("--json", "Print one JSON object");
  app->add_flag("--settings", "List the keys of --set, with their defaults");
  app->add_flag("--operators", "List the operators that --ops takes");
  add_target_options(*app);
  return {app, [app] { return doctor(*app); }};
}

}  // namespace jostle
