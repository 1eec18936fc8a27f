#pragma once

#include "interp/native.hpp"
#include "model/network/engine.hpp"
#include "model/network/machine.hpp"

namespace jostle::model {

/// A classifier in the interpreter. On the CPU, each thread takes a few inputs through the whole model, which
/// keeps their values in its cache.
class NativeEngine {
 public:
  /// It reads the same scores as `like`. `examples` are two different rows for `feed`; as ids, the shorter
  /// comes first. Throws a NoAnswer.
  NativeEngine(onnx::ModelProto model, const Anatomy& anatomy, const Engine& like, const at::Tensor& examples,
               const Feed& feed, Machine& machine);

  const NativeProgram& program() const { return program_; }
  /// How many inputs are best run at once by one thread. 1 if the model takes no more.
  std::int64_t chunk() const { return chunk_; }
  /// The value that has the scores, and those as [rows, classes].
  const std::string& scores() const { return head_.front().value; }
  at::Tensor logits_in(const at::Tensor& value, std::int64_t rows) const {
    return logits_of(value, rows, takes_logarithm_, kind_);
  }

  /// Returns the size of each tap. Throws a NoAnswer.
  Shape observe(std::vector<Tap> taps);
  Pass run(const at::Tensor& batch, const Feed& feed, const Query& query) const;
  /// For each row of ids: how much the vector of each token moves its margin. Undefined or 0 if no
  /// gradient reaches them.
  std::vector<at::Tensor> saliency(const at::Tensor& ids, const Feed& feed, const Slope& slope) const;

 private:
  at::Tensor saliency_of_chunk(const Fed& fed, const at::Tensor& places, const Slope& slope) const;
  /// The positions of the rows of ids, in groups of a like length that are run together.
  std::vector<at::Tensor> groups_by_length(const at::Tensor& ids, int threads) const;
  Pass run_by_length(const at::Tensor& ids, const Feed& feed, const Query& query, ThreadPool& pool) const;
  Pass run_chunk(const at::Tensor& rows, const Feed& feed, const Query& query, std::int64_t first) const;
  bool takes_batches(const at::Tensor& examples, const Feed& feed, double tolerance) const;

  NativeProgram program_;
  Machine& machine_;
  Names inputs_;
  bool reads_text_;
  std::string token_vectors_;
  /// The logits, and the features if there is a layer.
  std::vector<Tap> head_;
  bool takes_logarithm_;
  Head kind_;
  std::vector<Tap> taps_;
  NativeProgram::Route plain_route_;
  NativeProgram::Route tapped_route_;
  std::int64_t chunk_ = 1;
  /// Whether padding leaves a text's scores and neurons as they are.
  bool ignores_padding_ = false;
};

/// Switches autograd's bookkeeping on, which jobs keep off since it slows every call.
class WithAutograd {
  c10::impl::ForceDispatchKeyGuard guard_{c10::default_included_set, c10::default_excluded_set};
};

}  // namespace jostle::model
