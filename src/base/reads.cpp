#include "base/reads.hpp"

#include <mutex>
#include <optional>
#include <set>
#include <utility>

namespace jostle {
namespace {

std::mutex mutex;
std::optional<std::set<fs::path>> noted;

}  // namespace

void start_noting_reads() {
  const std::scoped_lock lock(mutex);
  noted.emplace();
}

void note_read(const fs::path& file) {
  const std::scoped_lock lock(mutex);
  if (noted) noted->insert(fs::absolute(file).lexically_normal());
}

std::vector<fs::path> take_noted_reads() {
  const std::scoped_lock lock(mutex);
  const std::set<fs::path> files = std::exchange(noted, std::nullopt).value_or(std::set<fs::path>());
  return {files.begin(), files.end()};
}

}  // namespace jostle
