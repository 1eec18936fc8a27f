// The words that text mutation knows. All are in small letters.
#pragma once

#include <unordered_map>

#include "base/files.hpp"

namespace jostle::model {

bool is_negation(std::string_view word);

/// For each word or phrase, those that may stand for it.
using Substitutes = std::unordered_map<std::string, std::vector<std::string>>;

/// "it is" for "it's", and the reverse. None holds a negation.
const Substitutes& contractions();
/// First names of the same sex, cities for cities, and countries for countries.
const Substitutes& names_and_places();
/// What people write for a word that sounds the same, such as "there" for "their".
const Substitutes& homophones();

/// Such as "thru" for "through".
const Substitutes& shorthands();

/// Some letters, and what is often written for them. A $ is the end of a word.
const std::vector<std::pair<std::string, std::string>>& spelling_mistakes();

/// Those that hold in nearly every context, and the spellings of Britain and America.
const Substitutes& common_synonyms();

/// A table whose rows each have a word and then its synonyms, or a folder with WordNet's index files. Of
/// WordNet it takes the words that share their commonest sense. Throws InputError.
Substitutes read_synonyms(const fs::path& path);

}  // namespace jostle::model
