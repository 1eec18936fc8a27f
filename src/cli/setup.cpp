#include <fmt/ranges.h>

#include "base/layout.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "setup/code_models.hpp"
#include "setup/target_names.hpp"

namespace jostle {
namespace {

ExitStatus set_up(const CLI::App& app) {
  const std::string name = lower_case(text_of(app, "NAME").value_or(""));
  const std::optional<std::string> given_model = text_of(app, "MODEL");
  if (name == "llm") {
    const std::string model = lower_case(given_model.value_or(code_model_names().front()));
    if (!contains(code_model_names(), model))
      throw InputError("no model '{}'; there are {}", model, fmt::join(code_model_names(), ", "));
    fmt::print("{}\n", fetch_code_model(model, print_note).string());
    choose_code_model(model);
    return ExitStatus::done;
  }
  if (given_model) throw InputError("set up one thing at a time");
  const std::string wanted = environment_to_set_up(text_of(app, "NAME").value_or(""));
  if (wanted.empty()) print_note(fmt::format("{} is bundled, so there is nothing to install.", name));
  fmt::print("{}\n", wanted.empty() ? bundled_python() : install_environment(wanted, print_note).string());
  if (contains(bundled_packages(), wanted.substr(0, wanted.find('='))))
    print_note(fmt::format("Test it with --target {}", pinned(wanted)));
  return ExitStatus::done;
}

}  // namespace

Command add_setup(CLI::App& parent) {
  CLI::App* app = parent.add_subcommand(
      "setup",
      "Install a compiler or library to test, or the exporter, or fetch a code model, and print its path");
  add_text(
      *app, "NAME", "TEXT",
      fmt::format("{}, each also as NAME==VERSION; ADAPTER.py; or llm", fmt::join(names_to_set_up(), ", ")))
      ->required();
  add_text(*app, "MODEL", "TEXT",
           fmt::format("For llm: {} (default: the first)", fmt::join(code_model_names(), ", ")));
  app->footer("Examples:\n  jostle setup tvm\n  jostle setup onnxruntime==1.31.1\n  jostle setup llm");
  return {app, [app] { return set_up(*app); }};
}

}  // namespace jostle
