#include "compiler/front/venn.hpp"

#include <cmath>
#include <numbers>
#include <unordered_map>

namespace jostle {
namespace {

constexpr double venn_width = 460;
constexpr double venn_height = 330;

struct Ellipse {
  double x, y, long_radius, short_radius, degrees;

  /// About how far inside it the point lies. Negative outside.
  double depth(double px, double py) const {
    const double angle = degrees * std::numbers::pi / 180;
    const double along = (px - x) * std::cos(angle) + (py - y) * std::sin(angle);
    const double across = (py - y) * std::cos(angle) - (px - x) * std::sin(angle);
    const double radius = std::max(std::hypot(along / long_radius, across / short_radius), 1e-9);
    return (1 - radius) * radius /
           std::hypot(along / (long_radius * long_radius), across / (short_radius * short_radius), 1e-9);
  }
};

std::vector<Ellipse> layout(std::size_t sets) {
  if (sets == 2) return {{170, 165, 125, 125, 0}, {290, 165, 125, 125, 0}};
  if (sets == 3) return {{175, 118, 110, 110, 0}, {285, 118, 110, 110, 0}, {230, 212, 110, 110, 0}};
  return {
      {158, 190, 170, 98, 40}, {230, 140, 170, 98, 40}, {230, 140, 170, 98, -40}, {302, 190, 170, 98, -40}};
}

/// For each region, the point that is farthest from its edges.
std::map<std::uint64_t, std::array<double, 3>> label_places(const std::vector<Ellipse>& ellipses) {
  std::map<std::uint64_t, std::array<double, 3>> places;
  for (int x = 0; x < venn_width; x += 2) {
    for (int y = 0; y < venn_height; y += 2) {
      std::uint64_t region = 0;
      double room = HUGE_VAL;
      for (std::size_t i = 0; i < ellipses.size(); ++i) {
        region |= ellipses[i].depth(x, y) > 0 ? 1U << i : 0;
        room = std::min(room, std::abs(ellipses[i].depth(x, y)));
      }
      if (region != 0) places[region] = std::max(places[region], {room, 1.0 * x, 1.0 * y});
    }
  }
  return places;
}

/// For each combination of the sets, as a bit mask, how many members are in exactly those.
std::map<std::uint64_t, std::int64_t> region_sizes(const std::vector<NamedSet>& sets) {
  std::unordered_map<std::int64_t, std::uint64_t> regions;
  for (std::size_t i = 0; i < sets.size(); ++i) {
    for (const std::int64_t member : sets[i].members) regions[member] |= std::uint64_t{1} << i;
  }
  std::map<std::uint64_t, std::int64_t> sizes;
  for (const auto& [member, region] : regions) ++sizes[region];
  return sizes;
}

}  // namespace

Figure draw_venn(std::string name, std::string title, const std::vector<NamedSet>& sets) {
  std::vector<std::string> names;
  std::ranges::transform(sets, std::back_inserter(names), &NamedSet::name);
  const double top = Svg::legend_height(names, venn_width);
  Svg svg(venn_width, top + venn_height, title);
  svg.legend(names);
  const std::vector<Ellipse> ellipses = layout(sets.size());
  for (std::size_t i = 0; i < sets.size(); ++i) {
    const auto& [x, y, long_radius, short_radius, degrees] = ellipses[i];
    svg.add(
        R"svg(<ellipse transform="translate({0} {1}) rotate({2})" rx="{3}" ry="{4}" fill="{5}" fill-opacity="0.16" stroke="{5}" stroke-width="1.5"/>)svg",
        x, top + y, degrees, long_radius, short_radius, series_color(i));
  }

  std::string csv;
  for (const std::string& each : names) csv += csv_field("in " + each) + ",";
  csv += "count\n";
  std::map<std::uint64_t, std::int64_t> sizes = region_sizes(sets);
  for (const auto& [region, place] : label_places(ellipses)) {
    svg.label(place[1], top + place[2] + 4, with_separators(sizes[region]), "middle", R"(font-size="12")");
    for (std::size_t i = 0; i < sets.size(); ++i) csv += fmt::format("{},", (region >> i) & 1);
    csv += fmt::format("{}\n", sizes[region]);
  }
  return {std::move(name), std::move(title), std::move(svg).finish(), std::move(csv)};
}

}  // namespace jostle
