#include "setup/manifest.hpp"

#include <regex>

#include "base/errors.hpp"
#include "base/toml_file.hpp"

namespace jostle {
namespace {

/// CUDA's libraries, and the kernels that a compiler loads, take gigabytes before any model does.
constexpr double gpu_memory_mb = 12288;

/// A table of a manifest, from which each key is taken once. Every method throws InputError.
class ManifestTable {
 public:
  /// `place` begins each error.
  ManifestTable(Json table, std::string place) : table_(std::move(table)), place_(std::move(place)) {}

  bool has(const char* key) const { return table_.contains(key); }
  Names keys() const {
    Names all;
    for (const auto& [key, value] : table_.items()) all.push_back(key);
    return all;
  }

  void require(bool holds, const char* key, std::string_view expected) const {
    if (!holds) throw InputError("{}{}: expected {}", place_, key, expected);
  }

  void take(const char* key, bool& flag) { flag = take(key, flag, &Json::is_boolean, "true or false"); }
  void take(const char* key, std::string& text) { text = take(key, text, &Json::is_string, "a text"); }

  /// Each must match the `form`.
  void take(const char* key, std::vector<std::string>& texts, const char* form = ".+",
            std::string_view expected = "a list of strings") {
    const Json list = take(key, texts, &Json::is_array, expected);
    for (const Json& each : list)
      require(each.is_string() && std::regex_match(each.get<std::string>(), std::regex(form)), key, expected);
    list.get_to(texts);
  }

  template <class Number>
  void take(const char* key, Number& number, double lowest, double highest) {
    constexpr bool whole = std::is_integral_v<Number>;
    const std::string expected =
        fmt::format("a {}number from {} to {}", whole ? "whole " : "", lowest, highest);
    const double given = take(key, number, whole ? &Json::is_number_integer : &Json::is_number, expected);
    require(given >= lowest && given <= highest, key, expected);
    number = static_cast<Number>(given);
  }

  void take_patterns(const char* key, std::vector<std::string>& patterns) try {
    take(key, patterns);
    for (const std::string& pattern : patterns) std::ignore = std::regex(pattern);
  } catch (const std::regex_error& error) {
    require(false, key, fmt::format("regular expressions: {}", error.what()));
  }

  /// Whether it is `other`, rather than `usual`.
  bool take_choice(const char* key, std::string usual, const std::string& other) {
    const std::string expected = fmt::format("'{}' or '{}'", usual, other);
    const Json given = take(key, usual, &Json::is_string, expected);
    require(given == usual || given == other, key, expected);
    return given == other;
  }

  ManifestTable take_table(const char* key) {
    return {take(key, Json::object(), &Json::is_object, "a table"), place_ + key + "."};
  }

  std::vector<ManifestTable> take_tables(const char* key) {
    std::vector<ManifestTable> tables;
    for (const Json& each : take(key, Json::array(), &Json::is_array, "a list of tables")) {
      require(each.is_object(), key, "a list of tables");
      tables.emplace_back(each, place_ + key + ".");
    }
    return tables;
  }

  void require_all_taken() const {
    if (!table_.empty()) throw InputError("{}{}: a manifest has no such key", place_, table_.begin().key());
  }

 private:
  Json take(const char* key, const Json& usual, bool (Json::*is_right)() const, std::string_view expected) {
    Json given = table_.value(key, usual);
    require((given.*is_right)(), key, expected);
    table_.erase(key);
    return given;
  }

