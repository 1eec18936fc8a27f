#include "cluster/bundle.hpp"

#include "base/paths.hpp"

namespace jostle {
namespace {

void for_each_string(Json& value, const std::function<void(std::string&)>& visit) {
  if (value.is_string()) visit(value.get_ref<std::string&>());
  if (!value.is_structured()) return;
  for (Json& part : value) for_each_string(part, visit);
}

void for_each_path(Options& options, const std::function<void(std::string&)>& visit) {
  Json all = options;
  for (const auto& [key, value] : all.items()) {
    const OptionEntry* entry = stored_option(key);
    if (entry == nullptr || entry->files == FileUse::none || entry->files == FileUse::output) continue;
    for_each_string(value, [&](std::string& text) {
      if (text.starts_with('/')) visit(text);
    });
  }
  options = all;
}

/// The sizes of the files to send. It stops looking once they are too many bytes.
class Inventory {
 public:
  void add(const fs::path& path) {
    std::error_code error;
    add_file(path);
    for (fs::recursive_directory_iterator entry(path, fs::directory_options::follow_directory_symlink, error),
         end;
         entry != end && fits(); entry.increment(error))
      add_file(entry->path());
  }
  bool fits() const { return bytes_ <= most_bundle_bytes; }
  const std::set<fs::path>& files() const { return files_; }

 private:
  void add_file(const fs::path& path) {
    std::error_code error;
    if (fs::is_regular_file(path, error) && files_.insert(path.lexically_normal()).second)
      bytes_ += fs::file_size(path);
  }

  std::set<fs::path> files_;
  std::uintmax_t bytes_ = 0;
};

}  // namespace

bool pack_bundle(message::StartStation& request, const std::vector<RawPath>& read) {
  std::set<fs::path> named;
  for_each_path(request.options, [&](const std::string& path) {
    if (std::error_code error; fs::exists(path, error)) named.insert(fs::path(path).lexically_normal());
  });
  Inventory inventory;
  for (const fs::path& path : named) inventory.add(path);
  const fs::path cache = cache_folder();
  for (const fs::path& file : read) {
    const auto is_beside = [&](const fs::path& path) {
      fs::path folder = (path.has_filename() ? path : path.parent_path()).parent_path();
      // Hugging Face keeps an ONNX file one folder below its other files.
      if (folder.filename() == "onnx") folder = folder.parent_path();
      return lies_in(file, folder) && lies_in(file, cache) == lies_in(path, cache);
    };
    if (std::ranges::any_of(named, is_beside)) inventory.add(file);
  }
  if (!inventory.fits()) return false;
  request.named = named;
  for (const fs::path& file : inventory.files()) request.files[file] = read_file(file);
  return true;
}

void unpack_bundle(message::StartStation& request, const fs::path& root) {
  // A normal absolute path has no `..`, so nothing lands outside the root.
  const auto place_of = [&](const fs::path& path) {
    return root / ("/" / path).lexically_normal().relative_path();
  };
  std::set<fs::path> sent = request.named;
  for (const auto& [file, contents] : std::exchange(request.files, {})) {
    fs::create_directories(place_of(file).parent_path());
    write_file(place_of(file), contents);
    sent.insert(file);
  }
  const auto redirect = [&](std::string& path) {
    if (sent.contains(fs::path(path).lexically_normal())) path = place_of(path);
  };
  for_each_path(request.options, redirect);
  for_each_string(request.support, redirect);
}

}  // namespace jostle
