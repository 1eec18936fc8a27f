#include "cli/moved_files.hpp"

#include "base/paths.hpp"
#include "protocol/common_options.hpp"

namespace jostle {
namespace {

bool is_there(const fs::path& path) {
  std::error_code error;
  return fs::exists(path, error);
}

bool is_path(const Json& value) { return value.is_string() && value.get<std::string>().starts_with('/'); }

void collect_missing(const Json& value, std::vector<fs::path>& missing) {
  if (is_path(value) && !is_there(value.get<fs::path>())) missing.push_back(value.get<fs::path>());
  if (!value.is_structured()) return;
  for (const Json& part : value) collect_missing(part, missing);
}

Json file_names_in(Json value) {
  for (Json& part : value) {
    if (is_path(part)) part = part.get<fs::path>().filename();
  }
  return value;
}

/// The entries of those of the `options` that name data.
std::vector<const OptionEntry*> data_among(const Options& options) {
  std::vector<const OptionEntry*> entries;
  for (const Json all = options; const auto& [key, value] : all.items()) {
    const OptionEntry* entry = stored_option(key);
    if (entry != nullptr && (entry->files == FileUse::data || entry->files == FileUse::main_data))
      entries.push_back(entry);
  }
  return entries;
}

/// The nearest first.
std::vector<fs::path> folders_above(fs::path path) {
  std::vector<fs::path> folders;
  while (path.has_relative_path()) folders.push_back(path = path.parent_path());
  return folders;
}

}  // namespace

Move::Move(const Options& stored, const Options& given, const fs::path& run) {
  for (const OptionEntry* entry : data_among(stored)) {
    if (entry->files != FileUse::main_data || !is_path(stored.json(*entry)) || !given.has(*entry)) continue;
    auto from = stored.json(*entry).get<fs::path>();
    auto to = given.json(*entry).get<fs::path>();
    if (from == to || from.filename() != to.filename()) continue;
    while (from.has_relative_path() && from.filename() == to.filename()) {
      from = from.parent_path();
      to = to.parent_path();
    }
    *this = Move(from, to);
    return;
  }

  std::vector<fs::path> missing;
  for (const OptionEntry* entry : data_among(stored)) collect_missing(stored.json(*entry), missing);
  if (missing.empty()) return;
  std::vector<fs::path> places = folders_above(fs::canonical(run));
  places.push_back(fs::current_path());
  // The more of their paths the files have kept, the likelier they are the same ones.
  std::vector<fs::path> origins = folders_above(missing.front());
  std::ranges::reverse(origins);
  for (const fs::path& from : origins) {
    for (const fs::path& to : places) {
      const Move move(from, to);
      if (!std::ranges::all_of(missing, [&](const fs::path& path) { return is_there(move.new_place(path)); }))
        continue;
      *this = move;
      return;
    }
  }
}

fs::path Move::new_place(const fs::path& path) const {
  return from_.empty() || !lies_in(path, from_) ? path
                                                : (to_ / path.lexically_relative(from_)).lexically_normal();
}

Json Move::of(Json value) const {
  if (is_path(value) && is_there(new_place(value.get<fs::path>()))) return new_place(value.get<fs::path>());
  if (!value.is_structured()) return value;
  for (Json& part : value) part = of(std::move(part));
  return value;
}

Options Move::of_options(Options options) const {
  for (const OptionEntry* entry : data_among(options)) options.put(*entry, of(options.json(*entry)));
  return options;
}

fs::path Move::of_folder(const fs::path& folder) const {
  return is_there(folder.parent_path()) ? folder : new_place(folder);
}

std::string Move::describe() const {
  return from_.empty() ? "" : fmt::format("Taking the files of {} from {}", from_.string(), to_.string());
}

bool may_take_the_place(const OptionEntry& entry, const Json& stored, const Json& given) {
  std::vector<fs::path> missing;
  collect_missing(stored, missing);
  return !missing.empty() || (entry.key == option::command_folder.key && !stored.is_null()) ||
         (entry.key == option::target.key && file_names_in(stored) == file_names_in(given));
}

}  // namespace jostle
