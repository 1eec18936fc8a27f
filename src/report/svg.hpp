#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

namespace jostle {

/// Text that stays text in HTML and SVG, also inside an attribute.
std::string escape_markup(std::string_view text);

/// "12,345".
std::string with_separators(std::int64_t number);

/// One of a palette that reads on white and on black, and for the colour-blind.
std::string_view series_color(std::size_t index);

/// A drawing that works alone and inside a page. Its text and lines take the page's colour.
class Svg {
 public:
  Svg(double width, double height, std::string_view title);

  template <class... Args>
  void add(fmt::format_string<Args...> markup, Args&&... args) {
    fmt::format_to(std::back_inserter(text_), markup, std::forward<Args>(args)...);
  }
  /// `anchor` is start, middle or end.
  void label(double x, double y, std::string_view text, std::string_view anchor = "middle",
             std::string_view attributes = "");
  /// Lists the names in their colours along the top, in a band of `legend_height`.
  void legend(const std::vector<std::string>& names);
  static double legend_height(const std::vector<std::string>& names, double width);
  std::string finish() && { return std::move(text_) + "</svg>\n"; }

 private:
  double width_;
  std::string text_;
};

/// A drawing with its data.
struct Figure {
  /// Of its files, without an extension.
  std::string name;
  std::string title;
  std::string svg;
  std::string csv;
};

/// A field of a CSV file. Nothing in it can be taken for a formula.
std::string csv_field(std::string_view text);

}  // namespace jostle
