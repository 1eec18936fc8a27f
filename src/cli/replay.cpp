#include "campaign/finding_folders.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "cli/verdicts.hpp"
#include "setup/target_names.hpp"

namespace jostle {
namespace {

const Option<Names> finding_paths =
    paths_option("PATH", "A finding's folder, or a run's for all of its findings");

class Replays {
 public:
  explicit Replays(const Options& given) : given_(given), printer_(given[option::json], /*replays=*/true) {}

  void replay(const std::string& path) {
    try {
      const std::vector<fs::path> folders = finding_folders(path);
      if (folders.empty()) print_error(path + ": the run has no findings");
      for (const fs::path& folder : folders) replay_finding(folder);
    } catch (const InputError& error) {
      printer_.refuse(path, target(), error.what());
    }
  }

  ExitStatus finish() { return printer_.finish(); }

 private:
  void replay_finding(const fs::path& folder) try {
    const Record record = read_record(folder);
    const Front& front = front_named(record.fuzzer);
    for (const Front* other : fronts()) {
      if (const OptionEntry* subject = other->traits.subject;
          other != &front && subject != nullptr && given_.has(*subject))
        throw InputError("{}: --{} is for the findings of `fuzz {}`", folder.string(), subject->key,
                         other->traits.name);
    }
    const auto [replayer, is_first] = replayers_.try_emplace(&front);
    if (is_first) replayer->second = replayer_for(front, record);
    if (replayer->second) replayer->second(folder, record, printer_);
  } catch (const InputError& error) {
    printer_.refuse(folder, target(), error.what());
  }

  /// Empty if the options are wrong.
  Replayer replayer_for(const Front& front, const Record& first) try {
    return front.make_replayer(given_, first);
  } catch (const InputError& error) {
    printer_.fail(error.what());
    return {};
  }

  std::string target() const { return TargetName(given_[option::target].front()).label(); }

  const Options& given_;
  std::map<const Front*, Replayer> replayers_;
  VerdictPrinter printer_;
};

ExitStatus replay(const Options& given) {
  Replays replays(given);
  for (const std::string& path : given[finding_paths]) replays.replay(path);
  return replays.finish();
}

}  // namespace

Command replay_command() {
  return with_parts(
      {"replay",
       "Run findings again, to see whether a build or a classifier still has them",
       {finding_paths, option::json.as("Print one JSON object for each finding, as `check` does"),
        option::target, option::build_group},
       "Each finding runs on its own target, unless --target, --python or --binary names another. Several\n"
       "--target give a table. Status 1 means that a finding still fails, and 4 that none could be "
       "judged.\n\nExamples:",
       replay});
}

}  // namespace jostle
