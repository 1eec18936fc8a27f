#include "model/mutate/text_edits.hpp"

#include <fmt/ranges.h>

#include "base/errors.hpp"
#include "graph/graph.hpp"

namespace jostle::model {
namespace {

using Characters = std::vector<std::string_view>;
using Drawn = std::optional<Edit>;

Edit replacing(const Word& word, std::string text) { return {"", word.begin, word.end, std::move(text)}; }
Edit with_letters(const Word& word, const std::string& letters) {
  return replacing(word, word.before + letters + word.after);
}
std::string joined(const Characters& characters) { return fmt::to_string(fmt::join(characters, "")); }

/// Nothing if the slip spells another word.
Drawn slip(const Site& site, const Characters& characters) {
  const std::string letters = joined(characters);
  return site.vocabulary.contains(in_small_letters(letters)) ? Drawn() : with_letters(site.word(), letters);
}

/// The keys that touch a letter's on a QWERTY keyboard.
std::string keys_around(std::string_view letter) {
  constexpr std::array<std::string_view, 3> rows{"qwertyuiop", "asdfghjkl", "zxcvbnm"};
  std::string keys;
  for (int row = 0; row < 3; ++row) {
    const std::size_t column = rows[row].find(lower_case(letter));
    if (column == std::string::npos) continue;
    for (const auto& [down, across] : {std::pair{0, -1}, {0, 1}, {-1, 0}, {-1, 1}, {1, -1}, {1, 0}}) {
      if (row + down >= 0 && row + down < 3 && column + across < rows[row + down].size())
        keys += rows[row + down][column + across];
    }
  }
  return in_case_of(letter, "a") == "A" ? in_capitals(keys) : keys;
}

/// A letter is doubled, missed, or joined or replaced by the key beside it. The first and the last stay, and
/// a short word keeps all of its letters, so that it can still be read.
Drawn typo(const Site& site) {
  Characters letters = characters_of(site.word().letters);
  if (letters.size() < 3) return {};
  const auto at = letters.begin() + site.random.between(1, std::ssize(letters) - 2);
  const std::string keys = keys_around(*at);
  const std::string_view key = keys.empty() ? *at : std::string_view(&site.random.pick(keys), 1);
  switch (site.random.between(0, letters.size() == 3 ? 0 : (letters.size() == 4 ? 1 : 3))) {
    case 0:
      letters.insert(at, std::string_view(*at));
      break;
    case 1:
      letters.insert(at + site.random.between(0, 1), key);
      break;
    case 2:
      *at = key;
      break;
    default:
      letters.erase(at);
  }
  return slip(site, letters);
}

Drawn swapped_letters(const Site& site) {
  Characters letters = characters_of(site.word().letters);
  if (letters.size() < 4) return {};
  const std::int64_t at = site.random.between(1, std::ssize(letters) - 3);
  std::swap(letters[at], letters[at + 1]);
  return slip(site, letters);
}

Drawn other_case(const Site& site) {
  const std::string small = in_small_letters(site.word().letters);
  return with_letters(site.word(), site.random.one_of({small, in_capitals(small), in_case_of("Aa", small)}));
}

Drawn look_alike(const Site& site) {
  // Each is followed by its twin in Cyrillic.
  static const Characters twins = characters_of("aаcсeеiіjјoоpрsѕxхyуAАBВCСEЕHНKКMМOОPРTТXХ");
  Characters letters = characters_of(site.word().letters);
  for (const std::int64_t at : site.random.permutation(std::ssize(letters))) {
    const auto found = std::ranges::find(twins, letters[at]);
    if (found == twins.end()) continue;
    letters[at] = twins[(found - twins.begin()) ^ 1];
    return with_letters(site.word(), joined(letters));
  }
  return {};
}

/// Never a question mark, which would change what is said.
Drawn punctuation(const Site& site) {
  const Word& word = site.word();
  const std::string whole = word.whole();
  const bool is_last = site.neighbour(1).whole().empty();
  if (whole.ends_with(',') || (is_last && !mentions(whole, "..") && !mentions(whole, "?") &&
                               (whole.ends_with('.') || whole.ends_with('!')))) {
    const std::string mark = whole.ends_with(',') ? "" : site.random.one_of({"", ".", "!", "..."});
    Edit edit = replacing(word, whole.substr(0, whole.size() - 1) + mark);
    // A mark that stood alone takes its space along.
    if (edit.text.empty() && site.neighbour(-1).end + 1 == word.begin && site.position > 0) --edit.begin;
    return edit;
  }
  if (const std::size_t at = whole.find('\''); at != std::string::npos)
    return replacing(word, std::string(whole).replace(at, 1, "’"));
  if (word.letters.empty() || !word.after.empty()) return {};
  const bool ends_clause = contains(std::array{"and", "but", "or", "which", "although", "because", "while"},
                                    site.neighbour(1).whole());
  return is_last || ends_clause ? replacing(word, whole + (is_last ? "." : ",")) : Drawn();
}

/// A space is doubled, missed, or slips into a long word.
Drawn spacing(const Site& site) {
  const Word& word = site.word();
  const Word& next = site.neighbour(1);
  Characters letters = characters_of(word.letters);
  const std::int64_t choice = site.random.between(0, 2);
  if (choice == 0 && letters.size() > 5) {
    letters.insert(letters.begin() + site.random.between(2, std::ssize(letters) - 2), " ");
    return with_letters(word, joined(letters));
  }
  if (next.begin <= word.end) return {};
  if (choice == 1) return replacing(word, word.whole() + " ");
  const std::string both = word.whole() + next.whole();
  // "1 2" is not "12", nor "a part" "apart".
  if (word.letters.empty() || site.vocabulary.contains(in_small_letters(word.letters + next.letters)))
    return {};
  return Edit{"", word.begin, next.end, both};
}

Drawn substitute(const Site& site, const Substitutes& substitutes) {
  const std::string& letters = site.word().letters;
  const auto found = substitutes.find(in_small_letters(letters));
  if (found == substitutes.end()) return {};
  const std::string& other = site.random.pick(found->second);
  const auto takes_an = [](const std::string& word) { return mentions("aeiou", word.substr(0, 1)); };
  if (contains(std::array{"a", "an"}, lower_case(site.neighbour(-1).whole())) &&
      takes_an(other) != takes_an(found->first))
    return {};
  // Part of a compound, such as the "big" of "big-budget", has no other spelling.
  if (site.word().before.ends_with('-') || site.word().after.starts_with('-')) return {};
  return with_letters(site.word(), in_case_of(letters, other));
}

Drawn contraction(const Site& site) {
  const Word& word = site.word();
  const Word& next = site.neighbour(1);
  // "It's been" is short for "it has been".
  if (contains(std::array{"been", "got", "had", "better"}, lower_case(next.letters))) return {};
  const auto found =
      contractions().find(in_small_letters(word.letters + word.after + " " + next.before + next.letters));
  if (found == contractions().end()) return substitute(site, contractions());
  // A clause cannot end in one.
  if (!next.after.empty() || site.neighbour(2).letters.empty()) return {};
  return Edit{"", word.begin, next.end, word.before + in_case_of(word.letters, found->second.front())};
}

/// A word without an opinion, before a sentence.
Drawn addition(const Site& site) {
  const Word& word = site.word();
  const std::string previous = site.neighbour(-1).whole();
  const bool starts_sentence =
      word.begin == 0 || (previous.size() != 3 &&
                          (previous.ends_with('.') || previous.ends_with('!') || previous.ends_with('?')));
  if (!starts_sentence || word.letters.empty() || !word.before.empty()) return {};
  const std::string filler = site.random.one_of(
      {"well,", "so,", "anyway,", "now,", "um,", "btw,", "also,", "overall,", "basically,", "honestly,"});
  return replacing(word, in_case_of(word.letters, filler) + " " + word.whole());
}

/// As someone spells who goes by the sound.
Drawn misspelling(const Site& site) {
  const std::string small = in_small_letters(site.word().letters);
  if (small.size() < 6) return {};
  Names spellings;
  for (const auto& [right, wrong] : spelling_mistakes()) {
    const std::string whole = small + "$";
    for (std::size_t at = whole.find(right, 1); at != std::string::npos; at = whole.find(right, at + 1))
      spellings.push_back(replaced(std::string(whole).replace(at, right.size(), wrong), "$", ""));
  }
  if (spellings.empty()) return {};
  const std::string spelt = in_case_of(site.word().letters, site.random.pick(spellings));
  return slip(site, characters_of(spelt));
}

bool is_bare(const Word& word) { return !word.letters.empty() && word.before.empty() && word.after.empty(); }

/// An article is left out, as in haste. "A few" and "few" are near to opposites.
Drawn omission(const Site& site) {
  const Word& word = site.word();
  const Word& next = site.neighbour(1);
  if (!is_bare(word) || !contains(std::array{"a", "an", "the"}, lower_case(word.letters)) ||
      word.letters == "A" || next.letters.empty() ||
      contains(std::array{"few", "little", "least", "most"}, lower_case(next.letters)))
    return {};
  return Edit{"", word.begin, next.end, next.whole()};
}

/// A small word is typed twice.
Drawn repetition(const Site& site) {
  const Word& word = site.word();
  constexpr std::array small_words{"the", "a",   "an",   "of",   "to", "in", "and",
                                   "is",  "for", "with", "that", "on", "as", "it"};
  if (!is_bare(word) || !contains(small_words, word.letters)) return {};
  return replacing(word, word.letters + " " + word.letters);
}

/// On one side of a pair, another name would be of someone else.
Drawn other_name(const Site& site) {
  return site.sentence.is_pair() ? Drawn() : substitute(site, names_and_places());
}

const std::vector<EditKind> edit_kinds{
    {"typo", typo, "a typo"},
    {"swap", swapped_letters, "a typo"},
    {"spacing", spacing, "a typo"},
    {"case", other_case, "letter case"},
    {"punctuation", punctuation, "punctuation"},
    {"misspelling", misspelling, "a misspelling"},
    {"homophone", [](const Site& site) { return substitute(site, homophones()); }, "a homophone"},
    {"shorthand", [](const Site& site) { return substitute(site, shorthands()); }, "shorthand"},
    {"contraction", contraction, "a contraction"},
    {"name", other_name, "another name"},
    {"synonym", [](const Site& site) { return substitute(site, site.synonyms); }, "a synonym"},
    {"addition", addition, "a filler word"},
    {"omission", omission, "a missing article"},
    {"repetition", repetition, "a doubled word"},
    // Nobody types this one by accident, so it is drawn only when it is named.
    {"look-alike", look_alike, "a look-alike letter"},
};

}  // namespace

const Word& Site::neighbour(int offset) const {
  static const Word none{};
  return position + offset < sentence.words().size() ? sentence.words()[position + offset] : none;
}

std::vector<EditKind> chosen_edit_kinds(const Tunables& tunables) {
  std::vector<EditKind> kinds;
  for (const std::string& name : tunables.words(mutations_setting)) {
    const auto found = std::ranges::find(edit_kinds, name, &EditKind::name);
    if (found == edit_kinds.end())
      throw InputError("--set mutations: '{}' is not one of those for texts: {}", name,
                       fmt::join(map_to_vector(edit_kinds, &EditKind::name), ", "));
    kinds.push_back(*found);
  }
  return kinds.empty() ? std::vector(edit_kinds.begin(), edit_kinds.end() - 1) : kinds;
}

std::string family_of_edit(const std::string& kind) {
  const auto found = std::ranges::find(edit_kinds, kind, &EditKind::name);
  return found == edit_kinds.end() ? kind : found->family;
}

std::optional<Edit> draw_edit(const EditKind& kind, const Site& site) {
  std::optional<Edit> edit = kind.draw(site);
  if (!edit || edit->text == site.word().whole() || !site.sentence.keeps_negations(*edit) ||
      !site.sentence.keeps_pair(*edit))
    return std::nullopt;
  edit->kind = kind.name;
  return edit;
}

}  // namespace jostle::model
