#include "model/mutate/lexicon.hpp"

#include "base/errors.hpp"
#include "base/text.hpp"
#include "model/data/table.hpp"
#include "model/data/text_file.hpp"

namespace jostle::model {
namespace {

void add_group(Substitutes& substitutes, const std::vector<std::string>& group) {
  for (const std::string& word : group) {
    for (const std::string& other : group) {
      if (other != word) substitutes[word].push_back(other);
    }
  }
}

/// Groups end with a semicolon, and their members with a comma.
Substitutes groups_in(std::string_view text) {
  Substitutes substitutes;
  for (const std::string& group : split(text, ";")) add_group(substitutes, split(group, ","));
  return substitutes;
}

/// A line of an index has a word, some counts, and the word's senses with the commonest first.
Substitutes read_wordnet(const fs::path& folder) {
  // For each word, how many of its senses were seen in texts as its commonest part of speech, and the first.
  std::map<std::string, std::pair<double, std::string>> senses;
  for (const std::string part : {"adj", "adv", "noun", "verb"}) {
    for (const std::string& line : split(read_text(folder / ("index." + part)), "\n")) {
      const std::vector<std::string> fields = split(line, " ");
      if (line.starts_with(' ') || fields.size() < 7 || mentions(fields[0], "_")) continue;
      const double count = parse_number(fields[2]).value_or(0);
      if (count < 1 || count + 6 > static_cast<double>(fields.size())) continue;
      const std::size_t first = fields.size() - static_cast<std::size_t>(count);
      const double seen = parse_number(fields[first - 1]).value_or(0);
      if (seen > senses[fields[0]].first) senses[fields[0]] = {seen, part + fields[first]};
    }
  }
  std::map<std::string, std::vector<std::string>> groups;
  for (const auto& [word, sense] : senses) {
    // The shortest are mostly symbols, such as "in" for an inch.
    if (sense.first > 0 && word.size() > 3) groups[sense.second].push_back(word);
  }
  Substitutes substitutes;
  for (const auto& [sense, group] : groups) add_group(substitutes, group);
  return substitutes;
}

bool heads_synonyms(const std::string& heading) { return lower_case(heading).starts_with("synonym"); }

/// The column that is headed as the word, or else the first that holds no synonyms.
std::size_t word_column(const Row& header) {
  const Row headings{"word", "term", "lemma", "headword"};
  auto found = std::ranges::find_first_of(header, headings, {}, lower_case);
  if (found == header.end()) found = std::ranges::find_if_not(header, heads_synonyms);
  return found == header.end() ? 0 : found - header.begin();
}

Substitutes read_synonym_table(const fs::path& path) {
  Table table = Table::likeliest(path);
  table.take_header([](const Row& row) {
    return std::ssize(row) - std::ranges::count(row, "") > 1 && std::ranges::any_of(row, heads_synonyms);
  });
  const std::size_t key = word_column(table.header);
  Substitutes substitutes;
  const auto reader = table.read();
  for (Row row; reader->next(row);) {
    std::ranges::transform(row, row.begin(), lower_case);
    if (cell(row, key).empty()) continue;
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string heading = cell(table.header, column);
      if (column == key || !(heading.empty() ? column > key : heads_synonyms(heading))) continue;
      for (const std::string& word : split(row[column], ",;|")) {
        if (!one_line(word).empty()) substitutes[row[key]].push_back(one_line(word));
      }
    }
  }
  return substitutes;
}

}  // namespace

bool is_negation(std::string_view word) {
  static const std::vector<std::string> negations = split(
      "no not never none nothing nobody noone nowhere nor neither cannot without hardly barely scarcely "
      "rarely seldom non nope nt aint arent cant couldnt didnt doesnt dont hadnt hasnt havent isnt mustnt "
      "neednt shouldnt wasnt werent wont wouldnt "
      "nicht nichts nie niemals niemand kein keine keinen keinem keiner keines ohne ne pas jamais rien "
      "aucun aucune sans ni nunca nada nadie jamás ningún ninguna ninguno sin tampoco não nem sem mai "
      "niente nessuno senza niet geen nooit "
      "не нет ни никогда без 不 没 沒 无 無 非 未 别 別",
      " ");
  // French has "n'est".
  return contains(negations, word) || word.ends_with("n't") || word.ends_with("n’t") ||
         word.starts_with("n'") || word.starts_with("n’");
}

const Substitutes& contractions() {
  static const Substitutes all = groups_in(
      "i am,i'm;you are,you're;we are,we're;they are,they're;it is,it's;that is,that's;there is,there's;"
      "what is,what's;he is,he's;she is,she's;i will,i'll;you will,you'll;we will,we'll;they will,they'll;"
      "it will,it'll;i have,i've;you have,you've;we have,we've;they have,they've;i would,i'd;"
      "could have,could've;would have,would've;should have,should've");
  return all;
}

const Substitutes& names_and_places() {
  static const Substitutes all = groups_in(
      "james,john,robert,michael,david,richard,thomas,daniel,paul,george,steven,peter,kevin,brian,eric,"
      "adam,tom,chris,carlos,ahmed,luis,omar,ivan,kenji,rahul,jamal;mary,jennifer,linda,elizabeth,susan,"
      "jessica,sarah,karen,lisa,nancy,emily,laura,anna,julia,emma,maria,kate,fatima,aisha,yuki,priya,olga,"
      "keisha,sofia;london,paris,berlin,madrid,rome,tokyo,chicago,boston,seattle,toronto,sydney,moscow,"
      "beijing,mumbai,cairo,lagos,nairobi,dublin,vienna,lisbon;france,germany,spain,italy,japan,india,"
      "brazil,canada,mexico,australia,russia,egypt,nigeria,kenya,ireland,sweden,poland,argentina");
  return all;
}

const Substitutes& common_synonyms() {
  static const Substitutes all = groups_in(
      "film,movie;films,movies;story,tale;stories,tales;perhaps,maybe;almost,nearly;often,frequently;"
      "sometimes,occasionally;usually,normally;completely,entirely,totally;really,truly;quickly,rapidly;"
      "big,large;huge,enormous;begin,start;begins,starts;seems,appears;seem,appear;buy,purchase;"
      "bought,purchased;kids,children;kid,child;everyone,everybody;someone,somebody;anyone,anybody;"
      "among,amongst;toward,towards;especially,particularly;mostly,mainly,largely;awful,terrible,dreadful;"
      "wonderful,marvelous,splendid;excellent,superb;boring,tedious,dull;amusing,entertaining;"
      "smart,clever,intelligent;stupid,dumb;silly,foolish;beautiful,lovely,gorgeous;strange,odd,weird;"
      "scary,frightening;annoying,irritating;amazing,astonishing;difficult,tough;mistake,error;"
      "mistakes,errors;cheap,inexpensive;fast,quick");
  return all;
}

Substitutes read_synonyms(const fs::path& path) {
  std::error_code error;
  const fs::path inner = fs::is_directory(path / "dict", error) ? path / "dict" : path;
  Substitutes substitutes = fs::is_directory(path, error) ? read_wordnet(inner) : read_synonym_table(path);
  if (substitutes.empty()) throw InputError("{}: no row has a word and then a synonym", path.string());
  return substitutes;
}

}  // namespace jostle::model
