// What the records of broken seeds say, alone and together.
#pragma once

#include "model/front/gallery.hpp"

namespace jostle {

/// Such as "cat (98% sure)". The first is for a finding's record or its `clear` part.
std::string answer_in_words(const Json& mutant);
std::string seed_answer_in_words(const Json& record);

/// Findings that have a family of changes in common, and if they are enough, what becomes of which class.
struct Cause {
  std::string change;
  /// Both are empty for the rest of that family.
  std::string label;
  std::string answer;
  /// Such as "blur turns cat into dog: 31 images".
  std::string title;
  /// The most striking first.
  std::vector<const BrokenSeed*> seeds;
};

/// The largest first, and the rests of the families last.
std::vector<Cause> causes_of(const std::vector<BrokenSeed>& seeds, const std::string& noun);

/// Such as "blur 40, noise 31 and fog 2".
std::string totals_by_change(const std::vector<Cause>& causes);

/// How likely a model that is as good, but was trained on its own, is to get the finding's mutants right.
double chance_of_lucky_fix(const Json& record);

}  // namespace jostle
