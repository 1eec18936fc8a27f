#pragma once

#include <functional>
#include <ranges>
#include <vector>

namespace jostle {

/// What `project`, a function or a member, gives for each of the `items`. It is called in their order.
template <std::ranges::sized_range Items, class Project>
auto map_to_vector(Items&& items, Project project) {
  std::vector<std::decay_t<std::invoke_result_t<Project&, std::ranges::range_reference_t<Items>>>> results;
  results.reserve(std::ranges::size(items));
  for (auto&& item : items) results.push_back(std::invoke(project, item));
  return results;
}

}  // namespace jostle
