#include "campaign/finding.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "cli/verdicts.hpp"

namespace jostle {
namespace {

/// Keeps one job for as long as the findings need the same options.
class Replayer {
 public:
  Replayer(Json options, bool json)
      : given_(std::move(options)), options_(given_), job_(options_), printer_(json) {
    const Json& build = job_.build();
    target_ = build.at("name");
    fmt::print(stderr, "Replaying on {} {}\n", target_, one_line(build.value("version", "outputs")));
  }

  void replay(const std::string& path) {
    try {
      const std::vector<fs::path> folders = finding_folders(path);
      if (folders.empty()) print_error(path + ": the run has no findings");
      for (const fs::path& folder : folders) replay_finding(folder);
    } catch (const InputError& error) {
      printer_.refuse(path, target_, error.what());
    }
  }

  ExitStatus status() const { return printer_.status(); }

 private:
  void replay_finding(const fs::path& folder) {
    try {
      // A finding may need the limits and session options that it was found with.
      Json options = given_;
      for (const Json settings = read_finding(folder).value("set", Json::object());
           const auto& [key, value] : settings.items()) {
        if (!writes_or_loads_files(key) && !options["set"].contains(key)) options["set"][key] = value;
      }
      if (options.value("set", Json()).is_null()) options.erase("set");
      if (options != options_) {
        Job job(options);
        job.build();
        job_ = std::move(job);
        options_ = options;
      }
      printer_.check(job_, folder, folder / "case");
    } catch (const InputError& error) {
      printer_.refuse(folder, target_, error.what());
    }
  }

  /// A finding may come from someone else, so it does not get to name files on this machine.
  static bool writes_or_loads_files(const std::string& key) {
    return std::ranges::any_of(std::array{"file", "path", "folder", "dir", "dump", "ep."},
                               [&](const char* word) { return mentions(lower_case(key), word); });
  }

  Json given_;
  Json options_;
  Job job_;
  VerdictPrinter printer_;
  std::string target_;
};

ExitStatus replay(const CLI::App& app) {
  Replayer replayer(job_options(app), flag_of(app, "--json"));
  for (const std::string& path : list_of(app, "PATH")) replayer.replay(path);
  return replayer.status();
}

}  // namespace

Command add_replay(CLI::App& parent) {
  CLI::App* app =
      parent.add_subcommand("replay", "Run findings again, to see whether a build still has them");
  app->add_option("PATH")
      ->description("A finding's folder, or a run's for all of its findings")
      ->required()
      ->expected(1, -1)
      ->allow_extra_args()
      ->take_all();
  app->add_flag("--json", "Print one JSON object for each finding, as `check` does");
  add_target_options(*app);
  app->footer(
      "The bundled build is tested unless --python or --binary names another. Status 1 means that a finding "
      "still fails.\n\n"
      "Example:\n  jostle replay jostle-runs/* --binary build/libonnxruntime.so");
  return {app, [app] { return replay(*app); }};
}

}  // namespace jostle
