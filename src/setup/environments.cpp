#include "setup/environments.hpp"

#include <regex>

#include "base/errors.hpp"
#include "base/layout.hpp"
#include "process/child.hpp"
#include "setup/file_lock.hpp"

namespace jostle {
namespace {

struct Recipe {
  std::string_view name;
  std::string_view package;
  std::string_view version;
  std::string_view size;
  /// More requirements, between spaces.
  std::string_view extras = "coverage~=7.10";
  /// Whether it lies over the bundled packages.
  bool has_torch = false;
};

constexpr auto recipes = std::to_array<Recipe>({
    {"export", "transformers", "5.27.1", "250 MB", "timm==1.0.32 onnxscript==0.7.2", true},
    {"jax", "jax", "0.10.2", "600 MB"},
    {"onnxruntime", "onnxruntime", "1.32.0", "300 MB", "onnx==1.22.0"},
    {"onnxruntime-gpu", "onnxruntime-gpu[cuda,cudnn]", "1.32.0", "3 GB", "onnx==1.22.0"},
    {"openvino", "openvino", "2026.5.1", "400 MB", "onnx==1.22.0"},
    {"tensorflow", "tensorflow-cpu", "2.22.0", "1.6 GB"},
    {"tensorrt", "tensorrt", "11.4.0.106", "5 GB",
     "polygraphy==0.53.6 nvidia-cuda-runtime~=13.0 onnx==1.22.0"},
    {"tvm", "apache-tvm", "0.27.0.post1", "500 MB", "onnx==1.22.0"},
});

const Recipe& recipe_for(const std::string& requirement) {
  const auto recipe = std::ranges::find(recipes, split_requirement(requirement).first, &Recipe::name);
  if (recipe == recipes.end()) throw SystemError("there is no environment {}", requirement);
  return *recipe;
}

fs::path environments_folder() { return fs::absolute(cache_folder()) / "python"; }

/// An environment cannot be moved, so it is made in place and marked when it is whole.
fs::path folder_of(const std::string& requirement) {
  const auto [name, version] = split_requirement(pinned(requirement));
  return environments_folder() / fmt::format("{}-{}", name, version);
}

bool is_version(const std::string& text) {
  static const std::regex version(R"(\d[\da-z.+]{0,40})");
  return std::regex_match(text, version);
}

}  // namespace

std::pair<std::string, std::string> split_requirement(const std::string& requirement) {
  const std::size_t equals = requirement.find("==");
  if (equals == std::string::npos) return {requirement, ""};
  const std::string version = requirement.substr(equals + 2);
  if (!is_version(version))
    throw InputError("{}: '{}' is no version", one_line(requirement), one_line(version));
  return {requirement.substr(0, equals), version};
}

std::string pinned(const std::string& requirement) {
  return mentions(requirement, "==") ? requirement
                                     : fmt::format("{}=={}", requirement, recipe_for(requirement).version);
}

std::vector<std::string> installed_environments() {
  std::vector<std::string> found;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(environments_folder(), error)) {
    const std::string folder = entry.path().filename();
    const std::string name = folder.substr(0, folder.rfind('-'));
    const std::string version = folder.substr(folder.rfind('-') + 1);
    const std::string requirement = fmt::format("{}=={}", name, version);
    if (contains(environment_names(), name) && is_version(version) && environment_python(requirement))
      found.push_back(requirement);
  }
  std::ranges::sort(found);
  return found;
}

std::vector<std::string> environment_names() {
  std::vector<std::string> names;
  names.reserve(recipes.size());
  for (const Recipe& recipe : recipes) names.emplace_back(recipe.name);
  return names;
}

std::optional<fs::path> environment_python(const std::string& requirement) {
  const fs::path folder = folder_of(requirement);
  std::error_code error;
  // Its Python is a link to the bundled one, which an update of Jostle may have removed.
  if (!fs::exists(folder / ".complete", error) || !fs::exists(folder / "bin" / "python", error))
    return std::nullopt;
  return folder / "bin" / "python";
}

std::vector<std::string> compiler_variables(const fs::path& python) {
  const fs::path compiler = python.parent_path() / "x86_64-conda-linux-gnu-g++";
  if (!fs::exists(compiler)) return {};
  return {"CXX=" + compiler.string()};
}

fs::path install_environment(const std::string& requirement, const Say& say) {
  const Recipe& recipe = recipe_for(requirement);
  const std::string package =
      fmt::format("{}=={}", recipe.package, split_requirement(pinned(requirement)).second);
  const fs::path folder = folder_of(requirement);
  const fs::path python = folder / "bin" / "python";
  create_output_folder(folder.parent_path());
  const FileLock lock(fs::path(folder).concat(".lock"));
  if (environment_python(requirement)) return python;
  say(fmt::format("Installing {} from PyPI into {} (about {})", package, folder.string(), recipe.size));
  try {
    std::vector<std::string> create{bundled_python(), "-I", "-m", "venv", "--clear", folder};
    if (recipe.has_torch) create.emplace_back("--system-site-packages");
    run_program(create);
    std::vector<std::string> install{python, "-I", "-m", "pip", "install", "--quiet", package};
    std::ranges::move(split(recipe.extras, " "), std::back_inserter(install));
    run_program(install);
    write_file(folder / ".complete", "");
  } catch (const std::exception& cause) {
    std::error_code error;
    fs::remove_all(folder, error);
    // Without any versions, it has not reached the index.
    if (mentions(cause.what(), "No matching distribution found for " + package) &&
        !mentions(cause.what(), "versions: none"))
      throw InputError("pip finds no {} for Python 3.11 on this machine", package);
    throw;
  }
  return python;
}

}  // namespace jostle
