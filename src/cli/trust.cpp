#include "cli/trust.hpp"

#include "base/paths.hpp"
#include "base/text.hpp"
#include "campaign/known_file.hpp"
#include "cli/library_options.hpp"
#include "cli/model_sources.hpp"
#include "cluster/cluster_crew.hpp"
#include "report/ci_formats.hpp"
#include "report/page.hpp"
#include "setup/code_models.hpp"
#include "setup/exports.hpp"
#include "setup/target_names.hpp"

namespace jostle {
namespace {

constexpr std::string_view plain_keys =
    "api batch cases channels criterion crop device divide-by embedding exclude-ops fail-on-findings force "
    "format jobs json label-column layout link mean method no-open nodes operators ops reason repeats resume "
    "seed settings shape size std strategy text-column time "
    // Only runs store these. The first serves only a `target` that is a command.
    "command-folder fuzzer is-compared name";
constexpr std::string_view data_keys =
    "activations classes corpus data input known labels phrases preprocess profile programs synonyms "
    "tokenizer";
constexpr std::string_view model_keys = "against embedder extractor model style weights";
constexpr std::string_view written_keys = "keep-corpus out save-mutants";
/// For a library, these bring programs.
constexpr std::string_view sandboxed_keys = "corpus keep-corpus known programs";

/// The most that Jostle itself gives a program in the sandbox, and any other target.
struct Cap {
  std::string_view key;
  double in_sandbox;
  double elsewhere;
};
constexpr std::array caps{Cap{"timeout_seconds", 10, 300}, Cap{"memory_mb", 1024, 12288}};

constexpr const char* names_program = "names a program";

bool is_among(std::string_view keys, const std::string& key) { return contains(split(keys, " "), key); }

/// `others` are written beside it.
std::string power_of_writing(const fs::path& path, std::vector<fs::path> others = {}) {
  others.insert(others.begin(), path);
  for (const fs::path& each : others) {
    if (!stays_in(each, ".")) return "writes outside the current folder";
    if (const auto link = link_out_of(".", each))
      return fmt::format("could write outside the current folder, through the link {}", link->string());
    // Its hooks and its configuration name programs.
    if (contains(fs::weakly_canonical(fs::current_path() / each), ".git")) return "writes among git's files";
  }
  return "";
}

/// Whether something is at `path` that `is_ours` does not know by its contents.
bool is_other_file(const fs::path& path, bool (*is_ours)(std::string_view)) {
  std::error_code error;
  return fs::is_regular_file(path, error) && !is_ours(read_file(path));
}

std::string power_of_report(const fs::path& out) {
  const PagePaths page(out);
  if (std::string power = power_of_writing(out, {page.plots}); !power.empty()) return power;
  for (const fs::path& file : {out, page.file}) {
    if (is_other_file(file, is_report))
      return fmt::format("would replace {}, which is no report", file.string());
  }
  std::error_code error;
  const bool has_other_plots =
      !fs::exists(page.file, error) && fs::directory_iterator(page.plots, error) != fs::directory_iterator();
  return has_other_plots ? fmt::format("would write among the files in {}", page.plots.string()) : "";
}

std::string power_of_known(const fs::path& list) {
  const auto is_list = [](std::string_view text) { return mentions(text, "[[finding]]"); };
  if (std::string power = power_of_writing(list, {copies_folder_of(list)}); !power.empty()) return power;
  return list.extension() != ".toml" && is_other_file(list, is_list) ? "would change a file that is no list"
                                                                     : "";
}

std::string power_of_setting(const std::string& pair, bool uses_sandbox) {
  const std::size_t equals = std::min(pair.find('='), pair.size());
  const std::string key = one_line(pair.substr(0, equals));
  if (const auto cap = std::ranges::find(caps, lower_case(key), &Cap::key); cap != caps.end()) {
    const double most = uses_sandbox ? cap->in_sandbox : cap->elsewhere;
    const bool lifts = equals < pair.size() && parse_number(one_line(pair.substr(equals + 1), 4096)) > most;
    return lifts ? fmt::format("lifts {} above {}", key, most) : "";
  }
  // Jostle's own tunables have no dot, and none of them names a file.
  if (!mentions(key, ".") || is_harmless_setting(key, "")) return "";
  return fmt::format("has {}, which may write or load files", key);
}

std::string power_of_llm(const std::string& name) {
  if (name == "none") return "";
  if (!contains(code_model_names(), name)) return "names a server or a source of programs";
  return has_code_model(name) ? "" : "names a model to download";
}

/// Whether a folder of --style has weights that are yet to be converted.
bool needs_converter(const fs::path& style) {
  std::error_code error;
  return !fs::exists(style / "encoder.onnx", error) || !fs::exists(style / "decoder.onnx", error);
}

std::string power_of_model(const std::string& key, const std::string& source, bool trusts_code) {
  if (names_hub_model(source)) return "names a model to download";
  const auto converted = [] {
    return environment_python("export") ? "" : "names a model whose converter would be downloaded";
  };
  // Unless code is trusted, these are read as tensors alone.
  if (key == "weights" || key == "style") {
    if (trusts_code) return "names a model whose code --trust-code would run";
    return key == "style" && fs::is_directory(source) && needs_converter(source) ? converted() : "";
  }
  const fs::path path = fs::current_path() / source;
  std::error_code error;
  // A folder may be named like a function.
  const bool is_function = mentions(path.lexically_normal().string(), ".py:") || mentions(source, ".py:");
  if (!is_function && as_onnx(path)) return "";
  return !is_function && fs::is_directory(path, error) && !trusts_code ? converted()
                                                                       : "names a model that can run code";
}

}  // namespace

std::string power_of(const std::string& key, const std::string& value, const Circumstances& circumstances) {
  if (circumstances.lacks_sandbox && is_among(sandboxed_keys, key))
    return "names programs that --no-sandbox would run";
  const fs::path path = value;
  if (key == "known" && circumstances.writes_known) return power_of_known(path);
  if (key == "out" && circumstances.writes_report) return power_of_report(path);
  if (key == "criterion" && circumstances.lacks_embedder && contains(split(lower_case(value), ", "), "lg") &&
      !fetched_embedder())
    return "names lg, whose embedder would be downloaded";
  if (key == "out" && lower_case(value).ends_with(".py"))
    return power_of_writing(path, {path.parent_path() / "findings"});
  if (is_among(written_keys, key)) return power_of_writing(path);
  if (is_among(plain_keys, key) || is_among(data_keys, key)) return "";
  if (is_among(model_keys, key)) return power_of_model(key, value, circumstances.trusts_code);
  if (key == "set") return power_of_setting(value, circumstances.uses_sandbox);
  if (key == "target") return TargetName(value).is_users() ? names_program : "";
  if (key == "library") return is_usual_library(value) ? "" : "names a module to import";
  if (key == "cluster") return lower_case(value) == local_cluster ? "" : "names a server";
  if (key == "llm") return power_of_llm(lower_case(value));
  if (key == "python" || key == "binary") return names_program;
  if (key == "no-sandbox" || key == "trust-code") return "lifts a protection";
  return "is not known to be harmless";
}

bool names_data(const std::string& key) { return is_among(data_keys, key) || is_among(model_keys, key); }

}  // namespace jostle
