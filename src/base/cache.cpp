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

}  // namespace jostle
