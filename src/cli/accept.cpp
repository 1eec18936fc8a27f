#include "campaign/known_file.hpp"
#include "campaign/store.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "process/interrupt.hpp"

namespace jostle {
namespace {

ExitStatus accept(const CLI::App& app) {
  stop_at_once();
  const std::string reason = text_of(app, "--reason").value_or("");
  if (one_line(reason).empty()) throw InputError("say why with --reason, for those who read the list later");
  const std::string file = text_of(app, "--known").value_or(usual_known_file);
  if (file.empty()) throw InputError("--known is empty");
  std::vector<fs::path> folders;
  std::vector<fs::path> runs;
  for (const std::string& path : list_of(app, "PATH")) {
    std::ranges::copy(finding_folders(path), std::back_inserter(folders));
    runs.emplace_back(path);
    // It may be a folder of runs.
    std::error_code error;
    runs.insert(runs.end(), fs::directory_iterator(path, error), {});
  }
  std::erase_if(runs, [](const fs::path& run) { return !Store::holds_run(run); });
  const std::vector<std::string> added =
      accept_findings(file, folders, runs, reason, text_of(app, "--link").value_or(""));
  for (const std::string& id : added) fmt::print("{}\n", id);
  const std::size_t listed = folders.size() - added.size();
  print_note(fmt::format("Added {} to {}{}", counted(std::ssize(added), "finding"), file,
                         listed > 0 ? fmt::format(", which had {} already", listed) : ""));
  return ExitStatus::done;
}

}  // namespace

Command add_accept(CLI::App& parent) {
  CLI::App* app =
      parent.add_subcommand("accept", "Add findings to the list of known ones, which fail no run");
  add_paths(*app, "PATH", "A finding's folder, or a run's for all of its findings")->required();
  add_text(*app, "--reason", "TEXT", "Why they are accepted (required)");
  add_text(*app, "--link", "URL", "Where they are tracked");
  add_text(*app, "--known", "FILE", fmt::format("The list (default: {})", usual_known_file));
  app->footer(
      "Each finding is copied into a folder beside the list, without your images or texts. Commit "
      "both.\n\nExample:\n"
      "  jostle accept night/findings/ID --reason 'Reported upstream' --link https://example.org/issues/1");
  return {app, [app] { return accept(*app); }};
}

}  // namespace jostle
