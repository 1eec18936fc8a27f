// What a job adds up for `jostle score`. It does not grow with the data.
#pragma once

#include "protocol/requests.hpp"

namespace jostle {

/// Sums over inputs, each of which has a `total` over some `draws`. They are all that an interval needs.
struct Sums {
  double inputs = 0;
  double draws = 0;
  double total = 0;
  double draws_squared = 0;
  double total_squared = 0;
  double product = 0;
  JOSTLE_MESSAGE(Sums, inputs, draws, total, draws_squared, total_squared, product)

  void add(double own_total, double own_draws) {
    *this = {inputs + 1,
             draws + own_draws,
             total + own_total,
             draws_squared + own_draws * own_draws,
             total_squared + own_total * own_total,
             product + own_total * own_draws};
  }
};

/// Of right answers, on the same draws.
struct PairedSums {
  Sums model;
  Sums baseline;
  Sums difference;
  JOSTLE_MESSAGE(PairedSums, model, baseline, difference)
};

struct KindSums {
  std::string name;
  PairedSums all;
  /// From the weakest.
  std::vector<PairedSums> strengths;
  JOSTLE_MESSAGE(KindSums, name, all, strengths)
};

/// Of all inputs, or of some.
struct SliceSums {
  PairedSums clean;
  PairedSums changed;
  JOSTLE_MESSAGE(SliceSums, clean, changed)
};

struct ScoredModel {
  std::string name;
  std::string fingerprint;
  /// How its inputs are made, in words.
  std::string preprocessing;
  /// The clean accuracy that blind answers would have had.
  double chance = 0;
  JOSTLE_MESSAGE(ScoredModel, name, fingerprint, preprocessing, chance)
};

namespace message {

struct ScoreSums {
  /// The baseline is second.
  std::vector<ScoredModel> models;
  /// "image" or "text".
  std::string input;
  std::string task;
  /// The inputs that have a label, drawn or not, but for those that could not be read.
  std::int64_t labelled = 0;

  /// How many cases bring in one more input that can be read.
  double cases_for_input = 0;
  Names caveats;
  SliceSums all;
  std::vector<KindSums> kinds;
  /// Over all kinds.
  std::vector<PairedSums> strengths;
  std::map<std::string, SliceSums> classes;
  std::map<std::string, SliceSums> groups;
  JOSTLE_MESSAGE(ScoreSums, models, input, task, labelled, cases_for_input, caveats, all, kinds, strengths,
                 classes, groups)
};

/// Comes any number of times before the reply. The first has done nothing.
struct ScoreProgress {
  std::int64_t done = 0;
  std::int64_t cases = 0;
  JOSTLE_MESSAGE(ScoreProgress, done, cases)
};

struct Score {
  using Reply = ScoreSums;
  std::int64_t cases = 0;
  /// The inputs that mutants were saved from, by their hash or else by their name, each with the folder of
  /// that set.
  std::map<std::string, std::string> trained_on;
  JOSTLE_MESSAGE(Score, cases, trained_on)
};

}  // namespace message
}  // namespace jostle
