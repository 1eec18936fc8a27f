#include <gtest/gtest.h>

#include "model/criteria/directions.hpp"
#include "model/media/clustering.hpp"
#include "model/media/shrinker.hpp"
#include "model/mutate/text_edits.hpp"
#include "model/semantics/conductance.hpp"
#include "properties.hpp"

namespace jostle::model {
namespace {

using Texts = std::set<std::string>;

Sentence whole(const std::string& text) { return {text, 0, text.size()}; }

/// Every text that one edit of the kind makes.
Texts mutants_of(const std::string& text, const std::string& kind,
                 const std::unordered_set<std::string>& vocabulary = {}) {
  const Sentence sentence = whole(text);
  const EditKind chosen =
      chosen_edit_kinds(Tunables(std::map<std::string, std::string>{{"mutations", kind}})).front();
  Random random(1);
  Texts texts;
  for (std::size_t draw = 0; draw < 400 * sentence.words().size(); ++draw) {
    if (const auto edit = draw_edit(
            chosen, {sentence, draw % sentence.words().size(), common_synonyms(), vocabulary, random}))
      texts.insert(with_edits(text, {*edit}));
  }
  return texts;
}

TEST(TextEdits, EachDoesWhatItsNameSays) {
  EXPECT_EQ(mutants_of("a bad", "typo"), Texts{"a baad"});
  EXPECT_TRUE(mutants_of("great", "typo").contains("grwat"));
  EXPECT_EQ(mutants_of("(great)", "swap"), (Texts{"(gerat)", "(graet)"}));
  EXPECT_EQ(mutants_of("Été", "case"), (Texts{"été", "ÉTÉ"}));
  EXPECT_EQ(mutants_of("dog", "look-alike"), Texts{"d\u043eg"});
  EXPECT_EQ(mutants_of("It is fun, they're here", "contraction"),
            (Texts{"It's fun, they're here", "It is fun, they are here"}));
  EXPECT_EQ(mutants_of("a Film.", "synonym"), Texts{"a Movie."});
  EXPECT_EQ(mutants_of("slow , but fun ?", "punctuation"), Texts{"slow but fun ?"});
  EXPECT_EQ(mutants_of("so fun", "spacing"), (Texts{"so  fun", "sofun"}));
  EXPECT_TRUE(mutants_of("Dull. Too long", "addition").contains("Dull. Anyway, Too long"));
  EXPECT_EQ(mutants_of("Believe", "misspelling"), Texts{"Beleive"});
  EXPECT_EQ(mutants_of("better than", "homophone"), Texts{"better then"});
  EXPECT_EQ(mutants_of("People!", "shorthand"), Texts{"Ppl!"});
  EXPECT_EQ(mutants_of("the end", "omission"), Texts{"end"});
  EXPECT_EQ(mutants_of("end of it.", "repetition"), Texts{"end of of it."});
  EXPECT_TRUE(mutants_of("Mary in LONDON", "name").contains("Mary in ROME"));
  EXPECT_FALSE(mutants_of("Mary in LONDON", "name").contains("John in LONDON"));
}

TEST(TextEdits, ThoseThatWouldChangeTheMeaningAreNotMade) {
  EXPECT_EQ(mutants_of("form", "swap", {"from"}), Texts{});
  EXPECT_FALSE(mutants_of("notable", "spacing").contains("not able"));
  EXPECT_EQ(mutants_of("an awful", "synonym"), Texts{});
  EXPECT_EQ(mutants_of("a few", "omission"), Texts{});
  EXPECT_EQ(mutants_of("Mary won\nMary lost", "name"), Texts{});
  EXPECT_EQ(mutants_of("so\nfun", "spacing"), Texts{"so \nfun"});
  EXPECT_EQ(mutants_of("it's been", "contraction"), Texts{});
  EXPECT_EQ(mutants_of("/><br />1990s @someone https://example.org", "typo"), Texts{});
}

TEST(TextEdits, NoneTouchesANegationOrSplitsACharacter) {
  const Names negations{"not", "NEVER,", "doesn't", "isn’t", "could n't", "(nothing)", "don ' t"};
  const Names others{"cafe\u0301s",
                     "👩‍👩‍👧",
                     "🇫🇷",
                     "wonderful",
                     "film,",
                     "naïve",
                     "好看",
                     "it",
                     "is",
                     "John",
                     "."};
  expect_property(150, [&](std::uint64_t seed) {
    Random random(seed);
    const std::string& negation = random.pick(negations);
    const std::string text =
        fmt::format("{} {} {} {}", random.pick(others), random.pick(others), negation, random.pick(others));
    const Sentence sentence = whole(text);
    for (const EditKind& kind : chosen_edit_kinds(Tunables())) {
      const auto edit =
          draw_edit(kind, {sentence, random.bits() % sentence.words().size(), common_synonyms(), {}, random});
      if (!edit) continue;
      const std::string mutant = with_edits(text, {*edit});
      RC_ASSERT(mentions(mutant + " ", negation + " "));
      const std::vector<std::string_view> before = characters_of(text);
      for (const std::string_view character : characters_of(mutant))
        RC_ASSERT(character.size() <= 3 || contains(before, character));
      RC_ASSERT(!mentions(mutant, "\u0301") || mentions(lower_case(mutant), "e\u0301"));
      RC_ASSERT(decode_text(mutant) == mutant);
    }
  });
}

TEST(Sentence, TheBudgetIsATenthOfTheWordsThatAreRead) {
  std::string text;
  for (int i = 0; i < 39; ++i) text += "word , ";
  EXPECT_EQ(whole(text).budget(), 3);
  EXPECT_EQ(Sentence(text, 0, 7 * 20 + 2).budget(), 2);
  EXPECT_EQ(Sentence(text, 0, 7 * 20 + 2).words().back().end, 7 * 20 - 1);
  EXPECT_EQ(Sentence(text, 0, 4).budget(), 1);
  EXPECT_EQ(
      whole(text).cost_of(std::vector<Edit>{{"spacing", 0, 4, "wo rd"}, {"addition", 7, 11, "so, word"}}), 3);
}

TEST(EditShrinker, LeavesOnlyTheEditsThatAreNeeded) {
  expect_property(100, [](std::uint64_t seed) {
    Random random(seed);
    Mutant faulty;
    std::vector<Edit> needed;
    for (std::size_t i = 0, count = random.between(1, 30); i < count; ++i) {
      faulty.edits.push_back({"", i, i + 1});
      if (random.chance(0.15) || (needed.empty() && i + 1 == count)) needed.push_back(faulty.edits.back());
    }
    EditShrinker shrinker(faulty);
    while (const std::optional<Mutant> candidate = shrinker.propose())
      shrinker.hear(*candidate, std::ranges::all_of(needed, [&](const Edit& edit) {
        return contains(candidate->edits, edit);
      }));
    RC_ASSERT(shrinker.trail().back().edits == needed);
  });
}

at::Tensor gaussian(std::int64_t rows, std::int64_t columns, std::uint64_t seed) {
  Random random(seed);
  at::Tensor values = at::empty({rows, columns});
  std::generate_n(values.data_ptr<float>(), values.numel(), [&] { return random.normal(); });
  return values;
}

TEST(Directions, ARowIsNewBeyondTheAngularDistance) {
  // 0.5 is the distance between directions that are 28.96° apart.
  const auto at_degrees = [](double degrees, double length) {
    return length *
           real_list(std::array{std::cos(degrees / 57.29578), std::sin(degrees / 57.29578)}).to(at::kFloat);
  };
  Directions directions(2, 0.5, false, 0);
  EXPECT_EQ(directions.add_new(at::stack({at_degrees(0, 1), at_degrees(28, 9), at_degrees(30, 0.1),
                                          at_degrees(50, 1), at_degrees(0, 0), at_degrees(0, 0)})),
            (std::vector{true, false, true, false, true, false}));
}

TEST(Directions, HashingFindsNearlyAllThatExactSearchDoesAndNothingElse) {
  const at::Tensor members = gaussian(3000, 16, 1);
  const at::Tensor queries = members + 0.5 * gaussian(3000, 16, 2);
  Directions exact(16, 0.5, false, 0);
  Directions hashed(16, 0.5, true, 0);
  exact.add(members);
  hashed.add(members);
  const std::vector<bool> truth = exact.has_near(queries);
  const std::vector<bool> found = hashed.has_near(queries);
  EXPECT_GT(std::ranges::count(truth, true), 1000);
  EXPECT_GT(std::ranges::count(truth, false), 500);
  EXPECT_GE(100 * std::ranges::count(found, true), 95 * std::ranges::count(truth, true));
  EXPECT_TRUE(std::ranges::equal(found, truth, std::less_equal()));
}

TEST(Clustering, EachClusterGivesOneSeed) {
  const at::Tensor rows = (20 * gaussian(4, 30, 1)).repeat_interleave(25, 0) + gaussian(100, 30, 2);
  Random random(1);
  for (const at::Tensor& points : {principal_projection(rows, 2), random_projection(rows, 8, random)}) {
    std::vector<std::int64_t> chosen = representatives(points, 4, random);
    for (std::int64_t& row : chosen) row /= 25;
    EXPECT_EQ(chosen, (std::vector<std::int64_t>{0, 1, 2, 3}));
  }
  EXPECT_EQ(representatives(at::ones({5, 2}), 10, random).size(), 1);
}

TEST(Conductance, TheNodesAreThoseOfGaussAndLegendre) {
  const double offset = std::sqrt(0.6) / 2;
  EXPECT_TRUE(gauss_legendre_nodes(3).allclose(real_list(std::array{0.5 - offset, 0.5, 0.5 + offset})));
}

}  // namespace
}  // namespace jostle::model
