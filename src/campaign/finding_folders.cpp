#include "campaign/finding_folders.hpp"

#include "base/home.hpp"
#include "base/paths.hpp"
#include "campaign/database.hpp"
#include "campaign/front.hpp"

namespace jostle {

std::vector<fs::path> finding_folders(const fs::path& path) {
  std::error_code error;
  if (path.filename() == "finding.json" && fs::exists(path, error))
    return {path.has_parent_path() ? path.parent_path() : "."};
  if (!fs::is_directory(path, error))
    throw InputError("{}: {}", path.string(), error ? error.message() : "not a folder");
  if (fs::exists(path / "finding.json", error)) return {path};
  const bool is_run = fs::exists(path / "run.db", error) || fs::is_directory(path / "findings", error);
  if (is_run) check_version(path);
  bool holds_runs = false;
  std::vector<fs::path> folders;
  for (const fs::directory_entry& entry : fs::directory_iterator(is_run ? path / "findings" : path, error)) {
    const bool finished = !entry.path().filename().string().starts_with('.');
    if (finished && (is_run ? entry.is_directory() : fs::exists(entry.path() / "finding.json", error)))
      folders.push_back(entry.path());
    if (!is_run && fs::exists(entry.path() / "run.db", error)) {
      holds_runs = true;
      std::ranges::copy(finding_folders(entry.path()), std::back_inserter(folders));
    }
  }
  if (!is_run && !holds_runs && folders.empty())
    throw InputError("{}: neither a run nor a finding", path.string());
  std::ranges::sort(folders);
  return folders;
}

void require_room_for_copy(const fs::path& folder) {
  require_no_link(folder.parent_path());
  require_no_link(folder);
  std::error_code error;
  if (!fs::exists(folder, error) || (fs::is_directory(folder, error) && fs::is_empty(folder, error))) return;
  const bool is_original =
      folder.parent_path().filename() == "findings" && fs::exists(folder / "../../run.db", error);
  if (is_original || !fs::exists(folder / "finding.json", error))
    throw InputError("{}: exists, and is not an earlier copy of a finding; move it away", folder.string());
}

Files public_copy(const fs::path& folder, const Record& record, Files more) try {
  more.merge(front_named(record.fuzzer).copy_of(folder, record));
  for (auto& [name, text] : more) {
    if (contains(std::array{".json", ".md", ".py", ".txt"}, fs::path(name).extension().string()))
      text = without_home(std::move(text));
  }
  return more;
} catch (const Json::exception& error) {
  throw InputError("{}: finding.json is damaged: {}", folder.string(), error.what());
}

}  // namespace jostle
