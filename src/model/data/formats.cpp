#include "model/data/formats.hpp"

#include <fmt/ranges.h>

#include "base/text.hpp"
#include "model/data/image_file.hpp"
#include "model/data/names.hpp"
#include "model/data/table.hpp"

namespace jostle::model {
namespace {

/// Of the name without ".gz".
std::string extension_of(const fs::path& path) {
  const std::string extension = lower_case(path.extension().string());
  return extension == ".gz" ? lower_case(path.stem().extension().string()) : extension;
}

bool is_label_array(const std::string& name) {
  const std::vector<std::string> words = words_of(name);
  return mentions(lower_case(name), "label") || mentions(lower_case(name), "target") || contains(words, "y");
}

/// The files of a folder that hold many images each, by name.
std::vector<std::string> archives_in(const fs::path& folder) {
  const std::vector<fs::path> entries = visible_entries(folder);
  std::vector<std::string> names;
  for (const fs::path& entry : entries) {
    const std::string name = entry.filename();
    const bool is_archive = contains(std::array{".bin", ".npy", ".npz", ".idx"}, extension_of(entry)) ||
                            mentions(lower_case(name), "idx3");
    const bool is_unpacked_too =
        lower_case(name).ends_with(".gz") && contains(entries, folder / entry.stem());
    if (is_archive && !is_unpacked_too && !is_label_array(name)) names.push_back(name);
  }
  return names;
}

std::unique_ptr<Dataset> open_file(const fs::path& path, DataOptions options) {
  const std::string extension = extension_of(path);
  if (names_image(path) && !options.labels.empty())
    throw InputError("--labels has no effect on a single image; name its folder with --data");
  if (names_image(path)) return open_single_image(path);
  if (extension == ".bin") return open_cifar({path}, options);
  if (!names_table(path) && !contains(std::array{".txt", ".mat"}, extension))
    return open_image_array(path, options);
  options.labels = path;
  if (auto data = open_image_folder(path.has_parent_path() ? path.parent_path() : ".", options)) return data;
  throw InputError("{}: the model reads images, and there are none beside this file", path.string());
}

bool is_folder(const fs::path& path) {
  std::error_code error;
  return fs::is_directory(path, error);
}

/// The folder of one part, if `folder` holds parts.
std::optional<fs::path> part_folder(const fs::path& folder, Part part) {
  std::vector<std::string> parts;
  std::size_t others = 0;
  for (const fs::path& entry : visible_entries(folder)) {
    if (!is_folder(entry)) continue;
    const std::string name = entry.filename();
    if (part_named(name) || name == "dev") {
      parts.push_back(name);
    } else {
      ++others;
    }
  }
  // "train" and "test tube" may be two classes among many, and then hold no folders of their own.
  const auto has_classes = [&](const std::string& name) {
    return std::ranges::any_of(visible_entries(folder / name), is_folder);
  };
  if (parts.size() < 2 || (others > 2 && std::ranges::none_of(parts, has_classes))) return std::nullopt;
  return folder / of_part(parts, part).front();
}

std::unique_ptr<Dataset> open_part(const fs::path& path, const DataOptions& options) {
  std::error_code error;
  if (!fs::exists(path, error))
    throw InputError("{}: {}", path.string(), error ? error.message() : "No such file or directory");
  if (const auto part = part_folder(path, options.part)) return open_part(*part, options);
  if (options.has_texts) return open_texts(path, options);
  if (!fs::is_directory(path, error)) return open_file(path, options);

  const std::vector<std::string> archives = of_part(archives_in(path), options.part);
  // A stray picture does not hide a data set whose files have the published names.
  const bool is_published =
      !archives.empty() && part_named(archives.front()) && !extension_of(archives.front()).starts_with(".np");
  if (auto data = is_published ? nullptr : open_image_folder(path, options)) return data;
  if (archives.size() == 1) return open_file(path / archives.front(), options);
  if (!archives.empty()) {
    if (!std::ranges::all_of(archives, [](const std::string& name) { return extension_of(name) == ".bin"; }))
      throw InputError("{}: it holds several data sets; name one of {}", path.string(),
                       one_line(fmt::to_string(fmt::join(archives, ", ")), 200));
    std::vector<fs::path> files;
    std::ranges::transform(archives, std::back_inserter(files),
                           [&](const std::string& name) { return path / name; });
    return open_cifar(files, options);
  }
  const std::vector<fs::path> entries = visible_entries(path);
  if (entries.size() == 1 && fs::is_directory(fs::symlink_status(entries.front(), error)))
    return open_part(entries.front(), options);
  throw InputError(
      "{}: the folder {}", path.string(),
      entries.empty() ? "is empty; it holds no images" : "holds no images, and no IDX, CIFAR or NumPy file");
}

/// By the innermost name that tells, from the data's own files up to the `named` path. The folder above that
/// may be about anything, so it must be called little else.
std::optional<Part> part_around(const Dataset& data, const fs::path& named) {
  const bool is_archive = std::ssize(data.files) < data.size();
  if (const auto part = is_archive ? part_hinted(data.files.front().stem().string()) : std::nullopt)
    return part;
  const fs::path table = data.labels.source;
  if (const auto part = data.labels.are_folders ? std::nullopt : part_hinted(table.stem().string()))
    return part;
  const auto whole = [](const fs::path& path) {
    return (fs::absolute(path) / "").lexically_normal().parent_path();
  };
  const fs::path top = whole(named);
  const fs::path last = whole(data.files.back());
  for (fs::path place = whole(data.files.front()).parent_path(); place.native().size() > top.native().size();
       place = place.parent_path()) {
    const bool holds_all = *last.lexically_relative(place).begin() != "..";
    if (const auto part = holds_all ? part_hinted(place.filename().string()) : std::nullopt) return part;
  }
  for (const fs::path& place : {top, fs::canonical(top)}) {
    if (const auto part = part_hinted((fs::is_directory(place) ? place.filename() : place.stem()).string()))
      return part;
    if (const auto part = part_hinted(place.parent_path().filename().string(), /*is_whole=*/true))
      return part;
  }
  return std::nullopt;
}

}  // namespace

std::vector<fs::path> visible_entries(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with('.') && name != "__MACOSX") entries.push_back(entry.path());
  }
  std::ranges::sort(entries);
  return entries;
}

