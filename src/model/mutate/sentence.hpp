#pragma once

#include "model/mutate/mutant.hpp"

namespace jostle::model {

/// What a reader takes for one character each, such as a letter with its accents or a flag.
std::vector<std::string_view> characters_of(std::string_view text);
/// By Unicode's simple mappings.
std::string in_capitals(std::string_view text);
std::string in_small_letters(std::string_view text);
/// `word` in capitals, or with a first capital, if `model` has them.
std::string in_case_of(std::string_view model, const std::string& word);

/// What lies between two spaces. Each character of a script that has no spaces is one too.
struct Word {
  std::size_t begin;
  std::size_t end;
  /// Its longest run of letters, and what is around that. Markup, numbers and addresses are all `before`.
  std::string before;
  std::string letters;
  std::string after;
  /// Whether it is a negation, or the "ca" of "ca n't".
  bool negates = false;

  std::string whole() const { return before + letters + after; }
};

std::vector<Word> split_words(std::string_view text);

/// The part of a text that a model reads, as words.
class Sentence {
 public:
  /// `text` must outlive it. A word that reaches past the bytes from `begin` to `end` is left out.
  Sentence(std::string_view text, std::size_t begin, std::size_t end);

  const std::vector<Word>& words() const { return words_; }
  /// How many words may change: a tenth of those with letters, and at least one.
  std::int64_t budget() const { return budget_; }
  /// The words that the edits remove or those that they leave, whichever are more.
  std::int64_t cost_of(std::span<const Edit> edits) const;
  bool is_pair() const;
  /// Whether the edit stays on one side of a pair.
  bool keeps_pair(const Edit& edit) const;

  /// Whether the edit leaves every negation alone, and makes none.
  bool keeps_negations(const Edit& edit) const;

 private:
  std::string_view text_;
  std::vector<Word> words_;
  std::int64_t budget_;
};

/// The same edits from left to right.
std::vector<Edit> in_order(std::vector<Edit> edits);
std::string with_edits(std::string_view text, const std::vector<Edit>& edits);

}  // namespace jostle::model
