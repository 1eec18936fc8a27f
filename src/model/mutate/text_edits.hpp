// The changes to a word that keep a text's meaning. docs/scoring.md lists them.
#pragma once

#include <unordered_set>

#include "model/mutate/lexicon.hpp"
#include "model/mutate/sentence.hpp"

namespace jostle::model {

/// Where an edit is to be made, and what it may draw on.
struct Site {
  const Sentence& sentence;
  std::size_t position;
  const Substitutes& synonyms;
  /// Words that a slip of the fingers must not spell, since a reader would take them at face value.
  const std::unordered_set<std::string>& vocabulary;
  Random& random;

  const Word& word() const { return sentence.words()[position]; }
  /// One without any text if there is none.
  const Word& neighbour(int offset) const;
};

struct EditKind {
  std::string name;
  /// Nothing if the word has no room for this kind. The edit covers whole words.
  std::optional<Edit> (*draw)(const Site&);
  /// What people would call it and its like.
  std::string family;
};

/// The name itself for a kind that there is not.
std::string family_of_edit(const std::string& kind);

/// Those that `--set mutations` names, or all that people type. Throws InputError.
std::vector<EditKind> chosen_edit_kinds(const Tunables& tunables);

/// Nothing unless it changes the text and keeps its negations.
std::optional<Edit> draw_edit(const EditKind& kind, const Site& site);

}  // namespace jostle::model
