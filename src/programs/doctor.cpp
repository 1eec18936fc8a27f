#include <fmt/ranges.h>

#include "base/layout.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "compiler/front/front.hpp"
#include "compiler/front/requests.hpp"
#include "process/resources.hpp"
#include "programs/commands.hpp"
#include "setup/target_names.hpp"

namespace jostle {
namespace {

const Option<bool> lists_settings("--settings", "List the keys of --set, with their defaults",
                                  plain_own_rules);
const Option<bool> lists_operators("--operators", "List the operators that --ops takes", plain_own_rules);

/// The keys of the compilers include those of the target that the `job` has.
void print_settings(Job& job) {
  for (const char* gap = ""; const Front* front : fronts()) {
    fmt::print("{}{}\n", std::exchange(gap, "\n"), front->traits.settings_heading);
    std::optional<Job> own;
    if (front != &compiler_front()) own.emplace(front->complete({}));
    for (const Tunable& each : (own ? *own : job).ask(message::ListSettings()).settings)
      fmt::print("{:<31}{:<11}{}\n", each.key, each.fallback, each.help);
  }
}

/// For each target, whether it is `ready`, and the `versions` that `setup` has installed.
Json list_targets() {
  Json targets = Json::array();
  for (const std::string& name : built_in_targets()) {
    const std::string environment = TargetName(name).environment();
    const std::optional<Requirement> install = TargetName(name).manifest().install;
    std::vector<std::string> versions;
    for (const std::string& installed : installed_environments()) {
      if (const auto [package, version] = split_requirement(installed); install && package == install->name)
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

ExitStatus doctor(const Options& given) {
  Job job(for_compiler_job(given), print_note);
  const message::Reference reference = job.ask(message::DescribeReference());
  if (given[lists_settings]) print_settings(job);
  if (given[lists_operators]) fmt::print("{}\n", fmt::join(reference.generated, "\n"));
  if (given[lists_settings] || given[lists_operators]) return ExitStatus::done;

  const int max_opset = job.prepare().support.at("max_opset");
  const Build& build = job.build();
  if (const CaseVerdict test = job.ask(message::SelfTest()); test.verdict != Verdict::pass)
    throw SystemError("the target cannot add two tensors: {}", test.detail);
  if (given[option::json]) {
    fmt::print("{}\n", to_text({{"jostle", jostle_version},
                                {"build", jostle_build},
                                {"operators", reference.operators},
                                {"generated_operators", reference.generated.size()},
                                {"target", build},
                                {"target_max_opset", max_opset},
                                {"targets", list_targets()},
                                {"environments", installed_environments()},
                                {"cores", usable_cores()},
                                {"cache", cache_folder()}}));
    return ExitStatus::done;
  }
  fmt::print("Jostle     {} (build {})\n", jostle_version, jostle_build);
  fmt::print("Reference  {} operators ({} generated), opsets 7 to {}\n", reference.operators,
             reference.generated.size(), reference.max_opset);
  fmt::print("Target     {}: ready, loads opsets up to {}\n", build.title(), max_opset);
  fmt::print("           {}\n", one_line(build.path, 4096));
  print_targets();
  fmt::print("Cores      {}\nCache      {}\n", usable_cores(), cache_folder().string());
  return ExitStatus::done;
}

}  // namespace

std::string version_text() {
  std::string text = fmt::format("jostle {} (build {})\n", jostle_version, jostle_build);
  try {
    Names command = python_command(bundled_python(), "versions");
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

Command doctor_command() {
  return {"doctor",
          "Check that Jostle and its target work, and say which builds they are",
          {option::json.as("Print one JSON object"), lists_settings, lists_operators, target_options()},
          "",
          doctor};
}

}  // namespace jostle
