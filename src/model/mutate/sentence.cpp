#include "model/mutate/sentence.hpp"

#include <utf8proc.h>

#include <ranges>

#include "model/data/dataset.hpp"
#include "model/mutate/lexicon.hpp"

namespace jostle::model {
namespace {

/// The first code point, and its bytes. A byte that is no UTF-8 stands for itself.
std::pair<std::int32_t, std::size_t> first_point(std::string_view text) {
  std::int32_t point = 0;
  const auto length =
      utf8proc_iterate(reinterpret_cast<const std::uint8_t*>(text.data()), std::ssize(text), &point);
  return length > 0 ? std::pair(point, static_cast<std::size_t>(length)) : std::pair(0xFFFD, std::size_t{1});
}

std::string mapped(std::string_view text, std::int32_t (*map)(std::int32_t)) {
  std::string result;
  while (!text.empty()) {
    const auto [point, length] = first_point(text);
    std::array<std::uint8_t, 4> bytes{};
    result.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(map(point), bytes.data()));
    text.remove_prefix(length);
  }
  return result;
}

bool is_letter(std::string_view character) {
  return utf8proc_category_string(first_point(character).first)[0] == 'L';
}
bool is_space(std::string_view character) {
  return character.front() == pair_break ||
         utf8proc_category(first_point(character).first) == UTF8PROC_CATEGORY_ZS;
}
bool is_apostrophe(std::string_view character) { return character == "'" || character == "’"; }

/// Chinese and Japanese are wide. So is Korean, which has spaces.
bool stands_alone(std::string_view character) {
  const std::int32_t point = first_point(character).first;
  return is_letter(character) && utf8proc_charwidth(point) == 2 && (point < 0xAC00 || point > 0xD7AF);
}

/// The runs of letters, with the apostrophes inside them, but not the names of tags and entities.
std::vector<std::string_view> runs_in(std::string_view word) {
  const std::vector<std::string_view> characters = characters_of(word);
  std::vector<std::string_view> runs;
  bool is_inside = false;
  for (std::size_t i = 0; i < characters.size(); ++i) {
    const bool joins = is_inside && is_apostrophe(characters[i]) && i + 1 < characters.size() &&
                       is_letter(characters[i + 1]);
    const bool was_inside = std::exchange(is_inside, joins || is_letter(characters[i]));
    if (is_inside && !was_inside) runs.push_back(characters[i].substr(0, 0));
    if (is_inside) runs.back() = {runs.back().data(), runs.back().size() + characters[i].size()};
  }
  std::erase_if(runs, [&](std::string_view run) {
    const std::string_view before = word.substr(0, run.data() - word.data());
    return before.ends_with('<') || before.ends_with("</") || (before.ends_with('&') && mentions(word, ";"));
  });
  return runs;
}

Word word_at(std::string_view text, std::size_t begin, std::size_t end) {
  const std::string_view whole = text.substr(begin, end - begin);
  const std::vector<std::string_view> runs = runs_in(whole);
  Word word{begin, end, std::string(whole)};
  word.negates =
      std::ranges::any_of(runs, [](std::string_view run) { return is_negation(in_small_letters(run)); });
  if (runs.empty() || whole.find_first_of("0123456789@=_") != std::string::npos || mentions(whole, "://") ||
      whole.starts_with("www."))
    return word;
  const std::string_view longest = std::ranges::max(runs, {}, &std::string_view::size);
  word.before = whole.substr(0, longest.data() - whole.data());
  word.letters = longest;
  word.after = whole.substr(word.before.size() + longest.size());
  return word;
}

}  // namespace

std::vector<std::string_view> characters_of(std::string_view text) {
  std::vector<std::string_view> characters;
  std::int32_t previous = 0;
  std::int32_t state = 0;
  for (std::size_t at = 0; at < text.size();) {
    const auto [point, length] = first_point(text.substr(at));
    if (at == 0 || utf8proc_grapheme_break_stateful(previous, point, &state))
      characters.push_back(text.substr(at, 0));
    characters.back() = {characters.back().data(), characters.back().size() + length};
    previous = point;
    at += length;
  }
  return characters;
}

