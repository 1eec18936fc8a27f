#include "report/band_plot.hpp"

#include <ranges>

#include "base/lists.hpp"

namespace jostle {

Figure plot_bands(std::string name, std::string title, std::string_view x_name,
                  const std::vector<Band>& bands) {
  constexpr double width = 260;
  constexpr double left = 42;
  constexpr double right = width - 10;
  constexpr double plot_height = 120;
  const auto names = bands.size() > 1 ? map_to_vector(bands, &Band::name) : std::vector<std::string>();
  const double bottom = Svg::legend_height(names, width) + 8 + plot_height;
  int last = 1;
  for (const Band& band : bands) last = std::max(last, band.points.empty() ? 0 : band.points.back().step);
  const auto x_of = [&](int step) { return left + (right - left) * step / last; };
  const auto y_of = [&](double share) { return bottom - plot_height * share; };
  Svg svg(width, bottom + 40, title);
  svg.legend(names);
  for (const double level : {0.0, 0.25, 0.5, 0.75, 1.0}) {
    svg.add(R"(<path d="M{} {:.1f}H{}" stroke="currentColor" opacity="{}"/>)", left, y_of(level), right,
            level == 0 ? 0.6 : 0.15);
    svg.label(left - 6, y_of(level) + 4, fmt::format("{:.0f}%", 100 * level), "end");
  }
  for (int step = 0; step <= last; ++step) svg.label(x_of(step), bottom + 17, std::to_string(step));
  svg.label((left + right) / 2, bottom + 34, x_name, "middle", R"(opacity="0.7")");
  std::string csv = fmt::format("series,{},share,low,high\n", csv_field(x_name));
  // The first lies on top.
  for (std::size_t i = bands.size(); i-- > 0;) {
    std::string line;
    std::string outline;
    for (const BandPoint& point : bands[i].points) {
      line += fmt::format("{:.1f},{:.1f} ", x_of(point.step), y_of(point.share));
      outline += fmt::format("{:.1f},{:.1f} ", x_of(point.step), y_of(point.high));
      csv += fmt::format("{},{},{:.4f},{:.4f},{:.4f}\n", csv_field(bands[i].name), point.step, point.share,
                         point.low, point.high);
    }
    for (const BandPoint& point : std::views::reverse(bands[i].points))
      outline += fmt::format("{:.1f},{:.1f} ", x_of(point.step), y_of(point.low));
    svg.add(
        R"(<polygon points="{0}" fill="{2}" opacity="0.22"/><polyline points="{1}" fill="none" stroke="{2}" stroke-width="1.8"/>)",
        outline, line, series_color(i));
  }
  return {std::move(name), std::move(title), std::move(svg).finish(), std::move(csv)};
}

}  // namespace jostle
