#pragma once

#include <onnx/onnx_pb.h>

#include "compiler/check/outline.hpp"
#include "compiler/oracle/trial.hpp"

namespace jostle {

/// A user's model, or a run of its nodes, with inputs.
struct Piece {
  /// Serialised. Empty if `mode` names a file.
  std::string model;
  /// At least its inputs, with their values, and its outputs.
  Graph graph;
  /// Set if the reference can run it.
  std::optional<Trial> trial;
  /// Whether the model has quantised operators, which an optimiser may round otherwise.
  bool is_quantized = false;
  Mode mode;
  std::set<std::string> random_outputs;
  /// Once it is seen to fail against stored outputs or another target: those outputs, and where they are
  /// from.
  std::vector<Tensor> answers;
  std::string source;

  const std::string& bytes() const { return trial ? trial->model : model; }
  /// By the reference, or else by `compare_modes`.
  Judgement examine(Target& target, int members = all_members);
  /// The target's unoptimised run.
  Outcome run_plainly(Target& target) const;
  /// Its outputs by the reference, its `answers`, or else that run. Nothing if there are none.
  std::optional<Values> outputs(Target& target) const;
  Files files(Target& target) const;
};

/// By this share of an output's largest value, the two modes of a quantised model may differ.
inline constexpr double quantized_share_allowed = 0.25;

/// A target's optimised run, held against its unoptimised one. That can show a fault where the reference
/// cannot judge. A match proves nothing, since both runs may use one kernel. So it gives a failure,
/// `unsupported` if the target does not run it, or else `inconclusive` with what was seen.
Judgement compare_modes(const Piece& piece, Target& target);

/// Both of the target's runs, held against `answers` that come from elsewhere, as `source` says: "in the
/// stored outputs". It is a `pass` only if they agree closely. If it is `inconclusive`, its detail is any
/// difference that was seen.
Judgement compare_with(const std::vector<Tensor>& answers, const std::string& source, const Piece& piece,
                       Target& target);

/// The reference's run. Throws a NoAnswer, which is Unsupported if it `may_split` and has too many values to
/// keep at once.
Interpreter run_reference(const Graph& graph, bool may_split,
                          const std::function<void(std::size_t)>& on_node = {});

std::int64_t computed_elements(const Trial& trial);

/// Whether it is empty, or all NaN and infinity.
bool has_no_number(const Tensor& value);
/// Said of a model whose every output is so.
inline constexpr const char* no_number = "its outputs hold no finite number";

}  // namespace jostle
