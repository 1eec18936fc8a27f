#include "report/page.hpp"

#include <inja/inja.hpp>

#include "base/home.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"
#include "process/interrupt.hpp"
#include "report/page_template.hpp"

namespace jostle {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Table, header, rows)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Figure, title, svg)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Card, id, badge, title, remark, message, drawing, table,
                                                  code_name, code, severity, note, choices)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Choice, id, label)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Filter, name, choices)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Banner, headline, is_good, lines)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Picture, caption, address)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Passage, state, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Exhibit, id, title, remark, pictures, passages, table)

namespace {

/// Escapes every string but the drawings, so that a template cannot forget one.
void escape_all(nlohmann::json& data) {
  if (data.is_string()) data = escape_markup(without_home(data.get<std::string>()));
  if (!data.is_structured()) return;
  for (const auto& [key, value] : data.items()) {
    if (key != "svg" && key != "drawing") escape_all(value);
  }
}

nlohmann::json escaped(nlohmann::json data) {
  escape_all(data);
  return data;
}

std::string render(const Page& page) {
  inja::Environment environment;
  environment.include_template("table", environment.parse(table_template));
  // In a loop, inja copies the variables of the loops around it for each `include`. So each entry of a long
  // list is rendered on its own.
  const auto render_each = [&](const char* source, const auto& entries) {
    const inja::Template parsed = environment.parse(source);
    std::string html;
    for (const auto& entry : entries) html += environment.render(parsed, escaped(entry));
    return html;
  };
  nlohmann::json data =
      escaped({{"title", page.title}, {"subtitle", page.subtitle}, {"banner", page.banner}});
  for (const Section& section : page.sections) {
    nlohmann::json& own = data["sections"].emplace_back(escaped({{"title", section.title},
                                                                 {"introduction", section.introduction},
                                                                 {"table", section.table},
                                                                 {"filters", section.filters},
                                                                 {"figures", section.figures}}));
    own["albums"] = nlohmann::json::array();
    for (const Album& album : section.albums) {
      const std::span all = album.exhibits;
      const std::size_t shown = std::min(album.shown, all.size());
      own["albums"].push_back({{"title", escaped(album.title)},
                               {"first", render_each(exhibit_template, all.first(shown))},
                               {"rest", render_each(exhibit_template, all.subspan(shown))},
                               {"more", all.size() - shown}});
    }
    own["cards"] = render_each(card_template, section.cards);
  }
  return environment.render(page_template, data);
}

}  // namespace

PagePaths::PagePaths(const fs::path& out) : file(out / "report.html"), plots(out / "plots") {
  if (const std::string extension = lower_case(out.extension().string());
      extension == ".html" || extension == ".htm") {
    file = out;
    plots = fs::path(out).replace_extension().concat("-plots");
  }
}

void write_page(const Page& page, const PagePaths& paths) {
  const auto& [file, plots] = paths;
  require_no_link(plots);
  const std::string html = render(page);
  const Uninterrupted whole;
  create_output_folder(plots);
  for (const Section& section : page.sections) {
    for (const Figure& figure : section.figures) {
      write_file(plots / (figure.name + ".svg"), figure.svg);
      write_file(plots / (figure.name + ".csv"), figure.csv);
    }
  }
  write_file(file, html);
}

}  // namespace jostle
