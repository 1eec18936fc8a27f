#include "compiler/front/case_paths.hpp"

#include "base/errors.hpp"
#include "campaign/store.hpp"

namespace jostle {
namespace {

void collect(const fs::path& folder, std::set<fs::path>& visited, std::vector<fs::path>& cases) {
  std::error_code error;
  // Links may lead round in a circle.
  if (!visited.insert(fs::canonical(folder, error)).second) return;
  std::vector<fs::path> models;
  std::vector<fs::path> folders;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = lower_case(entry.path().filename().string());
    if (name.starts_with('.')) continue;
    if (std::error_code unreadable; entry.is_directory(unreadable)) {
      folders.push_back(entry.path());
    } else if (name.ends_with(".onnx")) {
      models.push_back(name == "model.onnx" ? folder : entry.path());
    }
  }
  if (error) throw InputError("{}: {}", folder.string(), error.message());
  cases.insert(cases.end(), models.begin(), models.end());
  for (const fs::path& inner : folders) collect(inner, visited, cases);
}

}  // namespace

std::vector<fs::path> find_cases(const fs::path& path) {
  std::error_code error;
  if (!fs::exists(path, error)) throw InputError("{}: no such file or folder", path.string());
  if (!fs::is_directory(path, error)) return {path};
  const bool is_run = Store::holds_run(path);
  std::set<fs::path> visited;
  std::vector<fs::path> cases;
  if (!is_run || fs::exists(path / corpus_folder, error))
    collect(is_run ? path / corpus_folder : path, visited, cases);
  if (cases.empty())
    throw InputError("{}: {}", path.string(),
                     is_run ? "the run has no corpus" : "it holds no .onnx file and no case");
  std::ranges::sort(cases);
  return cases;
}

}  // namespace jostle
