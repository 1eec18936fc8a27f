#include "cli/library_options.hpp"

#include <fmt/ranges.h>

#include <regex>

#include "base/errors.hpp"
#include "cli/commands.hpp"
#include "setup/code_models.hpp"
#include "setup/llama_server.hpp"

namespace jostle {
namespace {

constexpr const char* replies_folder = "replies";
const std::map<std::string, std::string> usual_libraries{{"torch", "torch"},
                                                         {"pytorch", "torch"},
                                                         {"tensorflow", "tensorflow"},
                                                         {"tf", "tensorflow"},
                                                         {"jax", "jax"}};

bool is_url(const std::string& text) { return mentions(text, "://"); }

/// "none", a URL without a trailing /v1, a name that `setup llm` knows, or an absolute path.
std::string checked_model(const std::string& given) {
  const std::string name = lower_case(given);
  if (name == "none" || contains(code_model_names(), name)) return name;
  if (is_url(given)) {
    // The run stores its options, so nothing secret may be among them.
    if (given.find_first_of("@?#") != std::string::npos)
      throw InputError("--llm: a URL must hold no password or query; put the key in {}", llm_key_variable);
    if (!name.starts_with("http://") && !name.starts_with("https://"))
      throw InputError("--llm {}: expected http:// or https://", given);
    return std::regex_replace(given, std::regex("(/v1(/completions)?)?/*$"), "");
  }
  std::error_code error;
  if (fs::is_directory(given, error) && !fs::exists(fs::path(given) / replies_folder, error))
    throw InputError("--llm {}: the folder is not a run that used a model", given);
  if (fs::exists(given, error)) return fs::absolute(given).lexically_normal();
  throw InputError("--llm {}: expected none, a URL, a GGUF file, an earlier run, or one of {}", given,
                   fmt::join(code_model_names(), ", "));
}

}  // namespace

bool is_usual_library(const std::string& name) { return usual_libraries.contains(lower_case(name)); }

void add_sandbox_option(CLI::App& app) {
  app.add_flag("--no-sandbox", "Run a library's programs with all your rights, where no sandbox works");
}

void add_library_options(CLI::App& app) {
  add_text(app, "NAME", "TEXT", "torch, tensorflow, jax, or any module that works on NumPy arrays");
  add_repeatable(app, "--api", "GLOB", "Target only these APIs, such as 'torch.linalg.*'");
  add_text(app, "--llm", "WHAT",
           "The code model: a server's URL, a name, a GGUF file, an earlier run, or none (default: the one "
           "that `jostle setup llm` fetched)");
  add_repeatable(app, "--corpus", "PATH", "Your own programs as seeds: a .py file, a folder or a run");
  add_text(app, "--python", "PATH", "Test the library that this Python has installed");
  add_sandbox_option(app);
  add_seed_option(app, "random");
  add_setting_options(app);
}

Json library_options(const CLI::App& app, const std::string& library) {
  Json options = job_options(app);
  options["fuzzer"] = "library";
  if (flag_of(app, "--no-sandbox")) options["no-sandbox"] = true;
  if (library.empty()) return options;
  if (library.size() > 100 || !std::regex_match(library, std::regex(R"([A-Za-z_]\w*)")))
    throw InputError("'{}' is not a module's name; name torch, tensorflow, jax or another top-level module",
                     library);
  options["library"] = is_usual_library(library) ? usual_libraries.at(lower_case(library)) : library;
  return options;
}

Json library_run_options(const CLI::App& app) {
  Json options = library_options(app, text_of(app, "NAME").value_or(""));
  const bool resumes = flag_of(app, "--resume");
  if (!resumes && !options.contains("library"))
    throw InputError("name the library: jostle fuzz library torch");
  for (const std::string& list : list_of(app, "--api")) {
    if (split(list, ", ").empty()) throw InputError("--api is empty");
    for (const std::string& pattern : split(list, ", ")) options["api"].push_back(pattern);
  }
  if (options.contains("corpus")) options["programs"] = options["corpus"];
  options.erase("corpus");
  if (const auto model = text_of(app, "--llm")) {
    options["llm"] = checked_model(*model);
  } else if (!resumes) {
    const std::string chosen = chosen_code_model();
    options["llm"] = chosen.empty() ? "none" : chosen;
  }
  return options;
}

Helpers library_helpers(const Json& options, const fs::path& run, bool without_sandbox) {
  const std::string model = options.at("llm");
  Helpers helpers{{{"no-sandbox", without_sandbox}, {"llm-replies", fs::absolute(run) / replies_folder}}};
  if (model == "none") return helpers;
  if (is_url(model)) {
    helpers.options["llm-url"] = model;
  } else if (fs::is_directory(model) && fs::path(model).is_absolute()) {
    helpers.options["llm-replay"] = fs::path(model) / replies_folder;
  } else {
    const auto server = std::make_shared<LlamaServer>(
        fs::path(model).is_absolute() ? fs::path(model) : fetch_code_model(model, print_note));
    helpers.options["llm-url"] = server->url();
    helpers.cpu_seconds = [server] { return server->cpu_seconds(); };
  }
  return helpers;
}

}  // namespace jostle
