// What a model's job answers beside protocol/requests.hpp.
#pragma once

#include "protocol/requests.hpp"

namespace jostle::message {

struct ModelsRead {
  bool reads_text = false;
  JOSTLE_MESSAGE(ModelsRead, reads_text)
};

/// Is refused if MODEL or one of --against cannot be read.
struct ReadModels {
  using Reply = ModelsRead;
  JOSTLE_MESSAGE(ReadModels)
};

/// As `PixelCheck`.
struct CheckPixels {
  using Reply = Done;
  RawPath model;
  RawPath probes;
  JOSTLE_MESSAGE(CheckPixels, model, probes)
};

struct NeuronCoverage {
  std::string criterion;
  double value = 0;
  /// Counts of cells, or a score.
  std::vector<Json> after_each_batch;
  std::int64_t inputs = 0;
  /// The inputs that were left out.
  std::int64_t non_finite = 0;
  bool is_full = false;
  /// The neurons of each.
  std::vector<std::int64_t> layers;
  std::optional<double> accuracy;
  JOSTLE_MESSAGE(NeuronCoverage, criterion, value, after_each_batch, inputs, non_finite, is_full, layers,
                 accuracy)
};

struct MeasureCoverage {
  using Reply = NeuronCoverage;
  JOSTLE_MESSAGE(MeasureCoverage)
};

struct Naturalness {
  /// As a summary has them. Null with fewer than two findings.
  Json figures;
  JOSTLE_MESSAGE(Naturalness, figures)
};

struct MeasureNaturalness {
  using Reply = Naturalness;
  RawPath run;
  /// The name of the features that the run's findings have stored.
  std::string extractor;
  JOSTLE_MESSAGE(MeasureNaturalness, run, extractor)
};

// These serve `jostle.Criterion`, whose caller works out the activations. Their `files` are float32 matrices
// with `rows` rows: the "neurons", and for CAC "causal".

struct CriterionMade {
  /// For CAC, `damping_for` each link, under the link's number.
  Files files;
  std::int64_t links = 0;
  JOSTLE_MESSAGE(CriterionMade, links)
};

/// Any rows are the profile, and "causal" holds `Interventions::profile_sources` side by side.
struct MakeCriterion {
  using Reply = CriterionMade;
  std::string name;
  /// Of the layers.
  std::vector<std::int64_t> sizes;
  std::int64_t rows = 0;
  std::vector<std::int64_t> classes;
  Files files;
  JOSTLE_MESSAGE(MakeCriterion, name, sizes, rows, classes)
};

struct CriterionFed {
  /// What `probe` or `offer` gave.
  Json result;
  double count = 0;
  double value = 0;
  bool is_full = false;
  JOSTLE_MESSAGE(CriterionFed, result, count, value, is_full)
};

enum class Feeding : std::uint8_t { commit, probe, offer };
NLOHMANN_JSON_SERIALIZE_ENUM(Feeding, {{Feeding::commit, "commit"},
                                       {Feeding::probe, "probe"},
                                       {Feeding::offer, "offer"}})

/// "causal" holds `Interventions::effects`.
struct FeedCriterion {
  using Reply = CriterionFed;
  Feeding operation = Feeding::commit;
  std::int64_t rows = 0;
  std::vector<std::int64_t> classes;
  Files files;
  JOSTLE_MESSAGE(FeedCriterion, operation, rows, classes)
};

}  // namespace jostle::message
