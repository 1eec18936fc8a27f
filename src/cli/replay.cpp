#include "campaign/history.hpp"
#include "campaign/known_file.hpp"
#include "cli/commands.hpp"
#include "cli/library_options.hpp"
#include "cli/model_options.hpp"
#include "cli/model_sources.hpp"
#include "cli/moved_files.hpp"
#include "cli/trust.hpp"
#include "cli/verdicts.hpp"
#include "setup/target_names.hpp"

namespace jostle {
namespace {

constexpr std::size_t most_jobs = 4;

/// Keeps a job for as long as findings need its options.
class Replayer {
 public:
  explicit Replayer(const CLI::App& app)
      : app_(app),
        given_(job_options(app)),
        for_models_(model_options(app)),
        printer_(flag_of(app, "--json"), /*replays=*/true) {}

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
  void replay_finding(const fs::path& folder) {
    try {
      const Json record = read_finding(folder);
      if (fuzzer_of(record) == "model") {
        if (!model_job_) model_job_.emplace(for_models_);
        printer_.check(*model_job_, folder, folder, {{"models", models_of(folder, record)}});
        return;
      }
      if (for_models_.contains("model"))
        throw InputError("{}: --model is for the findings of `fuzz model`", folder.string());
      if (fuzzer_of(record) == "library") return replay_program(folder, record);
      // A finding may need the limits and session options that it was found with. It may come from someone
      // else.
      Json options = given_;
      std::string doubt;
      for (const Json settings = record.value("set", Json::object());
           const auto& [key, value] : settings.items()) {
        const std::string pair = key + "=" + value.get<std::string>();
        if (power_of("set", pair, {}).empty()) {
          options["stored-set"][key] = value;
        } else if (!given_.value("set", Json::object()).contains(key)) {
          doubt += " --set " + pair;
        }
      }
      if (!options.contains("target") && !options.contains("binary"))
        options.update(own_target(folder, record));
      if (!jobs_.contains(options)) {
        Job job(options);
        const Json& build = job.build();
        if (const std::string name = build.at("name"); announced_.insert(name).second)
          fmt::print(stderr, "Replaying on {} {}\n", name, one_line(build.value("version", "outputs")));
        if (jobs_.size() == most_jobs) jobs_.clear();
        jobs_.emplace(options, std::move(job));
      }
      printer_.check(
          jobs_.at(options), folder, folder / "case", Json::object(),
          doubt.empty() ? ""
                        : "it passes without a setting that it was found with; if you trust it, add" + doubt);
    } catch (const InputError& error) {
      printer_.refuse(folder, target(), error.what());
    }
  }

  /// The finding's models, where they are now.
  Json models_of(const fs::path& folder, const Json& record) {
    const Json models = record.value("models", Json());
    // The name of an output may look like a path too.
    Json files = Json::array();
    for (const Json flat = models.flatten(); const auto& [place, value] : flat.items()) {
      if (place.ends_with("/path") || place.ends_with("/tokenizer")) files.push_back(value);
    }
    const Move move({{"model", files}}, Json::object(), folder);
    if (const std::string note = move.describe(); !note.empty() && announced_.insert(note).second)
      print_note(note);
    return move.of(models);
  }

  void replay_program(const fs::path& folder, const Json& record) {
    const Json library = record.value("library", Json());
    if (!library.is_string() || library.get<std::string>().empty())
      throw InputError("{}: finding.json names no library", folder.string());
    if (given_.contains("binary") || given_.contains("target") || given_.value("device", "cpu") != "cpu")
      throw InputError("{}: --binary, --device and --target are for the findings of `fuzz compiler`",
                       folder.string());
    if (!library_jobs_.contains(library)) {
      Job job(library_options(app_, library));
      fmt::print(stderr, "Replaying on {} {}\n", library.get<std::string>(),
                 one_line(job.build().value("version", "")));
      library_jobs_.emplace(library, std::move(job));
    }
    printer_.check(library_jobs_.at(library), folder, folder);
  }

  std::string target() const {
    const Json named = given_.value("target", Json("onnxruntime"));
    return TargetName(named.is_array() ? named.front() : named).label();
  }

  /// The options for the target that a finding names. A path in a stored file is never run unasked.
  static Json own_target(const fs::path& folder, const Json& record) {
    const std::string name = target_of(record);
    const auto built_in = built_in_behind(name);
    if (!built_in)
      throw InputError("{}: it is a finding of {}; name that with --target", folder.string(), one_line(name));
    Json options = Json::object();
    if (built_in->first != default_target()) options["target"] = built_in->first;
    if (built_in->second) options["device"] = "cuda";
    return options;
  }

  const CLI::App& app_;
  Json given_;
  Json for_models_;
  /// By their options.
  std::map<Json, Job> jobs_;
  std::set<std::string> announced_;
  std::optional<Job> model_job_;
  std::map<std::string, Job> library_jobs_;
  VerdictPrinter printer_;
};

/// Whose findings the paths hold, as "library" or the name of a compiler.
std::set<std::string> owners_of(const std::vector<std::string>& paths) {
  std::set<std::string> owners;
  for (const std::string& path : paths) {
    try {
      const std::vector<fs::path> folders = finding_folders(path);
      const Json record = folders.empty() ? read_history(path).options : read_finding(folders.front());
      owners.insert(fuzzer_of(record) == "library" ? "library"
                    : fuzzer_of(record) == "model" ? "onnxruntime"
                                                   : target_of(record));
    } catch (const InputError&) {
      owners.insert("onnxruntime");
    }
  }
  return owners;
}

ExitStatus replay(const CLI::App& app) {
  // A mistake in the options is one error, and not one for each finding.
  const Json options = model_options(app);
  if (options.contains("model") || options.contains("against")) {
    Job(options).ask({{"action", "read-models"}});
  } else if (const std::set<std::string> owners = owners_of(list_of(app, "PATH"));
             options.size() > 1 && !owners.contains("library") &&
             (options.contains("target") || !options.contains("python") || owners.contains("onnxruntime"))) {
    Job(job_options(app)).build();
  }
  Replayer replayer(app);
  for (const std::string& path : list_of(app, "PATH")) replayer.replay(path);
  return replayer.finish();
}

}  // namespace

Command add_replay(CLI::App& parent) {
  CLI::App* app =
      parent.add_subcommand("replay", "Run findings again, to see whether a build or a model still has them");
  add_paths(*app, "PATH", "A finding's folder, or a run's for all of its findings")->required();
  app->add_flag("--json", "Print one JSON object for each finding, as `check` does");
  add_text(*app, "--model", "MODEL",
           "For findings of `fuzz model`: test this model in place of the one that they name");
  add_repeatable(*app, "--against", "MODEL", "The same for the models that it was held against");
  add_source_options(*app);
  add_dataset_options(*app);
  add_preprocessing_options(*app);
  add_target_options(*app);
  add_sandbox_option(*app);
  app->footer(
      "Each finding runs on its own target, unless --target, --python or --binary names another. "
      "Several\n--target give a table. Status 1 means that a finding "
      "still fails, and 4 that none could be judged.\n\n"
      "Examples:\n  jostle replay jostle-runs/*-compiler --target onnxruntime --target onnxruntime==1.32.0\n "
      " jostle replay jostle-runs/*-compiler --binary build/libonnxruntime.so\n  jostle replay "
      "jostle-runs/*-model --model retrained.onnx");
  return {app, [app] { return replay(*app); }};
}

}  // namespace jostle
