#include <gtest/gtest.h>

#include "model/mutate/lexicon.hpp"
#include "model/semantics/phrases.hpp"
#include "process/scratch.hpp"

namespace jostle::model {
namespace {

class WordTables : public testing::Test {
 protected:
  Substitutes synonyms_in(const std::string& text) const {
    write_file(file_, text);
    return read_synonyms(file_);
  }

  Phrases phrases_in(const std::string& text) const {
    write_file(file_, text);
    return read_phrases(file_, {"conv"}, {2});
  }

 private:
  Scratch folder_;
  fs::path file_ = folder_.path() / "table.csv";
};

TEST_F(WordTables, AHeaderSaysWhichColumnsHoldSynonyms) {
  const Substitutes expected{{"dull", {"boring", "tedious"}}};
  for (const char* text :
       {"dull,boring,tedious", "Synonyms,,\ndull,boring,tedious", "Word,Synonyms\ndull,boring,tedious",
        "Synonym 1,Synonym 2,Word\nboring,tedious,dull", "id,word,synonyms,note\n7,dull,boring|tedious,rare",
        "dull,boring,tedious\n,stray,cells", "Synonyms of May,2026\nword,synonyms\ndull,boring,tedious",
        R"({"word": "dull", "synonyms": "boring, tedious"})"})
    EXPECT_EQ(synonyms_in(text), expected) << text;
}

TEST_F(WordTables, ABadFirstRowOfPhrasesIsNotTakenForATitle) {
  EXPECT_EQ(phrases_in("MILAN\nlayer,unit,phrase\nconv,0,red\nconv,1,edges"), (Phrases{{"red", "edges"}}));
  EXPECT_THROW(phrases_in("layer,unit,phrase\nconv,n/a,red\nconv,1,edges"), InputError);
  EXPECT_THROW(phrases_in("layer,unit\nconv,0\nconv,1"), InputError);
}

}  // namespace
}  // namespace jostle::model