  Json table_;
  std::string place_;
};

Requirement requirement_in(ManifestTable table, const std::string& name) {
  Requirement requirement{.name = name};
  std::vector<std::string> packages;
  table.take("name", requirement.name);
  table.take("packages", packages, R"(\w.*)", "a list of requirements for pip");
  ManifestTable before = table.take_table("before");
  for (const std::string& version : before.keys())
    before.take(version.c_str(), requirement.extras_before[version], R"(\w.*)",
                "a list of requirements for pip");
  table.take("size", requirement.size);
  table.take("over_bundled", requirement.over_bundled);
  table.require_all_taken();
  std::smatch first;
  table.require(
      !packages.empty() && std::regex_match(packages[0], first, std::regex(R"((.+)==([\da-z.+]+))")),
      "packages", "a list that begins with PACKAGE==VERSION");
  requirement.package = first[1];
  requirement.version = first[2];
  requirement.extras.assign(packages.begin() + 1, packages.end());
  return requirement;
}

void take_defaults(ManifestTable table, Manifest& manifest) {
  table.take("timeout_seconds", manifest.limits.seconds, 0.05, 3600);
  table.take("memory_mb", manifest.limits.memory_mb, 64, 1 << 20);
  table.take("reduce_attempts", manifest.reduce_attempts, 0, 1e9);
  table.take("graphs", manifest.graphs, 1, 64);
  table.take("unoptimized_chance", manifest.unoptimized_chance, 0, 1);
  table.require_all_taken();
}

TargetSetting setting_in(ManifestTable table) {
  TargetSetting setting;
  table.take("key", setting.key);
  table.take("help", setting.help);
  table.take_patterns("harmless", setting.harmless);
  table.require_all_taken();
  table.require(!setting.key.empty(), "key", "a text");
  return setting;
}

Manifest manifest_in(ManifestTable table, const fs::path& adapter, bool on_gpu) {
  Manifest manifest{.title = one_line(adapter.filename().string())};
  table.take("title", manifest.title);
  table.take("unoptimized", manifest.unoptimized);
  table.take("optimized", manifest.optimized);

  table.take("bundled", manifest.bundled);
  if (table.has("install")) {
    manifest.install = requirement_in(table.take_table("install"), adapter.stem());
    manifest.needs = {manifest.install->package};
  }
  table.take("environment", manifest.environment);
  table.take("releases", manifest.releases);
  table.take("devices", manifest.devices, "cpu|cuda", "a list of 'cpu' and 'cuda'");
  table.take("variables", manifest.variables, R"((?!LD_PRELOAD=)\w+=.*)",
             "a list of NAME=VALUE, without LD_PRELOAD");
  table.take("needs_cxx", manifest.needs_cxx);

  manifest.is_translated = table.take_choice("takes", "onnx", "pytorch");
  manifest.exports = table.take_choice("gives", "outputs", "onnx");
  std::string reproducer;
  table.take("reproducer", reproducer);
  if (!reproducer.empty()) manifest.reproducer = (adapter.parent_path() / reproducer).lexically_normal();
  table.take("needs", manifest.needs);

  if (table.has("slack")) table.take("slack", manifest.slack.emplace(), 0, 1);
  table.take_patterns("unsupported", manifest.unsupported);
  const std::string extensions = fmt::format("{}", fmt::join(known_extensions, "|"));
  table.take("extensions", manifest.extensions, extensions.c_str(), "a list of " + extensions);
  table.take("exit_is_crash", manifest.exit_is_crash);
  table.take("drops_unused_inputs", manifest.drops_unused_inputs);
  table.take("forks", manifest.forks);
  table.take("library_calls", manifest.library_calls);

  if (on_gpu || manifest.needs_gpu()) manifest.limits.memory_mb = gpu_memory_mb;
  take_defaults(table.take_table("defaults"), manifest);
  for (const ManifestTable& each : table.take_tables("setting"))
    manifest.settings.push_back(setting_in(each));
  table.take_table("cuda");
  table.require_all_taken();
  table.require(manifest.is_translated || !manifest.exports, "gives", "'outputs', unless it takes 'pytorch'");
  table.require(!manifest.is_translated || !reproducer.empty(), "reproducer",
                "a file, since it takes 'pytorch'");
  return manifest;
}

}  // namespace

std::optional<fs::path> manifest_file(const fs::path& adapter) {
  const fs::path file = fs::path(adapter).replace_extension(".toml");
  std::error_code error;
  // That name belongs to the configuration, which nobody has vouched for by naming an adapter.
  if (file.filename() == "jostle.toml" || !fs::exists(fs::symlink_status(file, error))) return std::nullopt;
  return file;
}

Manifest read_manifest(const fs::path& adapter, bool on_gpu) {
  const std::optional<fs::path> file = manifest_file(adapter);
  Json keys = file ? read_toml(*file) : Json::object();
  const std::string place = file.value_or("").string() + ": ";
  // Both are read, so that a mistake shows on any machine.
  const Manifest for_cpu = manifest_in({keys, place}, adapter, /*on_gpu=*/false);
  keys.merge_patch(keys.value("cuda", Json::object()));
  const Manifest for_gpu = manifest_in({keys, place + "cuda."}, adapter, /*on_gpu=*/true);
  return on_gpu ? for_gpu : for_cpu;
}

}  // namespace jostle
