// What is under test: one model or several, and the inputs that they classify correctly.
#pragma once

#include "model/mutate/mutant.hpp"
#include "model/setup/loading.hpp"

namespace jostle::model {

struct Seed {
  /// Comes from the pixels and the label, so it is the same in every run. It names the seed's finding.
  std::string id;
  /// Where it is in the data.
  std::string source;
  Image image;
  std::int64_t label;
};

/// In rising order of severity.
enum class Fault : std::uint8_t { none, misclassification, disagreement, non_finite };
std::string_view format_as(Fault fault);

/// What the models make of one image.
struct Answer {
  /// The top class of each model.
  std::vector<std::int64_t> classes;
  /// With several models, only their disagreement counts as wrong.
  Fault fault = Fault::none;
  /// Whether every model gives the label, and no other class as much.
  bool is_right = false;
  /// The first model's logit for the label, less its highest other.
  float margin = 0;
  /// The first model's, if there is a fault and the pass has them.
  at::Tensor features;
};

/// One for each model.
using Passes = std::vector<Pass>;

/// A lead smaller than `tolerance` of the top logit is no lead.
Answer judge(const Passes& passes, std::int64_t row, std::int64_t label, float tolerance);

class Subject {
 public:
  /// Loads the models and the data, and runs up to `--set seeds` images. `settled` is an earlier `facts`, or
  /// null. `observe` sets the first model's taps, and says whether `seed_pass` is to have neurons. Throws
  /// InputError.
  Subject(Workshop& shop, const Json& settled, const std::function<Detail(Classifier&)>& observe);

  Classifier& model(std::size_t index = 0) const {
    return *(index == 0 ? inputs.model : others_[index - 1]).classifier;
  }
  std::size_t models() const { return 1 + others_.size(); }

  /// `query` is for the first model. The others give only logits.
  Passes run(const at::Tensor& batch, const Query& query = {}) const;
  /// The same in ONNX Runtime.
  Passes confirm(const at::Tensor& batch, bool with_neurons) const;
  /// With room for the rounding in which the interpreter and ONNX Runtime differ.
  Answer answer(const Passes& passes, std::int64_t row, std::int64_t seed) const;

  Inputs inputs;
  std::vector<Seed> seeds;
  /// The first model's, with a row for each seed.
  Pass seed_pass;
  std::vector<std::string> class_names;
  /// What the set-up learnt, for the run to keep.
  Json facts;

 private:
  void load_others(const Json& settled);
  void load_seeds(Detail detail);

  Workshop& shop_;
  std::vector<LoadedModel> others_;
  bool only_non_finite_;
};

/// The mutants' images as a batch.
at::Tensor batch_of(std::span<const Mutant> mutants);

}  // namespace jostle::model
