// The options of the commands that run cases. None of them reaches a job.
#pragma once

#include "protocol/common_options.hpp"

namespace jostle {

inline constexpr int max_jobs = 1024;

std::string power_of_cluster(const std::string& address, const Circumstances& circumstances);
std::string power_of_kept_corpus(const std::string& path, const Circumstances& circumstances);
Json as_cluster(const Given& given);

namespace option {

inline OptionList budget_group;

inline const Option<double> time(
    &budget_group, "--time TIME",
    "Stop a run after this long, such as 30s, 10m or 2h (default: 1m, unless --cases is given)",
    {.read = as_duration, .trust = harmless, .scope = Scope::command});
inline const Option<std::int64_t> cases(&budget_group, "--cases N", "Stop a run after this many attempts",
                                        {.read = as_count(1, INT64_MAX),
                                         .trust = harmless,
                                         .scope = Scope::command});
inline const Option<int> jobs(&budget_group, "--jobs N",
                              "Cases to run at once (default: one for each core that it may use)",
                              {.read = as_count(1, max_jobs), .trust = harmless, .scope = Scope::remembered});

inline OptionList run_group;

inline const Option<std::string> out(
    &run_group, "--out DIR", "The run's folder (default: a new one in jostle-runs)",
    {.trust = names_output, .files = FileUse::output, .scope = Scope::command});
inline const Option<bool> resume(
    &run_group, "--resume",
    "Continue the run in --out, or the latest in jostle-runs; --time and --cases include what it has spent",
    plain_own_rules);
inline const Option<std::string> known(&run_group, "--known FILE",
                                       "The findings that do not count as new, as `jostle accept` lists them",
                                       {.trust = may_bring_programs, .scope = Scope::command});
inline const Option<std::string> cluster(
    &run_group, "--cluster ADDRESS",
    "Run on a Dask scheduler's workers, or with `local` on --jobs workers here",
    {.choices = among({"local"}), .read = as_cluster, .trust = power_of_cluster, .scope = Scope::command});
inline const Option<bool> fail_on_findings(&run_group, "--fail-on-findings",
                                           "Exit with status 1 if there is a new finding",
                                           {.trust = harmless, .scope = Scope::remembered});
inline const Option<bool> json(&run_group, "--json", "Print the summary as one JSON object", plain_own_rules);

inline const Option<std::string> keep_corpus(
    "--keep-corpus DIR", "Start with the cases that earlier runs kept there, and add this run's",
    {.read = as_text, .trust = power_of_kept_corpus, .files = FileUse::output, .scope = Scope::remembered});
inline const Option<bool> no_open("--no-open", "Do not open the page in a browser", plain_own_rules);

}  // namespace option

/// The positional arguments of a command that takes one or more paths.
inline Option<Names> paths_option(const std::string& name, std::string help, bool is_required = true) {
  return {name + " PATH",
          std::move(help),
          {.repeats = true, .scope = Scope::command, .is_required = is_required}};
}

/// A copy that must be given.
inline OptionEntry required(OptionEntry entry) {
  entry.is_required = true;
  return entry;
}

}  // namespace jostle
