#include "cli/trust.hpp"

#include "base/paths.hpp"
#include "base/text.hpp"
#include "cli/library_options.hpp"
#include "cluster/cluster_crew.hpp"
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

/// The starts of ONNX Runtime's configuration keys that only choose how it computes. Others write or load
/// files, as `ep.context_enable` and `session.debug_layout_transformation` do.
constexpr std::string_view harmless_session_keys =
    "allow_released_opsets_only disable_ dynamic_block_base enable_quant_qdq_cleanup force_spinning_stop "
    "graph_optimizations_loop_level inter_op. intra_op. mlas. optimization.disable_ "
    "optimization.enable_cast_ "
    "optimization.enable_gelu_ qdq set_denormal_as_zero strict_shape_type_inference use_device_allocator_ "
    "use_env_allocators x64quantprecision";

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

std::string power_of_model(const std::string& key, const std::string& source, bool trusts_code) {
  // Unless code is trusted, these are read as tensors alone.
  if (key == "weights" || key == "style" || names_hub_model(source))
    return trusts_code ? "names a model whose code --trust-code would run" : "";
  const fs::path path = fs::current_path() / source;
  std::error_code error;
  // A folder may be named like a function.
  const bool is_function = mentions(path.lexically_normal().string(), ".py:") || mentions(source, ".py:");
  if (!is_function && (as_onnx(path) || (fs::is_directory(path, error) && !trusts_code))) return "";
  return "names a model that can run code";
}

}  // namespace

std::string power_of(const std::string& key, const std::string& value, const Circumstances& circumstances) {
  if (circumstances.lacks_sandbox && is_among(sandboxed_keys, key))
    return "names programs that --no-sandbox would run";
  const fs::path path = value;
  if (key == "known" && circumstances.writes_known) {
    return power_of_writing(
        path, {path.has_extension() ? fs::path(path).replace_extension() : fs::path(value + "-cases")});
  }
  if (key == "out" && lower_case(value).ends_with(".py"))
    return power_of_writing(path, {path.parent_path() / "findings"});
  if (is_among(written_keys, key)) return power_of_writing(path);
  if (is_among(plain_keys, key) || is_among(data_keys, key)) return "";
  if (is_among(model_keys, key)) return power_of_model(key, value, circumstances.trusts_code);
  if (key == "set") {
    const std::string setting = value.substr(0, value.find('='));
    return is_harmless_setting(setting) ? "" : fmt::format("has {}, which may write or load files", setting);
  }
  if (key == "target") return TargetName(value).kind == TargetName::Kind::built_in ? "" : names_program;
  if (key == "library") return is_usual_library(value) ? "" : "names a module to import";
  if (key == "cluster") return lower_case(value) == local_cluster ? "" : "names a server";
  if (key == "llm") {
    const std::string name = lower_case(value);
    return name == "none" || contains(code_model_names(), name) ? ""
                                                                : "names a server or a source of programs";
  }
  if (key == "python" || key == "binary") return names_program;
  if (key == "no-sandbox" || key == "trust-code") return "lifts a protection";
  return "is not known to be harmless";
}

bool names_data(const std::string& key) { return is_among(data_keys, key) || is_among(model_keys, key); }

bool is_harmless_setting(const std::string& key) {
  // Jostle's own tunables have no dot, and none of them names a file.
  if (!mentions(key, ".")) return true;
  return std::ranges::any_of(split(harmless_session_keys, " "), [&](const std::string& start) {
    return key.starts_with("session." + start) || key.starts_with("session.session." + start);
  });
}

}  // namespace jostle
