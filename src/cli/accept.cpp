#include "campaign/finding_folders.hpp"
#include "campaign/known_file.hpp"
#include "campaign/store.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "process/interrupt.hpp"

namespace jostle {
namespace {

std::string power_of_known(const std::string& path, const Circumstances& /*circumstances*/) {
  const auto is_list = [](std::string_view text) { return mentions(text, "[[finding]]"); };
  if (std::string power = power_of_writing({path, copies_folder_of(path)}); !power.empty()) return power;
  return !path.ends_with(".toml") && is_other_file(path, is_list) ? "would change a file that is no list"
                                                                  : "";
}

OptionList accept_group;

const Option<Names> accepted_paths =
    paths_option("PATH", "A finding's folder, or a run's for all of its findings");
const Option<std::string> reason_option(&accept_group, "--reason TEXT", "Why they are accepted (required)",
                                        plain_own_rules);
const Option<std::string> link_option(&accept_group, "--link URL", "Where they are tracked", plain_own_rules);
const Option<std::string> list_option(
    &accept_group, "--known FILE", "The list",
    {.fallback = usual_known_file, .read = as_text, .trust = power_of_known, .scope = Scope::command});

ExitStatus accept(const Options& given) {
  stop_at_once();
  const std::string reason = given[reason_option];
  if (one_line(reason).empty()) throw InputError("say why with --reason, for those who read the list later");
  const std::string file = given[list_option];
  std::vector<fs::path> folders;
  std::vector<fs::path> runs;
  for (const std::string& path : given[accepted_paths]) {
    std::ranges::copy(finding_folders(path), std::back_inserter(folders));
    runs.emplace_back(path);
    // It may be a folder of runs.
    std::error_code error;
    runs.insert(runs.end(), fs::directory_iterator(path, error), {});
  }
  std::erase_if(runs, [](const fs::path& run) { return !Store::holds_run(run); });
  const std::vector<std::string> added = accept_findings(file, folders, runs, reason, given[link_option]);
  for (const std::string& id : added) fmt::print("{}\n", id);
  const std::size_t listed = folders.size() - added.size();
  print_note(fmt::format("Added {} to {}{}", counted(std::ssize(added), "finding"), file,
                         listed > 0 ? fmt::format("; {} had been listed before", listed) : ""));
  return ExitStatus::done;
}

}  // namespace

Command accept_command() {
  return {
      "accept",
      "Add findings to the list of known ones, which fail no run",
      {accepted_paths, accept_group},
      "Each finding is copied into a folder beside the list, without your images or texts. Commit both.\n\n"
      "Example:\n  jostle accept night/findings/ID --reason 'Reported upstream' --link "
      "https://example.org/issues/1",
      accept};
}

}  // namespace jostle
