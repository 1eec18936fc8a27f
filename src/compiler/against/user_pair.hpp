// A user's two models on their way to a verdict, for `check --against` and `reduce --against`.
#pragma once

#include "compiler/against/comparison.hpp"
#include "compiler/check/inputs.hpp"

namespace jostle::against {

class UserPair {
 public:
  /// Reads and compares them. Throws InputError, also if their inputs or outputs cannot be paired.
  UserPair(const fs::path& path, const fs::path& against, const InputOptions& options);

  const message::PairVerdict& verdict() const { return verdict_; }
  /// Null if the models could not be run.
  const Comparison* comparison() const { return comparison_.get(); }

 private:
  void read(const fs::path& path, const fs::path& against);
  void compare(const Model& original, const Model& copy, InputOptions options);
  /// For a user who may have named the copy first.
  void try_swapped(const InputOptions& options);
  bool is_generated(const std::string& input, const InputOptions& options) const;
  /// What generated inputs seldom are, each with words for a verdict: the other value of each flag, integers
  /// of both signs, and large floats if both models can hold them.
  std::vector<std::pair<Values, std::string>> variants_of(const Values& inputs,
                                                          const InputOptions& options) const;
  /// The graph's inputs, with each generated float moved into the range that B, or else A, was calibrated
  /// for.
  Values inputs_of(const Graph& graph, const InputOptions& options);

  StoredCase stored_;
  /// Only its inputs.
  onnx::ModelProto copy_ports_;
  std::unique_ptr<Model> a_;
  std::unique_ptr<Model> b_;
  /// What ONNX's shape inference has against B.
  std::string objection_;
  /// Whose file is being read or run, for a message.
  const char* side_ = "A";
  std::string fitted_;
  std::unique_ptr<Comparison> comparison_;
  message::PairVerdict verdict_;
};

}  // namespace jostle::against
