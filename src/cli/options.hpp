// Options that several commands share. A job receives them as JSON, keyed by their long names, and only those
// that the user gave are present.
#pragma once

#include <CLI/CLI.hpp>

#include "base/text.hpp"

namespace jostle {

inline constexpr std::array report_formats{"html", "sarif", "junit", "markdown", "json", "pytest"};

void add_device_option(CLI::App& app);
/// --shape and --input.
void add_input_options(CLI::App& app);
/// --target, --device, --python, --binary and --set.
void add_target_options(CLI::App& app);
/// The same without the first two.
void add_build_options(CLI::App& app);
/// --set.
void add_setting_options(CLI::App& app);
void add_seed_option(CLI::App& app, const std::string& fallback);
CLI::Option* add_text(CLI::App& app, const std::string& name, const std::string& kind,
                      const std::string& help);
CLI::Option* add_repeatable(CLI::App& app, const std::string& name, const std::string& kind,
                            const std::string& help);
/// Positional arguments.
CLI::Option* add_paths(CLI::App& app, const std::string& name, const std::string& help);
/// --strategy, --corpus, --nodes, --ops, --exclude-ops and --seed.
void add_generator_options(CLI::App& app, const std::string& default_seed);
/// An option whose value is a whole number in decimal.
CLI::Option* add_count(CLI::App& app, const std::string& name, std::uint64_t lowest, std::uint64_t highest,
                       const std::string& help);

/// The options above that were given, ready for a job.
Json job_options(const CLI::App& app);

/// The value of an option, if it was given.
std::optional<std::string> text_of(const CLI::App& app, const std::string& name);
std::optional<std::uint64_t> count_of(const CLI::App& app, const std::string& name);
bool flag_of(const CLI::App& app, const std::string& name);
std::vector<std::string> list_of(const CLI::App& app, const std::string& name);
/// The different names of a repeatable option that also takes lists such as "a,b", in lower case.
std::vector<std::string> names_of(const CLI::App& app, const std::string& name);

}  // namespace jostle
