// Motifs: the patterns that real models are made of, and that optimisers therefore rewrite. Each is written
// as exporters write it. The mutators make the near misses.
#pragma once

#include "compiler/generate/sketch.hpp"

namespace jostle {

struct Motif {
  std::string_view name;
  void (*write)(Sketch&);
  double weight = 1;
  /// Whether it makes sense on integers too.
  bool any_type = false;
  /// The chance that one of its nodes is then quantised.
  double quantized_chance = 0;
  /// Whether it is mostly met as tracing exporters wrote it: in opset 11 or 12, with a symbolic batch and
  /// length.
  bool traced = false;
  /// An operator of it that is outside ONNX's default domain, if it has one.
  std::string extension;
  /// Whether it is only for huge cases.
  bool is_huge = false;
  /// If it is set, the weight for a target that rewrites models.
  std::optional<double> rewriter_weight;
};

std::vector<Motif> activation_motifs();
std::vector<Motif> kernel_motifs();
std::vector<Motif> language_model_motifs();
std::vector<Motif> layer_motifs();
std::vector<Motif> layout_motifs();
std::vector<Motif> merger_motifs();
std::vector<Motif> redundancy_motifs();
std::vector<Motif> scale_motifs();
std::vector<Motif> shape_motifs();
std::vector<Motif> storage_motifs();
std::vector<Motif> transformer_motifs();
const std::vector<Motif>& all_motifs();

/// These throw a NoAnswer if the draw does not fit the recipe.
Evaluated write_motif(const Motif& motif, Recipe& recipe);
Evaluated draw_motif(Recipe& recipe);
/// An operator as its function body in the ONNX schemas spells it out.
Evaluated draw_function_body(Recipe& recipe);

/// One that is seldom drawn, unless the target rewrites models.
inline Motif for_rewriters(std::string_view name, void (*write)(Sketch&), double weight,
                           bool any_type = true) {
  return {
      .name = name, .write = write, .weight = weight / 25, .any_type = any_type, .rewriter_weight = weight};
}

/// Parts of several motifs.
std::string write_gelu(Sketch& sketch, const std::string& x);
std::string write_layer_norm(Sketch& sketch, const std::string& x);

}  // namespace jostle
