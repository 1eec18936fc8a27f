#include "report/growth_plot.hpp"

#include <cmath>

namespace jostle {
namespace {

constexpr int samples = 120;

/// From zero to a round number.
struct Axis {
  explicit Axis(double most) {
    const double rough = most == std::trunc(most) ? std::max(most / 5, 1.0) : most / 5;
    const double power = std::pow(10, std::floor(std::log10(rough)));
    step = power * (rough <= power ? 1 : (rough <= 2 * power ? 2 : (rough <= 5 * power ? 5 : 10)));
    ticks = std::max(static_cast<int>(std::ceil(0.99 * most / step)), 1);
    top = std::max(step * ticks, most);
  }

  std::string label(int tick) const {
    return step >= 1 ? with_separators(std::llround(tick * step)) : fmt::format("{:g}", tick * step);
  }

  double step;
  int ticks;
  double top;
};

double count_at(const Growth& growth, double x) {
  const auto steps = std::ranges::upper_bound(growth.steps, x) - growth.steps.begin();
  return growth.values.empty() || steps == 0 ? static_cast<double>(steps) : growth.values[steps - 1];
}

double median(const std::vector<double>& sorted) {
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

}  // namespace

Figure plot_growth(std::string name, std::string title, std::string_view x_name, std::string_view y_name,
                   const std::vector<Series>& series) {
  constexpr double width = 460;
  constexpr double plot_height = 220;
  constexpr double left = 62;
  constexpr double right = width - 26;
  std::vector<std::string> names;
  double longest = 0;
  double highest = 0;
  for (const Series& each : series) {
    names.push_back(each.name);
    for (const Growth& repeat : each.repeats) {
      longest = std::max(longest, repeat.end);
      highest = std::max(highest, repeat.values.empty() ? static_cast<double>(repeat.steps.size())
                                                        : std::ranges::max(repeat.values));
    }
  }
  const Axis across(longest);
  const Axis up(highest);
  const double bottom = Svg::legend_height(names, width) + 10 + plot_height;
  const auto x_of = [&](double x) { return left + (right - left) * x / across.top; };
  const auto y_of = [&](double y) { return bottom - plot_height * y / up.top; };

  Svg svg(width, bottom + 44, title);
  svg.legend(names);
  for (int tick = 0; tick <= up.ticks; ++tick) {
    const double y = y_of(tick * up.step);
    svg.add(R"(<path d="M{} {:.1f}H{}" stroke="currentColor" opacity="{}"/>)", left, y, right,
            tick == 0 ? 0.6 : 0.15);
    svg.label(left - 6, y + 4, up.label(tick), "end");
  }
  for (int tick = 0; tick <= across.ticks; ++tick)
    svg.label(x_of(tick * across.step), bottom + 18, across.label(tick));
  svg.label((left + right) / 2, bottom + 38, x_name, "middle", R"(opacity="0.7")");

  std::string csv = fmt::format("series,repeat,{},{}\n", x_name, y_name);
  for (std::size_t i = 0; i < series.size(); ++i) {
    const std::vector<Growth>& repeats = series[i].repeats;
    const double end = std::ranges::max(repeats, {}, &Growth::end).end;
    const auto add_row = [&](std::size_t repeat, double x) {
      csv += fmt::format("{},{},{:.2f},{}\n", csv_field(series[i].name), repeat + 1, x,
                         count_at(repeats[repeat], x));
    };
    std::string middle;
    std::string upper;
    std::string lower;
    for (int sample = 0; sample <= samples; ++sample) {
      // Closer together at the start, where the counts rise fastest.
      const double x = end * std::pow(static_cast<double>(sample) / samples, 2);
      std::vector<double> counts;
      for (std::size_t repeat = 0; repeat < repeats.size(); ++repeat) {
        if (x > repeats[repeat].end) continue;
        counts.push_back(count_at(repeats[repeat], x));
        if (x < repeats[repeat].end) add_row(repeat, x);
      }
      std::ranges::sort(counts);
      const auto point = [&](double y) { return fmt::format("{:.1f},{:.1f} ", x_of(x), y_of(y)); };
      middle += point(median(counts));
      upper += point(counts.back());
      lower.insert(0, point(counts.front()));
    }
    for (std::size_t repeat = 0; repeat < repeats.size(); ++repeat) add_row(repeat, repeats[repeat].end);
    if (repeats.size() > 1)
      svg.add(R"(<polygon points="{}{}" fill="{}" opacity="0.25"/>)", upper, lower, series_color(i));
    svg.add(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="2.2" stroke-linejoin="round"/>)",
            middle, series_color(i));
  }
  return {std::move(name), std::move(title), std::move(svg).finish(), std::move(csv)};
}

}  // namespace jostle
