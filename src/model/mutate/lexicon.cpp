#include "model/mutate/lexicon.hpp"

#include "base/errors.hpp"
#include "base/lists.hpp"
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

/// The same, where only the first of a group is replaced.
Substitutes first_of_groups_in(std::string_view text) {
  Substitutes substitutes;
  for (const std::string& group : split(text, ";")) {
    const Names words = split(group, ",");
    substitutes[words.front()].assign(words.begin() + 1, words.end());
  }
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

const Substitutes& homophones() {
  static const Substitutes all = first_of_groups_in(
      "their,there;there,their;they're,their;your,you're;you're,your;its,it's;it's,its;than,then;too,to;"
      "whose,who's;who's,whose;lose,loose;losing,loosing;affect,effect;effect,affect;whether,weather;"
      "piece,peace;role,roll;whole,hole;waste,waist;break,brake;accept,except;quite,quiet;were,where;"
      "write,right;hear,here;knew,new;sense,since;plain,plane;principal,principle;bear,bare;course,coarse;"
      "through,threw;weak,week;passed,past;advice,advise;breathe,breath;led,lead;sight,site");
  return all;
}

const Substitutes& shorthands() {
  static const Substitutes all = first_of_groups_in(
      "you,u;your,ur;you're,ur;are,r;and,&;with,w/;because,bc,cuz;through,thru;though,tho;although,altho;"
      "people,ppl;please,pls,plz;thanks,thx;about,abt;really,rly;probably,prob,prolly;definitely,def;"
      "something,smth;very,v;before,b4;between,btwn;tonight,tonite;favorite,fave,fav;minutes,mins;hours,hrs;"
      "years,yrs;them,'em;okay,ok;television,tv;information,info;versus,vs;two,2;three,3;four,4;"
      "five,5;ten,10;first,1st;second,2nd;third,3rd");
  return all;
}

const std::vector<std::pair<std::string, std::string>>& spelling_mistakes() {
  static const auto all = map_to_vector(
      split("ie,ei;ei,ie;ll,l;ss,s;pp,p;rr,r;mm,m;nn,n;tt,t;cc,c;ff,f;ful$,full$;ence$,ance$;ance$,ence$;"
            "ent$,ant$;ant$,ent$;able$,ible$;ible$,able$;ely$,ly$;ally$,ly$;ious$,ous$;sion$,tion$;ary$,ery$;"
            "ery$,ary$;itely$,ately$;ph,f;eau,eu;sc,s;ing$,in$;ize$,ise$;or$,er$;ar$,er$",
            ";"),
      [](const std::string& group) { return std::pair(split(group, ",").at(0), split(group, ",").at(1)); });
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
      "mistakes,errors;cheap,inexpensive;fast,quick;although,though;until,till;certainly,definitely;"
      "obviously,clearly;simply,merely;extremely,exceedingly;utterly,absolutely;ultimately,eventually;"
      "immediately,instantly;suddenly,abruptly;constantly,continually;basically,essentially;"
      "somewhat,slightly;surprisingly,unexpectedly;unfortunately,sadly,regrettably;fortunately,luckily;"
      "beautifully,gorgeously;badly,poorly;deeply,profoundly;painfully,excruciatingly;exactly,precisely;"
      "approximately,roughly;happy,glad;sad,unhappy;angry,furious;afraid,scared;tired,weary;rich,wealthy;"
      "famous,renowned;small,tiny;entire,whole;main,principal;important,significant;necessary,essential;"
      "ordinary,commonplace;unusual,uncommon;obvious,evident;complex,complicated;simple,straightforward;"
      "correct,accurate;false,untrue;genuine,authentic;honest,sincere;brave,courageous;calm,serene;"
      "polite,courteous;rude,impolite;helpful,useful;reliable,dependable;expensive,costly,pricey;"
      "delicious,tasty;dirty,filthy;noisy,loud;slow,sluggish;broken,faulty;careless,sloppy;clumsy,awkward;"
      "ugly,hideous;horrible,horrid;disgusting,revolting;ridiculous,ludicrous,absurd;pointless,senseless;"
      "useless,worthless;mediocre,middling;bland,insipid;shallow,superficial;predictable,formulaic;"
      "stale,trite,hackneyed;pretentious,pompous;tiresome,wearisome;confusing,bewildering;"
      "disappointing,underwhelming;depressing,dispiriting;bleak,grim,dismal;creepy,eerie;"
      "disturbing,unsettling;weak,feeble;flawed,imperfect;messy,untidy;uneven,patchy;lifeless,listless;"
      "forgettable,unmemorable;unpleasant,disagreeable;fantastic,terrific,fabulous;brilliant,dazzling;"
      "remarkable,extraordinary;impressive,striking;stunning,breathtaking;charming,delightful;"
      "pleasant,enjoyable;satisfying,gratifying;interesting,intriguing;fascinating,captivating;"
      "compelling,gripping,riveting;engrossing,absorbing;exciting,thrilling;funny,comical;"
      "hilarious,uproarious;witty,droll;touching,poignant;powerful,potent;lively,spirited;vivid,vibrant;"
      "elegant,graceful;subtle,understated;inventive,imaginative,creative;talented,gifted;skillful,adept;"
      "thoughtful,reflective;insightful,perceptive;memorable,unforgettable;flawless,impeccable;"
      "convincing,persuasive;believable,credible,plausible;refreshing,invigorating;inspiring,uplifting;"
      "heartfelt,earnest;quirky,offbeat;masterpiece,masterwork;flaw,defect;flaws,defects;problems,troubles;"
      "disaster,catastrophe;failure,flop;garbage,rubbish,trash;pleasure,enjoyment;viewers,spectators;"
      "filmmaker,moviemaker;actors,performers;script,screenplay;idea,notion;ideas,notions;feelings,emotions;"
      "journey,voyage;portrayal,depiction;jokes,gags;people,folks;customer,client;customers,clients;"
      "car,automobile;photo,photograph;photos,photographs;reply,response;choice,option;chance,opportunity;"
      "result,outcome;method,technique;job,occupation;illness,sickness;doctor,physician;lawyer,attorney;"
      "seemed,appeared;began,started;remains,stays;requires,needs;provides,supplies;selected,chosen;"
      "comprehend,understand;hate,detest;hated,detested;adored,loved;color,colour;colorful,colourful;"
      "humor,humour;favorite,favourite;flavor,flavour;honor,honour;behavior,behaviour;neighbor,neighbour;"
      "center,centre;theater,theatre;gray,grey;realize,realise;realized,realised;recognize,recognise;"
      "organize,organise;apologize,apologise;mesmerizing,mesmerising;canceled,cancelled;"
      "traveling,travelling;offense,offence;defense,defence;dialog,dialogue;okay,ok");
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
