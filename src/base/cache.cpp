#include "base/cache.hpp"

namespace jostle {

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
