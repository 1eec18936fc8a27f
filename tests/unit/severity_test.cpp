#include "library/findings/severity.hpp"

#include "properties.hpp"

namespace jostle::library {
namespace {

TEST(ProgramSeverity, NamesWhatIsOddAndOffersOrdinaryTexts) {
  const std::vector<std::tuple<std::string, std::string, std::string>> cases{
      {"x = torch.tensor([float('nan'), -np.inf])", "NaN or infinity", "x = torch.tensor([1.5, -1.5])"},
      {"torch.roll(x, 9223372036854775807, 1e+30)", "extreme values", "torch.roll(x, 3, 3)"},
      {"x.to(torch.int16).char()", "a rare type", "x.to(torch.int64).long()"},
      {"torch.randn((3, 0, 0)).sum(0)", "an empty tensor", "torch.randn((3, 2, 2)).sum(0)"},
      {"x0 = sample(0, (0, 4))", "an empty tensor", "x0 = sample(0, (2, 4))"}};
  for (const auto& [text, oddity, ordinary] : cases) {
    EXPECT_EQ(oddities_in(text, false), Words{oddity}) << text;
    EXPECT_EQ(ordinary_texts(text, false).front(), ordinary);
    EXPECT_EQ(oddities_in(ordinary, false), Words()) << ordinary;
  }
}

TEST(ProgramSeverity, OnlyACallThatNeverReturnedIsSuspectedOfInvalidArguments) {
  const std::string text = "x = torch.tensor([0, -1])\ntorch.pool(x, 0, stride=-2, dim=-1)";
  EXPECT_EQ(oddities_in(text, false), Words());
  EXPECT_EQ(ordinary_texts(text, true).front(),
            "x = torch.tensor([0, -1])\ntorch.pool(x, 1, stride=1, dim=-1)");
  EXPECT_EQ(oddities_in("torch.layer_norm(sample(0, (10, 100000)), eps=1e-06)", false), Words());
}

}  // namespace
}  // namespace jostle::library
