#include "base/cache.hpp"

#include <unistd.h>

#include <cstring>

#include "base/errors.hpp"

namespace jostle {

fs::path cache_folder() {
  const auto variable = [](const char* name) { return fs::path(std::getenv(name) ? std::getenv(name) : ""); };
  // One that the user has named may be filled already, and read-only on purpose.
  if (!variable("JOSTLE_CACHE").empty()) return variable("JOSTLE_CACHE");
  // A relative path would have Jostle run whatever lies in the current folder.
  const fs::path caches =
      variable("XDG_CACHE_HOME").is_absolute() ? variable("XDG_CACHE_HOME") : variable("HOME") / ".cache";
  if (!caches.is_absolute()) throw SystemError("HOME is not set; set JOSTLE_CACHE to a writable folder");
  fs::path folder = caches / "jostle";
  std::error_code error;
  fs::create_directories(folder, error);
  if (error || access(folder.c_str(), W_OK) != 0) {
    throw SystemError("{}: {}; set JOSTLE_CACHE to a writable folder", folder.string(),
                      error ? error.message() : std::strerror(errno));
  }
  return folder;
}

Json cached(const fs::path& name, std::int64_t version, const std::function<Json()>& compute) {
  const fs::path file = (cache_folder() / name).concat(".cbor");
  try {
    Json stored = Json::from_cbor(read_file(file));
    if (stored.at("version") == version) return std::move(stored.at("value"));
  } catch (const std::exception&) {
    // Made again below.
  }
  Json value = compute();
  try {
    std::string bytes;
    Json::to_cbor({{"version", version}, {"value", value}}, bytes);
    fs::create_directories(file.parent_path());
    write_file(file, bytes);
  } catch (const std::exception&) {
    // Without a cache, the next run computes it again.
  }
  return value;
}

void trim_cache(const fs::path& name, std::uintmax_t bytes) {
  std::multimap<fs::file_time_type, fs::path, std::greater<>> newest_first;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(cache_folder() / name, error))
    newest_first.emplace(entry.last_write_time(error), entry.path());
  std::uintmax_t total = 0;
  for (const auto& [time, file] : newest_first) {
    const std::uintmax_t size = fs::file_size(file, error);
    total += error ? 0 : size;
    if (total > bytes) fs::remove(file, error);
  }
}

}  // namespace jostle
