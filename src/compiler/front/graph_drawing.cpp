#include "compiler/front/graph_drawing.hpp"

#include "report/svg.hpp"

namespace jostle {
namespace {

constexpr double gap = 14;
constexpr double row_gap = 26;
constexpr double line_height = 14;
constexpr std::size_t longest_line = 30;
constexpr std::size_t most_notes = 5;

struct Box {
  std::string kind;
  /// The label, then the notes.
  std::vector<std::string> lines;
  /// The boxes that feed it, in the order of its operands.
  std::vector<std::size_t> sources;
  std::size_t row = 0;
  double x = 0;
  double y = 0;

  double width() const {
    return 22 + 7.2 * static_cast<double>(std::ranges::max(lines, {}, &std::string::size).size());
  }
  double height() const { return 12 + line_height * static_cast<double>(lines.size()); }
};

std::vector<Box> read_boxes(const Json& nodes) {
  std::vector<Box> boxes;
  std::map<std::string, std::size_t> producers;
  for (const Json& node : nodes) {
    Box box{node.at("kind"), {one_line(node.at("label").get<std::string>(), longest_line)}};
    for (const Json& note : node.at("notes")) {
      if (box.lines.size() <= most_notes && !note.get<std::string>().empty())
        box.lines.push_back(one_line(note.get<std::string>(), longest_line));
    }
    for (const Json& input : node.at("inputs")) {
      if (const auto source = producers.find(input); source != producers.end())
        box.row = std::max(box.row, boxes[box.sources.emplace_back(source->second)].row + 1);
    }
    for (const Json& output : node.at("outputs")) producers[output] = boxes.size();
    boxes.push_back(std::move(box));
  }
  return boxes;
}

/// Each leaf moves down to just above its first consumer, and each row is ordered as its consumers use it.
std::vector<std::vector<Box*>> arrange(std::vector<Box>& boxes) {
  std::vector<std::size_t> first_use(boxes.size(), SIZE_MAX);
  std::vector<std::size_t> order(boxes.size(), SIZE_MAX);
  std::size_t uses = 0;
  for (const Box& box : boxes) {
    for (const std::size_t source : box.sources) {
      first_use[source] = std::min(first_use[source], box.row);
      order[source] = std::min(order[source], uses++);
    }
  }
  std::vector<std::vector<Box*>> rows;
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    if (boxes[i].sources.empty() && first_use[i] != SIZE_MAX) boxes[i].row = first_use[i] - 1;
    rows.resize(std::max(rows.size(), boxes[i].row + 1));
    rows[boxes[i].row].push_back(&boxes[i]);
  }
  for (std::vector<Box*>& row : rows)
    std::ranges::stable_sort(row, {}, [&](const Box* box) { return order[box - boxes.data()]; });
  return rows;
}

double width_of(const std::vector<Box*>& row) {
  double width = gap;
  for (const Box* box : row) width += box->width() + gap;
  return width;
}

void draw_edge(Svg& svg, const Box& from, const Box& to, std::size_t operand) {
  const double start = from.x + from.width() / 2;
  const double end =
      to.x + to.width() * static_cast<double>(operand + 1) / static_cast<double>(to.sources.size() + 1);
  const double top = from.y + from.height();
  // An edge that skips a row swings out, around the boxes in between.
  const double swing = to.row > from.row + 1 ? (2 * operand + 1 < to.sources.size() ? -110 : 110) : 0;
  const double middle = (top + to.y) / 2;
  svg.add(
      R"(<path d="M{:.0f} {:.0f}C{:.0f} {:.0f} {:.0f} {:.0f} {:.0f} {:.0f}m-4 -6l4 6l4 -6" fill="none" stroke="currentColor" opacity="0.6"/>)",
      start, top, start + swing, middle, end + swing, middle, end, to.y);
}

}  // namespace

std::string draw_graph(const Json& nodes) {
  std::vector<Box> boxes = read_boxes(nodes);
  const std::vector<std::vector<Box*>> rows = arrange(boxes);
  double width = 240;
  for (const std::vector<Box*>& row : rows) width = std::max(width, width_of(row));
  double y = 4;
  for (const std::vector<Box*>& row : rows) {
    double x = (width - width_of(row)) / 2 + gap;
    double height = 0;
    for (Box* box : row) {
      box->x = std::exchange(x, x + box->width() + gap);
      box->y = y;
      height = std::max(height, box->height());
    }
    y += height + row_gap;
  }

  Svg svg(width, y - row_gap + 4, "The reduced graph");
  for (const Box& box : boxes) {
    for (std::size_t i = 0; i < box.sources.size(); ++i) draw_edge(svg, boxes[box.sources[i]], box, i);
  }
  for (const Box& box : boxes) {
    const std::string_view color =
        series_color(box.kind == "node" ? 0 : (box.kind == "output" ? 1 : (box.kind == "input" ? 2 : 7)));
    svg.add(
        R"(<rect class="box" x="{:.0f}" y="{:.0f}" width="{:.0f}" height="{:.0f}" rx="{}" fill="white" stroke="{}" stroke-width="1.5"/>)",
        box.x, box.y, box.width(), box.height(), box.kind == "node" ? 3 : 12, color);
    for (std::size_t i = 0; i < box.lines.size(); ++i) {
      svg.label(box.x + box.width() / 2, box.y + 17 + line_height * static_cast<double>(i), box.lines[i],
                "middle", i == 0 ? R"(font-weight="600" font-size="12")" : R"(font-size="11" opacity="0.8")");
    }
  }
  return std::move(svg).finish();
}

}  // namespace jostle
