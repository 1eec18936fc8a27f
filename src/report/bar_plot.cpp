#include "report/bar_plot.hpp"
#include "base/text.hpp"

#include <cmath>

namespace jostle {
namespace {

constexpr std::size_t most_labels = 10;

}  // namespace

Figure plot_shares(std::string name, std::string title, std::string_view x_name, const std::vector<Bar>& bars,
                   double top) {
  constexpr double width = 460;
  constexpr double left = 48;
  constexpr double right = width - 12;
  constexpr double bottom = 130;
  constexpr double plot_height = 118;
  const double ceiling = std::max(std::ceil(top * 10), 1.0) / 10;
  Svg svg(width, bottom + 42, title);
  for (const double level : {0.0, 0.5, 1.0}) {
    const double y = bottom - plot_height * level;
    svg.add(R"(<path d="M{} {:.1f}H{}" stroke="currentColor" opacity="{}"/>)", left, y, right,
            level == 0 ? 0.6 : 0.15);
    svg.label(left - 6, y + 4, fmt::format("{:.0f}%", 100 * ceiling * level), "end");
  }
  svg.label((left + right) / 2, bottom + 36, x_name, "middle", R"(opacity="0.7")");
  const double pitch = (right - left) / static_cast<double>(bars.size());
  const double thickness = std::min(0.8 * pitch, 40.0);
  std::string csv = fmt::format("{},faults,mutants\n", csv_field(x_name));
  for (std::size_t i = 0; i < bars.size(); ++i) {
    const Bar& bar = bars[i];
    const double x = left + pitch * (static_cast<double>(i) + 0.5);
    const double height =
        plot_height * static_cast<double>(bar.part) / static_cast<double>(bar.whole) / ceiling;
    svg.add(
        R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}"><title>{}: {} of {}</title></rect>)",
        x - thickness / 2, bottom - height, thickness, height, series_color(0), escape_markup(bar.label),
        bar.part, bar.whole);
    if (i % ((bars.size() + most_labels - 1) / most_labels) == 0) svg.label(x, bottom + 17, bar.label);
    csv += fmt::format("{},{},{}\n", parse_number(bar.label) ? bar.label : csv_field(bar.label), bar.part,
                       bar.whole);
  }
  return {std::move(name), std::move(title), std::move(svg).finish(), std::move(csv)};
}

}  // namespace jostle
