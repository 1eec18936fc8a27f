// Each command is one file. It declares its options, and returns what runs once they are parsed.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>

#include "base/errors.hpp"

namespace jostle {

struct Command {
  CLI::App* app;
  std::function<ExitStatus()> run;
};

std::vector<Command> add_fuzz(CLI::App& parent);
Command add_generate(CLI::App& parent);
Command add_check(CLI::App& parent);
Command add_reduce(CLI::App& parent);
Command add_replay(CLI::App& parent);
/// These two are the subcommands of `coverage`.
Command add_code_coverage(CLI::App& parent);
Command add_neuron_coverage(CLI::App& parent);
Command add_compare(CLI::App& parent);
Command add_report(CLI::App& parent);
Command add_accept(CLI::App& parent);
Command add_merge(CLI::App& parent);
Command add_export(CLI::App& parent);
Command add_setup(CLI::App& parent);
Command add_doctor(CLI::App& parent);
Command add_completion(CLI::App& parent);

/// The words that the last of those `typed` may be the start of, one on each line. None leaves it to the
/// shell.
void print_completions(const CLI::App& root, std::vector<std::string> typed);
/// What --version prints: the build, and the targets that are installed.
std::string version_text();

/// One line on standard error.
void print_error(std::string_view message);
/// The same for a line that is no error.
void print_note(const std::string& note);

}  // namespace jostle