std::string in_capitals(std::string_view text) { return mapped(text, utf8proc_toupper); }
std::string in_small_letters(std::string_view text) { return mapped(text, utf8proc_tolower); }

std::string in_case_of(std::string_view model, const std::string& word) {
  if (model.empty() || word.empty() || utf8proc_isupper(first_point(model).first) == 0) return word;
  if (model.size() > first_point(model).second && in_capitals(model) == model) return in_capitals(word);
  const std::size_t first = first_point(word).second;
  return in_capitals(word.substr(0, first)) + word.substr(first);
}

std::vector<Word> split_words(std::string_view text) {
  std::vector<Word> words;
  std::size_t begin = 0;
  const auto close = [&](std::size_t end, std::size_t next) {
    if (end > begin) words.push_back(word_at(text, begin, end));
    begin = next;
  };
  for (const std::string_view character : characters_of(text)) {
    const std::size_t at = character.data() - text.data();
    if (is_space(character)) close(at, at + character.size());
    if (!stands_alone(character)) continue;
    close(at, at);
    close(at + character.size(), at + character.size());
  }
  close(text.size(), text.size());
  for (std::size_t i = 1; i < words.size(); ++i) {
    const std::string next = lower_case(words[i].whole());
    const bool is_ending = next.starts_with("n't") || next.starts_with("n’t");
    // Some data sets write "don 't" or "don ' t".
    const bool is_lone_t = (next == "'t" || next == "t") && (next == "'t" || words[i - 1].whole() == "'");
    if (!is_ending && !is_lone_t) continue;
    for (std::size_t back = 0; back <= std::min<std::size_t>(next == "t" ? 2 : 1, i); ++back)
      words[i - back].negates = true;
  }
  return words;
}

Sentence::Sentence(std::string_view text, std::size_t begin, std::size_t end)
    : text_(text), words_(split_words(text)) {
  std::erase_if(words_, [&](const Word& word) { return word.begin < begin || word.end > end; });
  budget_ = std::max<std::int64_t>(
      std::ranges::count_if(words_, [](const Word& word) { return !word.letters.empty(); }) / 10, 1);
}

std::int64_t Sentence::cost_of(std::span<const Edit> edits) const {
  std::int64_t cost = 0;
  for (const Edit& edit : edits) {
    const std::string_view old = text_.substr(edit.begin, edit.end - edit.begin);
    const bool only_adds = edit.text.ends_with(fmt::format(" {}", old));
    cost += std::max({std::ssize(split_words(old)), std::ssize(split_words(edit.text)) - (only_adds ? 1 : 0),
                      std::ptrdiff_t{1}});
  }
  return cost;
}

bool Sentence::is_pair() const { return text_.find(pair_break) != std::string::npos; }

bool Sentence::keeps_pair(const Edit& edit) const {
  return text_.substr(edit.begin, edit.end - edit.begin).find(pair_break) == std::string::npos;
}

bool Sentence::keeps_negations(const Edit& edit) const {
  return std::ranges::none_of(split_words(edit.text), &Word::negates) &&
         std::ranges::none_of(words_, [&](const Word& word) {
           return word.negates && edit.overlaps({"", word.begin, word.end});
         });
}

std::vector<Edit> in_order(std::vector<Edit> edits) {
  std::ranges::sort(edits, {}, &Edit::begin);
  return edits;
}

std::string with_edits(std::string_view text, const std::vector<Edit>& edits) {
  std::string result(text);
  for (const std::vector<Edit> ordered = in_order(edits); const Edit& edit : std::views::reverse(ordered))
    result.replace(edit.begin, edit.end - edit.begin, edit.text);
  return result;
}

}  // namespace jostle::model
