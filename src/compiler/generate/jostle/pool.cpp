#include "compiler/generate/jostle/pool.hpp"

#include "graph/case_file.hpp"

namespace jostle {
namespace {

constexpr std::size_t cases_per_shelf = 1500;
constexpr std::size_t most_bytes = 24 << 10;

}  // namespace

void Pool::add(const Files& saved, bool in_optimizer) {
  Files needed = saved;
  std::erase_if(needed, [](const auto& file) {
    return file.first != "model.onnx" && !file.first.starts_with("test_data_set_0/input");
  });
  std::size_t bytes = 0;
  for (const auto& [name, contents] : needed) bytes += contents.size();
  if (bytes > most_bytes) return;
  std::deque<Files>& shelf = shelves_[in_optimizer ? 1 : 0];
  shelf.push_back(std::move(needed));
  if (shelf.size() > cases_per_shelf) shelf.pop_front();
}

Graph Pool::draw(Random& random) const {
  const std::deque<Files>& shelf =
      shelves_[shelves_[0].empty() || (!shelves_[1].empty() && random.chance(0.5)) ? 1 : 0];
  // The later a case came, the rarer is what it reached.
  const std::uint64_t position = std::max(random.bits() % shelf.size(), random.bits() % shelf.size());
  return graph_of_files(shelf[position]);
}

}  // namespace jostle
