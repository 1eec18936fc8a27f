// The options of `fuzz library`, and the model's server that they may ask for.
#pragma once

#include <functional>

#include "base/files.hpp"
#include "cli/options.hpp"

namespace jostle {

void add_library_options(CLI::App& app);
void add_sandbox_option(CLI::App& app);

/// Whether it is a name of torch, tensorflow or jax.
bool is_usual_library(const std::string& name);

/// For a job that tests `library`, which is a module's name. Throws InputError.
Json library_options(const CLI::App& app, const std::string& library);

/// The same from all the options of `fuzz library`. A new run with no --llm gets the model that `setup`
/// fetched.
Json library_run_options(const CLI::App& app);

/// What serves a run's jobs.
struct Helpers {
  /// For the jobs, beside those that are frozen into the run.
  Json options = Json::object();
  std::function<double()> cpu_seconds = [] { return 0.0; };
};

/// Starts the server that a run's options name, if any. It lives as long as the result.
Helpers library_helpers(const Json& options, const fs::path& run, bool without_sandbox);

}  // namespace jostle
