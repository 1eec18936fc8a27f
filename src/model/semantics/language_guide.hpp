#pragma once

#include "model/semantics/phrases.hpp"
#include "model/setup/loading.hpp"

namespace jostle::model {

/// NSGen's LG: it puts what a model sees in an image into a sentence, and accepts a mutant whose sentence is
/// far from its parent's.
class LanguageGuide {
 public:
  /// Keeps references to its arguments, but for `seed_logits`. Throws InputError.
  LanguageGuide(Context& context, Network& model, const std::vector<Seed>& seeds,
                const at::Tensor& seed_logits, const Names& class_names);

  /// The cosine between the two sentences.
  double similarity(const Image& parent, const Image& mutant, std::int64_t label);
  bool accepts(double cosine) const { return cosine > 0 && cosine < threshold_; }

  /// For finding.json: the top neurons of both images with their phrases, and the `facts`.
  Json explain(const Image& seed, const Image& mutant, std::int64_t label);
  /// {"describer", "embedder", "threshold", "calibrated"}.
  const Json& facts() const { return facts_; }

 private:
  struct Reading {
    /// The channel of highest conductance in each stage.
    std::vector<std::int64_t> channels;
    std::string sentence;
    at::Tensor vector;
  };

  Reading read(const Image& image, std::int64_t label);
  std::string sentence_of(std::span<const float> logits, const std::vector<std::int64_t>& channels) const;
  double calibrated_threshold(const at::Tensor& seed_logits);

  Context& context_;
  Network& model_;
  const Names& class_names_;
  Stages stages_;
  /// To the engines, a vector is a score for each of many classes.
  Network embedder_;
  Phrases phrases_;
  double threshold_ = 0;
  Json facts_;
  /// By the hash of the image and the label.
  std::map<std::uint64_t, Reading> readings_;
};

}  // namespace jostle::model
