#include <gtest/gtest.h>

#include "compiler/front/graph_drawing.hpp"
#include "compiler/front/venn.hpp"
#include "report/growth_plot.hpp"

namespace jostle {
namespace {

TEST(Venn, CountsEveryRegionOfFourSets) {
  // Region r has r members.
  std::vector<NamedSet> sets{{"a"}, {"b"}, {"c"}, {"d"}};
  std::int64_t next = 0;
  for (int region = 1; region < 16; ++region) {
    for (int count = 0; count < region; ++count, ++next) {
      for (int set = 0; set < 4; ++set) {
        if (((region >> set) & 1) != 0) sets[set].members.push_back(next);
      }
    }
  }
  const Figure figure = draw_venn("venn", "", sets);
  for (int region = 1; region < 16; ++region) {
    EXPECT_TRUE(mentions(figure.svg, fmt::format(">{}</text>", region))) << region;
    EXPECT_TRUE(mentions(figure.csv, fmt::format("\n{},{},{},{},{}\n", region & 1, (region >> 1) & 1,
                                                 (region >> 2) & 1, region >> 3, region)));
  }
}

TEST(Plots, ShowTheSpreadOfRepeats) {
  const Growth slow{{1, 9}, 10};
  const Growth fast{{1, 2, 3}, 10};
  EXPECT_FALSE(mentions(plot_growth("p", "", "x", "y", {{"a", {slow}}}).svg, "<polygon"));
  const Figure figure = plot_growth("p", "", "x", "y", {{"=a,b", {slow, fast}}});
  EXPECT_TRUE(mentions(figure.svg, "<polygon"));
  EXPECT_TRUE(figure.csv.ends_with("\"'=a,b\",1,10.00,2\n\"'=a,b\",2,10.00,3\n"));
  const Growth early{{1, 5.01}, 5.02};
  EXPECT_TRUE(mentions(plot_growth("p", "", "x", "y", {{"a", {early, fast}}}).csv, "a,1,5.02,2\n"));
}

TEST(Drawings, KeepNamesAsText) {
  const Json node{{"kind", "node"},
                  {"label", "<script>"},
                  {"notes", {"a&b"}},
                  {"inputs", Json::array()},
                  {"outputs", Json::array()}};
  const std::string svg = draw_graph(Json::array({node}));
  EXPECT_TRUE(mentions(svg, "&#60;script&#62;") && mentions(svg, "a&#38;b"));
  EXPECT_EQ(with_separators(1002003), "1,002,003");
}

}  // namespace

}  // namespace jostle
