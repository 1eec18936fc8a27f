// The page on two models: the error along the original, and where the copy first departs.
#include "compiler/front/pairs.hpp"

#include <cmath>

namespace jostle {
namespace {

using message::PairedValue;

std::string error_cell(double error) {
  if (error < 0) return "";
  return error == 0 ? "0"
                    : (error < 1e-4 || error >= 10 ? fmt::format("{:.1e}", error)
                                                   : fmt::format("{:.3g}%", 100 * error));
}

/// Errors on a logarithmic axis, over the nodes of A.
class ErrorPlot {
 public:
  ErrorPlot(const message::PairVerdict& told, std::string title, const Names& legend)
      : told_(told),
        title_(std::move(title)),
        top_(Svg::legend_height(legend, width) + 24),
        svg_(width, top_ + height + 42, title_) {
    last_node_ = std::max({told.first_node, told.values.back().node, 1});
    svg_.legend(legend);
    for (int power = least_power; power <= 0; power += 2) {
      const double y = y_of(std::pow(10, power));
      svg_.add(R"(<path d="M{} {:.1f}H{}" stroke="currentColor" opacity="{}"/>)", left, y, right,
               power == least_power ? 0.6 : 0.15);
      svg_.label(left - 6, y + 4,
                 power == 0
                     ? "100%"
                     : (power == -2 ? "1%" : fmt::format("{}1e{}", power == least_power ? "≤" : "", power)),
                 "end");
    }
    for (const int node : {0, last_node_ / 2, last_node_})
      svg_.label(x_of(node), top_ + height + 17, std::to_string(node));
    svg_.label((left + right) / 2, top_ + height + 36, "node of A", "middle", R"(opacity="0.7")");
    if (told.first.empty()) return;
    const double x = x_of(told.first_node);
    svg_.add(R"(<path d="M{:.1f} {}v{}" stroke="{}" stroke-width="2" stroke-dasharray="4 3"/>)", x, top_ - 4,
             height + 4, series_color(6));
    svg_.label(x, top_ - 9, "first wrong value",
               x < left + 60 ? "start" : (x > right - 60 ? "end" : "middle"));
  }

  void line(double PairedValue::* field, std::size_t color) {
    std::string points;
    for (const PairedValue& value : told_.values) {
      if (value.*field >= 0) points += fmt::format("{:.1f},{:.1f} ", x_of(value.node), y_of(value.*field));
    }
    svg_.add(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="1.5"/>)", points,
             series_color(color));
  }

  /// Those below `least` are left out.
  void dots(double PairedValue::* field, std::size_t color, double least = 0) {
    for (const PairedValue& value : told_.values) {
      if (value.*field < least) continue;
      svg_.add(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.2" fill="{}"><title>{}: {}</title></circle>)",
               x_of(value.node), y_of(value.*field), series_color(color),
               escape_markup(printable(value.name)), error_cell(value.*field));
    }
  }

  Figure finish(std::string name) && {
    std::string csv = "node,value,operator,error,own_error,allowance,saturated\n";
    const auto cell = [](double number) { return number < 0 ? "" : fmt::format("{:.4g}", number); };
    for (const PairedValue& each : told_.values)
      csv += fmt::format("{},{},{},{},{},{},{}\n", each.node, csv_field(each.name), csv_field(each.op),
                         cell(each.error), cell(each.own_error), cell(each.allowance), cell(each.saturated));
    return {std::move(name), std::move(title_), std::move(svg_).finish(), std::move(csv)};
  }

 private:
  static constexpr double width = 460;
  static constexpr double left = 52;
  static constexpr double right = width - 16;
  static constexpr double height = 170;
  static constexpr int least_power = -8;

  double x_of(int node) const { return left + (right - left) * node / last_node_; }
  double y_of(double error) const {
    return top_ + height * std::clamp(std::log10(error) / least_power, 0.0, 1.0);
  }

  const message::PairVerdict& told_;
  std::string title_;
  double top_;
  Svg svg_;
  int last_node_;
};

Section plots_of_pair(const message::PairVerdict& told) {
  const bool saturates =
      std::ranges::any_of(told.values, [](const PairedValue& each) { return each.saturated > 0; });
  ErrorPlot whole(told, "B as it is", saturates ? Names{"error", "share that saturates"} : Names{"error"});
  whole.line(&PairedValue::error, 0);
  whole.dots(&PairedValue::error, 0);
  whole.dots(&PairedValue::saturated, 1, std::numeric_limits<double>::min());
  ErrorPlot own(told, "B without its rounding", {"error", "allowance"});
  own.line(&PairedValue::allowance, 1);
  own.dots(&PairedValue::own_error, 0);
  return {
      .title = "Error along the model",
      .introduction =
          "Each point is a value of A that B has too. In B as it is, rounding adds up from node to node. "
          "The verdict comes from B without its rounding, which gets A's values back wherever it is within "
          "the allowance. So only a fault stays.",
      .figures = {std::move(whole).finish("error"), std::move(own).finish("own-error")}};
}

}  // namespace

Page pair_page(const std::string& a, const std::string& b, const message::PairVerdict& verdict,
               const message::ReducedPair* reduced) {
  const Verdict word = verdict.verdict.verdict;
  const char* headline = is_failure(word)           ? "B does not compute what A does"
                         : word == Verdict::pass    ? "B computes what A does"
                         : word == Verdict::partial ? "B computes what A does, as far as it was judged"
                                                    : "Nothing was judged";
  Page page{"Two models",
            fmt::format("A is {}, and B is {}", a, b),
            {},
            {headline, is_success(word), {fmt::format("{}: {}", word, verdict.verdict.detail)}}};
  if (!verdict.values.empty()) page.sections.push_back(plots_of_pair(verdict));
  if (reduced != nullptr) {
    const auto card = [](const char* id, const char* title, const char* file, const std::string& listing) {
      return Card{.id = id, .badge = file, .title = title, .message = listing};
    };
    page.sections.push_back({.title = "The reduced pair",
                             .introduction = reduced->verdict.detail,
                             .cards = {card("a", "A", "model.onnx", reduced->listing),
                                       card("b", "B", message::against_file, reduced->against_listing)}});
  }
  Table outputs{{"Output", "Relative error", "Largest error"}};
  for (const message::OutputError& each : verdict.outputs)
    outputs.rows.push_back(
        each.flaw.empty() ? Names{each.name, error_cell(each.relative), fmt::format("{:.3g}", each.largest)}
                          : Names{each.name, "it " + each.flaw, ""});
  if (!outputs.rows.empty())
    page.sections.push_back(
        {"Outputs", "Of B as it is, on the set of inputs where each differs most.", outputs});
  Table values{{"Value of A", "Node", "Operator", "Error", "Without rounding", "Allowance", "Saturates", ""}};
  for (const PairedValue& each : verdict.values) {
    values.rows.push_back({each.name, std::to_string(each.node), each.op, error_cell(each.error),
                           error_cell(each.own_error), error_cell(each.allowance),
                           each.saturated > 0 ? error_cell(each.saturated) : "",
                           each.name == verdict.first ? "first wrong" : (each.departs ? "wrong" : "")});
  }
  if (!values.rows.empty()) page.sections.push_back({"Values", "", values});
  return page;
}

}  // namespace jostle
