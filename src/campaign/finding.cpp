#include "campaign/finding.hpp"

#include "base/home.hpp"
#include "campaign/database.hpp"

namespace jostle {
namespace {

InputError link_error(const fs::path& link) {
  return InputError("{}: a finding may hold no symbolic link; remove it, or put a copy in its place",
                    link.string());
}

}  // namespace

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

std::string read_finding_file(const fs::path& folder, const std::string& name) {
  if (std::error_code error; fs::is_symlink(folder / name, error)) throw link_error(folder / name);
  return read_file(folder / name);
}

Files read_finding_files(const fs::path& folder) {
  Files files;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder, error)) {
    if (entry.is_symlink(error)) throw link_error(entry);
    if (entry.is_regular_file(error)) files[entry.path().lexically_relative(folder)] = read_file(entry);
  }
  return files;
}

void hide_home(Files& files) {
  for (auto& [name, text] : files) {
    if (name == "finding.json" || name == "report.md" || name == "repro.py")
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
