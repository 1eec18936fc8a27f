#pragma once

#include <deque>
#include "model/network/engine.hpp"
#include "model/network/machine.hpp"
#include "targets/onnxruntime/session.hpp"

namespace jostle::model {

/// A model in ONNX Runtime.
class RuntimeEngine final : public Engine {
 public:
  /// Finds the output with the scores by running `example`, a batch of one. Throws InputError if ONNX Runtime
  /// refuses the model, or if no output has a score for each class.
  RuntimeEngine(fs::path path, const onnx::ModelProto& model, const Anatomy& anatomy, const Fed& example,
                Machine& machine);

  Pass run(const at::Tensor& batch, const Feed& feed, bool with_neurons) override;
  Pass run_in_bulk(const at::Tensor& batch, const Feed& feed) override;
  std::vector<at::Tensor> typed(const Fed& fed) const override;
  void observe(const std::vector<Tap>& taps) override;
  bool gives_probabilities() const override {
    return head == Head::classes ? sums_to_one_ || is_squashed_ : head == Head::labels && is_squashed_;
  }

 private:
  /// As many as there are threads, and as fit the machine's `session_bytes`. They share the threads.
  std::deque<Session> open(const onnx::ModelProto& model) const;
  std::vector<std::vector<at::Tensor>> run(Session& session, std::span<const Fed> singles) const;
  std::vector<Fed> singles_of(const at::Tensor& rows, const Feed& feed) const;
  void find_output(const onnx::ModelProto& model, const Anatomy& anatomy,
                   const std::vector<at::Tensor>& outputs);
  void open_tapped();
  /// The places of the rows, in groups that can be fed at once without padding.
  std::vector<at::Tensor> groups_of(const at::Tensor& batch) const;
  at::Tensor logits_together(Session& session, const at::Tensor& rows, const Feed& feed) const;
  bool takes_together(const at::Tensor& rows, const Feed& feed);

  fs::path path_;
  Machine& machine_;
  Ports ports_;
  /// The batch that the model is fixed to, which copies of one input fill.
  std::int64_t copies_;
  std::deque<Session> plain_;
  std::deque<Session> tapped_;
  std::vector<Tap> taps_;
  std::size_t output_position_ = 0;
  bool sums_to_one_ = false;
  /// Whether the scores come from a Softmax or a Sigmoid.
  bool is_squashed_ = false;
  /// Whether inputs that are run together get what they do alone. It is found at the first chance.
  std::optional<bool> takes_batches_;
};

}  // namespace jostle::model
