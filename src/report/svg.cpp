#include "report/svg.hpp"

#include "base/text.hpp"

namespace jostle {
namespace {

constexpr double legend_row = 20;

/// Where each entry of a legend starts.
std::vector<std::pair<double, double>> legend_places(const std::vector<std::string>& names, double width) {
  std::vector<std::pair<double, double>> places;
  double x = 8;
  double y = 14;
  for (const std::string& name : names) {
    const double length = 32 + 7.2 * static_cast<double>(name.size());
    if (x > 8 && x + length > width) std::tie(x, y) = std::pair(8.0, y + legend_row);
    places.emplace_back(std::exchange(x, x + length), y);
  }
  return places;
}

}  // namespace

std::string escape_markup(std::string_view text) {
  std::string escaped;
  // XML has no way to write the last two, or a control character.
  for (const char letter : replaced(replaced(printable(text), "\uFFFE", "\uFFFD"), "\uFFFF", "\uFFFD")) {
    if (mentions("&<>\"'", {&letter, 1})) {
      escaped += fmt::format("&#{};", static_cast<int>(letter));
    } else {
      escaped += letter;
    }
  }
  return escaped;
}

std::string with_separators(std::int64_t number) {
  return number < 1000 ? std::to_string(number)
                       : fmt::format("{},{:03}", with_separators(number / 1000), number % 1000);
}

std::string_view series_color(std::size_t index) {
  constexpr std::array colors{"#2b8cd8", "#e0701a", "#12a17c", "#c569a8",
                              "#b59b00", "#8a7fe0", "#d8484f", "#7f8c96"};
  return colors[index % colors.size()];
}

Svg::Svg(double width, double height, std::string_view title) : width_(width) {
  add(R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {0:.0f} {1:.0f}" width="{0:.0f}" height="{1:.0f}" role="img" )"
      R"(font-family="system-ui, sans-serif" font-size="13"><title>{2}</title><rect class="paper" width="100%" height="100%" fill="white"/>)",
      width, height, escape_markup(title));
}

void Svg::label(double x, double y, std::string_view text, std::string_view anchor,
                std::string_view attributes) {
  add(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" fill="currentColor" {}>{}</text>)", x, y, anchor,
      attributes, escape_markup(text));
}

double Svg::legend_height(const std::vector<std::string>& names, double width) {
  return names.empty() ? 0 : legend_places(names, width).back().second + 10;
}

void Svg::legend(const std::vector<std::string>& names) {
  const auto places = legend_places(names, width_);
  for (std::size_t i = 0; i < names.size(); ++i) {
    const auto [x, y] = places[i];
    add(R"(<rect x="{:.0f}" y="{:.0f}" width="12" height="12" rx="3" fill="{}"/>)", x, y - 10,
        series_color(i));
    label(x + 17, y, names[i], "start");
  }
}

std::string csv_field(std::string_view text) {
  std::string field = !text.empty() && mentions("=+-@\t\r", text.substr(0, 1)) ? "'" : "";
  for (const char letter : printable(text)) field.append(letter == '"' ? 2 : 1, letter);
  return field.find_first_of(",\"\n") == std::string::npos ? field : '"' + field + '"';
}

}  // namespace jostle
