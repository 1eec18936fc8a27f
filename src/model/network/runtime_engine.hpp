#pragma once

#include <deque>
#include "model/network/machine.hpp"
#include "model/network/pass.hpp"
#include "targets/onnxruntime/session.hpp"

namespace jostle::model {

/// A classifier in ONNX Runtime. Each input runs alone, as it does in a finding's script.
class RuntimeEngine {
 public:
  /// Finds the output with the scores by running `example`, a batch of one. Throws InputError if ONNX Runtime
  /// refuses the model, or if no output has a score for each class.
  RuntimeEngine(fs::path path, const onnx::ModelProto& model, const Anatomy& anatomy, const Fed& example,
                Machine& machine);

  const std::string& output() const { return output_; }
  bool gives_probabilities() const { return gives_probabilities_; }
  /// How many scores that output has. One stands for two classes.
  std::int64_t scores() const { return scores_; }
  const std::string& version() const { return plain_.front().version(); }

  /// The inputs at the model's declared types.
  std::vector<at::Tensor> typed(const Fed& fed) const;
  void observe(std::vector<Tap> taps);
  /// The size of each tap, once a pass has had neurons.
  const Shape& sizes() const { return sizes_; }
  /// Throws InputError if ONNX Runtime fails.
  Pass run(const at::Tensor& batch, const Feed& feed, bool with_neurons);

 private:
  /// One for each thread if the model is small, and otherwise one that has the threads.
  std::deque<Session> open(const onnx::ModelProto& model) const;
  std::vector<std::vector<at::Tensor>> run(Session& session, std::span<const Fed> singles) const;
  std::vector<Fed> singles_of(const at::Tensor& rows, const Feed& feed) const;
  void find_output(const onnx::ModelProto& model, const Anatomy& anatomy,
                   const std::vector<at::Tensor>& outputs);
  void open_tapped();

  fs::path path_;
  Machine& machine_;
  Ports ports_;
  /// The batch that the model is fixed to, which copies of one input fill.
  std::int64_t copies_;
  std::deque<Session> plain_;
  std::deque<Session> tapped_;
  std::vector<Tap> taps_;
  Shape sizes_;
  std::string output_;
  std::size_t output_position_ = 0;
  std::int64_t scores_ = 0;
  bool gives_probabilities_ = false;
};

}  // namespace jostle::model