std::vector<std::string> of_part(std::vector<std::string> names, Part part) {
  for (const std::optional<Part> wanted : {std::optional(part), std::optional<Part>()}) {
    const auto is_wanted = [&](const std::string& name) { return part_named(name) == wanted; };
    if (std::ranges::any_of(names, is_wanted)) std::erase_if(names, std::not_fn(is_wanted));
  }
  return names;
}

std::unique_ptr<Dataset> open_dataset(const fs::path& path, const DataOptions& options) {
  std::unique_ptr<Dataset> data = open_part(path, options);
  if (!data->part) data->part = part_around(*data, path);
  if (!options.group_column.empty() && data->labels.groups.size() == 0)
    throw InputError("--by {}: the labels of {} are in no table, so there is no such column",
                     options.group_column, path.string());
  return data;
}

std::unique_ptr<Dataset> open_training_part(const fs::path& path, DataOptions options) {
  if (!options.has_texts) options = {.classes = options.classes};
  if (options.has_texts && !is_folder(path)) return nullptr;
  options.part = Part::test;
  try {
    const std::unique_ptr<Dataset> test = open_dataset(path, options);
    options.part = Part::training;
    std::unique_ptr<Dataset> training = open_dataset(path, options);
    return training->files != test->files || training->name_of(0) != test->name_of(0) ? std::move(training)
                                                                                      : nullptr;
  } catch (const InputError&) {
    // Nobody asked for that part, so what is wrong with it is no error.
    return nullptr;
  }
}

}  // namespace jostle::model
