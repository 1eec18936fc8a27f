#include "graph/strings.hpp"

#include <charconv>
#include <mutex>
#include <unordered_map>

namespace jostle {
namespace {

class StringTable {
 public:
  std::int64_t element_for(const std::string& text) {
    std::int32_t number = 0;
    std::from_chars(text.data(), text.data() + text.size(), number);
    if (std::to_string(number) == text) return number;
    const std::scoped_lock lock(mutex_);
    const auto [entry, is_new] = elements_.emplace(text, first + std::ssize(texts_));
    if (is_new) texts_.push_back(text);
    return entry->second;
  }

  std::string text_for(std::int64_t element) {
    const std::scoped_lock lock(mutex_);
    const bool is_listed = element >= first && element < first + std::ssize(texts_);
    return is_listed ? texts_[element - first] : std::to_string(element);
  }

 private:
  /// Beyond int32, and exact as a float64.
  static constexpr std::int64_t first = std::int64_t{1} << 40;

  std::mutex mutex_;
  Names texts_;
  std::unordered_map<std::string, std::int64_t> elements_;
};

StringTable& string_table() {
  static StringTable table;
  return table;
}

}  // namespace

std::string string_of(std::int64_t element) { return string_table().text_for(element); }

Tensor make_strings(const Names& strings) {
  const auto element_for = [](const std::string& text) { return string_table().element_for(text); };
  return {Type::string, integer_list(map_to_vector(strings, element_for))};
}

Names strings_in(const Tensor& tensor) { return map_to_vector(tensor.integers(), string_of); }

}  // namespace jostle
