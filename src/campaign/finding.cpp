#include "campaign/finding.hpp"

#include "base/home.hpp"
#include "base/paths.hpp"
#include "campaign/database.hpp"

namespace jostle {

Json read_finding(const fs::path& folder) {
  const fs::path file = folder / "finding.json";
  const Json record = Json::parse(decode_text(read_file(file, 1 << 24)), nullptr, /*allow_exceptions=*/false);
  if (!record.is_object() || !record.value("format", Json()).is_number_integer()) {
    throw InputError("{}: not a finding: the file is damaged or has no `format`", file.string());
  }
  if (record.at("format") > finding_format) {
    throw InputError("{}: format {} is from a later release of Jostle", file.string(),
                     to_text(record.at("format")));
  }
  const Json settings = record.value("set", Json::object());
  if (!settings.is_object() || !std::ranges::all_of(settings, &Json::is_string)) {
    throw InputError("{}: `set` must map keys to strings", file.string());
  }
  return record;
}

Json read_unlinked_finding(const fs::path& folder) {
  const fs::path above = (folder / "").parent_path().parent_path();
  if (above.filename() == "findings") require_no_link(above);
  require_no_link_in(folder);
  return read_finding(folder);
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

void hide_home(Files& files) {
  for (auto& [name, text] : files) {
    if (contains(std::array{".json", ".md", ".py", ".txt"}, fs::path(name).extension().string()))
      text = without_home(std::move(text));
  }
}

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

bool is_plain_name(std::string_view name) {
  return !name.empty() && !name.starts_with('.') && !mentions(name, "/") && one_line(name) == name;
}

}  // namespace jostle
