// The options that belong to no one fuzzer, and that several commands or the jobs read.
#pragma once

#include "protocol/baseline.hpp"
#include "protocol/readers.hpp"
#include "protocol/trust.hpp"
#include "protocol/tunables.hpp"
#include "setup/target_names.hpp"

namespace jostle {

/// The cases of a corpus that outlives runs, which a run starts with.
struct KeptCases {
  std::string folder;
  Names cases;
  JOSTLE_MESSAGE(KeptCases, folder, cases)

  std::vector<fs::path> paths() const;
};

Json as_targets(const Given& given);
Json as_device(const Given& given);
Json as_program(const Given& given);
Json as_settings(const Given& given);
std::string power_of_target(const std::string& spec, const Circumstances& circumstances);

namespace option {

/// They choose a build, and how it is run.
inline OptionList build_group;

inline const Option<std::string> python(&build_group, "--python PATH",
                                        "Test the build that this Python has installed",
                                        {.read = as_program, .trust = names_program, .excludes = "--binary"});
inline const Option<std::string> binary(
    &build_group, "--binary PATH", "Test this libonnxruntime.so",
    {.read = [](const Given& given) { return fs::absolute(as_text(given).get<std::string>()); },
     .trust = names_program,
     .files = FileUse::code,
     .excludes = "--python"});
inline const Option<std::string> device(
    &build_group, "--device NAME", "{} or cuda:N",
    {.fallback = "cpu", .choices = among({"cpu", "cuda"}), .read = as_device, .trust = harmless});
inline const Option<SettingValues> set(&build_group, "--set KEY=VALUE",
                                       "Change a tunable; `jostle doctor --settings` lists them",
                                       {.repeats = true, .read = as_settings, .trust = power_of_setting});

inline const Option<Names> target(
    "--target NAME",
    "What to test: {}, NAME==VERSION, ADAPTER.py, cmd:PROGRAM, or recorded for a case's stored outputs",
    {.fallback = "onnxruntime",
     .choices = built_in_targets,
     .repeats = true,
     .read = as_targets,
     .trust = power_of_target,
     .files = FileUse::code});
inline const Option<std::string> baseline(
    "--baseline BUILD",
    "Report only what this build gets right: NAME==VERSION, a Python, a libonnxruntime.so or an adapter",
    {.read = as_baseline, .trust = power_of_baseline, .files = FileUse::code});
inline const Option<std::uint64_t> seed("--seed N", "The same seed gives the same cases (default: random)",
                                        {.read = as_count(0, UINT64_MAX), .trust = harmless});
inline const Option<bool> no_sandbox("--no-sandbox",
                                     "Run a library's programs with all your rights, where no sandbox works",
                                     {.trust = lifts_protection, .scope = Scope::job});

// Runs store these beside the user's.

/// The first fuzzer's runs and findings were stored without its name.
inline const Option<std::string> fuzzer{"fuzzer", {.fallback = "compiler", .trust = harmless}};
/// What a comparison of methods calls the run.
inline const Option<std::string> entrant{"name", plain_rules};
/// Where a `target` that is a command runs.
inline const Option<std::string> command_folder{"command-folder", {.fallback = ".", .trust = harmless}};

// Only jobs get these.

/// Whether the job is one of a run, and whether that run has been set up before.
inline const Option<bool> runs_cases{"runs-cases"};
inline const Option<bool> has_begun{"has-begun"};
inline const Option<int> threads{"threads", {.fallback = 1, .scope = Scope::job}};
/// The job's place among those of its machine.
inline const Option<int> job_index{"job-index"};
inline const Option<int> job_count{"job-count", {.fallback = 1, .scope = Scope::job}};
/// In a cluster, a number that no other job of the run has had.
inline const Option<int> rank{"rank"};
/// The findings that the user has accepted. One that is fixed has an empty pattern.
inline const Option<std::vector<FindingPattern>> accepted{"accepted"};
/// The ids of all of them, also of those that have no copy.
inline const Option<Names> accepted_ids{"accepted-ids"};
inline const Option<KeptCases> kept{"kept", {.files = FileUse::data, .scope = Scope::job}};
/// Whether the job says which files its set-up has read.
inline const Option<bool> notes_reads{"notes-reads"};
/// Whether the thread that starts the job may end before it.
inline const Option<bool> outlives_thread{"outlives-thread"};

}  // namespace option

}  // namespace jostle
