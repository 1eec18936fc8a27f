#pragma once

#include "interp/native.hpp"
#include "model/network/machine.hpp"
#include "model/network/pass.hpp"

namespace jostle::model {

/// A classifier in the interpreter. On the CPU, each thread takes a few inputs through the whole model, which
/// keeps their values in its cache.
class NativeEngine {
 public:
  /// `examples` are two different inputs. Throws a NoAnswer.
  NativeEngine(onnx::ModelProto model, const Anatomy& anatomy, const std::string& output,
               bool gives_probabilities, const at::Tensor& examples, Machine& machine);

  const NativeProgram& program() const { return program_; }
  /// How many inputs are best run at once by one thread. 1 if the model takes no more.
  std::int64_t chunk() const { return chunk_; }

  /// Returns the size of each tap. Throws a NoAnswer.
  Shape observe(std::vector<Tap> taps);
  Pass run(const at::Tensor& batch, const Feed& feed, const Query& query) const;

 private:
  Pass run_chunk(const at::Tensor& rows, const Feed& feed, const Query& query, std::int64_t first) const;
  bool takes_batches(const at::Tensor& examples, double tolerance) const;

  NativeProgram program_;
  Machine& machine_;
  std::string input_;
  /// The logits, and the features if there is a layer.
  std::vector<Tap> head_;
  bool takes_logarithm_;
  std::vector<Tap> taps_;
  NativeProgram::Route plain_route_;
  NativeProgram::Route tapped_route_;
  std::int64_t chunk_ = 1;
};

}  // namespace jostle::model
