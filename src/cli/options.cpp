#include "cli/options.hpp"

#include <charconv>
#include <regex>

#include "base/errors.hpp"
#include "setup/target_names.hpp"

namespace jostle {
namespace {

constexpr int max_nodes = 1000;

/// A program that is named by a path stays the same one when the run is resumed from another folder.
std::string anchored(const std::string& program) {
  return mentions(program, "/") ? fs::absolute(program).string() : program;
}

}  // namespace

CLI::Option* add_repeatable(CLI::App& app, const std::string& name, const std::string& kind,
                            const std::string& help) {
  return app.add_option(name)->description(help)->type_name(kind)->expected(1)->take_all()->allow_extra_args(
      false);
}

CLI::Option* add_text(CLI::App& app, const std::string& name, const std::string& kind,
                      const std::string& help) {
  return app.add_option(name)->description(help)->type_name(kind);
}

CLI::Option* add_paths(CLI::App& app, const std::string& name, const std::string& help) {
  return app.add_option(name)->description(help)->expected(1, -1)->allow_extra_args()->take_all();
}

void add_device_option(CLI::App& app) {
  // `compare` serves both compilers and models.
  if (app.get_option_no_throw("--device") == nullptr)
    add_text(app, "--device", "NAME", "cpu (default), cuda or cuda:N");
}

void add_target_options(CLI::App& app) {
  add_repeatable(app, "--target", "NAME",
                 fmt::format("What to test: {} (default), {}, NAME==VERSION, ADAPTER.py, cmd:PROGRAM, or "
                             "recorded for a case's stored outputs",
                             default_target(), fmt::join(std::span(built_in_targets()).subspan(1), ", ")));
  add_device_option(app);
  add_build_options(app);
}

void add_input_options(CLI::App& app) {
  add_repeatable(app, "--shape", "NAME=SIZES",
                 "The shape of a generated input, as in x=1x3x224x224, or one open dimension's size");
  add_repeatable(app, "--input", "NAME=VALUE",
                 "An input, as an .npy or .pb file, or a number to fill it with");
}

void add_build_options(CLI::App& app) {
  app.add_option("--python")->description("Test the build that this Python has installed")->type_name("PATH");
  app.add_option("--binary")->description("Test this libonnxruntime.so")->type_name("PATH");
  add_setting_options(app);
}

void add_setting_options(CLI::App& app) {
  add_repeatable(app, "--set", "KEY=VALUE", "Change a tunable; `jostle doctor --settings` lists them");
}

void add_generator_options(CLI::App& app, const std::string& default_seed) {
  add_repeatable(app, "--strategy", "NAME",
                 "How graphs are made: jostle (default), nnsmith, graphfuzzer or lemon");
  add_repeatable(app, "--corpus", "PATH",
                 "Your models, as a file or a folder, so that fuzzing stays near them");
  add_count(app, "--nodes", 1, max_nodes,
            "Nodes in each graph, not counting Constant (default: 10, or a larger motif whole)");
  add_repeatable(app, "--ops", "LIST", "Draw only these operators, such as Conv,Relu");
  add_repeatable(app, "--exclude-ops", "LIST", "Never draw these operators");
  add_seed_option(app, default_seed);
}

void add_seed_option(CLI::App& app, const std::string& fallback) {
  add_count(app, "--seed", 0, UINT64_MAX,
            fmt::format("The same seed gives the same cases (default: {})", fallback));
}

CLI::Option* add_count(CLI::App& app, const std::string& name, std::uint64_t lowest, std::uint64_t highest,
                       const std::string& help) {
  const auto check = [=](const std::string& text) {
    std::uint64_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    const bool good =
        error == std::errc() && end == text.data() + text.size() && number >= lowest && number <= highest;
    return good ? "" : fmt::format("'{}' is not a whole number from {} to {}", text, lowest, highest);
  };
  return app.add_option(name)->description(help)->type_name("N")->check(check);
}

std::vector<std::string> list_of(const CLI::App& app, const std::string& name) {
  const CLI::Option* option = app.get_option_no_throw(name);
  return option != nullptr ? option->results() : std::vector<std::string>();
}

std::vector<std::string> names_of(const CLI::App& app, const std::string& name) {
  std::vector<std::string> names;
  for (const std::string& list : list_of(app, name)) {
    for (const std::string& each : split(lower_case(list), ", ")) {
      if (!contains(names, each)) names.push_back(each);
    }
  }
  return names;
}

std::optional<std::string> text_of(const CLI::App& app, const std::string& name) {
  const std::vector<std::string> given = list_of(app, name);
  return given.empty() ? std::nullopt : std::optional(given.back());
}

std::optional<std::uint64_t> count_of(const CLI::App& app, const std::string& name) {
  const std::optional<std::string> text = text_of(app, name);
  return text ? std::optional<std::uint64_t>(std::stoull(*text)) : std::nullopt;
}

bool flag_of(const CLI::App& app, const std::string& name) {
  return app.count(name) > 0 && app.get_option(name)->as<bool>();
}

Json job_options(const CLI::App& app) {
  Json options = Json::object();
  std::vector<std::string> targets;
  for (const std::string& given : list_of(app, "--target")) {
    const TargetName target(given);
    if (!contains(targets, target.spec)) targets.push_back(target.spec);
    if (target.kind == TargetName::Kind::command) options["command-folder"] = fs::current_path();
  }
  if (!targets.empty()) options["target"] = targets.size() == 1 ? Json(targets.front()) : Json(targets);
  if (const auto device = text_of(app, "--device");
      device && app.get_option_no_throw("--target") != nullptr) {
    if (!std::regex_match(lower_case(*device), std::regex(R"(cpu|cuda(:\d{1,3})?)")))
      throw InputError("--device {}: expected cpu, cuda or cuda:N", *device);
    options["device"] = lower_case(*device);
  }
  for (const std::string& spec : targets) {
    if (options.value("device", "") == "cpu" && TargetName(spec).manifest().needs_gpu())
      throw InputError("--device cpu does not apply to {}, which runs only on a GPU", spec);
  }
  if (const auto python = text_of(app, "--python")) options["python"] = anchored(*python);
  if (const auto binary = text_of(app, "--binary"))
    options["binary"] = binary->empty() ? "" : fs::absolute(*binary).string();
  if (options.contains("python") && options.contains("binary"))
    throw InputError("--python and --binary exclude each other");
  if (options.value("python", "-").empty() || options.value("binary", "-").empty())
    throw InputError("--python or --binary is empty");
  if (const auto strategy = text_of(app, "--strategy")) options["strategy"] = lower_case(*strategy);
  if (list_of(app, "--strategy").size() > 1 && app.get_name() != "compare")
    throw InputError("--strategy: name one at a time, or use `jostle compare`");
  for (const std::string& path : list_of(app, "--corpus")) {
    if (path.empty()) throw InputError("--corpus is empty");
    options["corpus"].push_back(fs::absolute(path).lexically_normal());
  }
  for (const std::string name : {"nodes", "seed"}) {
    if (const auto count = count_of(app, "--" + name)) options[name] = *count;
  }
  for (const std::string name : {"ops", "exclude-ops", "shape", "input"}) {
    if (const auto lists = list_of(app, "--" + name); !lists.empty()) options[name] = lists;
  }
  for (const std::string& pair : list_of(app, "--set")) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos) throw InputError("--set {}: expected KEY=VALUE", pair);
    options["set"][one_line(pair.substr(0, equals))] = one_line(pair.substr(equals + 1), 4096);
  }
  return options;
}

}  // namespace jostle
