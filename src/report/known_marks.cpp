#include "report/known_marks.hpp"

#include <fmt/ranges.h>

namespace jostle {

void mark_known(Page& page, const Digest& digest) {
  std::map<std::string, std::string> reasons;
  for (const Digest::Item& item : digest.items) {
    if (item.known) reasons[item.finding.id] = item.known->justification();
  }
  const auto mark = [&](auto& entries) {
    const auto known =
        std::ranges::stable_partition(entries, [&](const auto& each) { return !reasons.contains(each.id); });
    for (auto& each : known) {
      each.title = "Known: " + each.title;
      each.remark += fmt::format(" Known: {}", reasons.at(each.id));
    }
    return known.size();
  };
  for (Section& section : page.sections) {
    if (const std::size_t count = mark(section.cards) + mark(section.gallery); count > 0)
      section.introduction += fmt::format(" Known ones come last: {}.", count);
  }
  if (digest.shortfalls.empty()) return;
  page.sections.insert(
      page.sections.begin(),
      Section{"Too little was judged", fmt::format("{}.", fmt::join(digest.shortfalls, ". "))});
}

}  // namespace jostle
