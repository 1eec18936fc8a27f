#pragma once

#include "model/network/network.hpp"

namespace jostle::model {

/// Values of an image model whose channels are neurons.
class Stages {
 public:
  /// Without `names`: the last value at each size that every path leads through, or five evenly spaced ones
  /// of a transformer. Throws InputError.
  Stages(const Network& model, Names names);

  const Names& names() const { return names_; }
  const Shape& sizes() const { return sizes_; }

  /// Each stage as [images, channels, height, width]. A transformer's patches are put back in their square.
  std::vector<at::Tensor> maps_of(const at::Tensor& pixels) const;
  /// Layer conductance toward the logit of `label`, from an input of zeros, as each channel's mean over its
  /// positions. The stages lie side by side. One sweep over 51 Gauss-Legendre nodes serves all of them.
  at::Tensor conductance(const Image& image, std::int64_t label, ThreadPool& pool) const;

 private:
  /// The part of the sum between the first and the last of some `nodes`.
  at::Tensor sweep(const at::Tensor& input, const at::Tensor& nodes, std::int64_t label) const;

  const Network& model_;
  const NativeEngine& engine_;
  Names names_;
  Shape sizes_;
  NativeProgram::Route to_stages_;
  NativeProgram::Route to_scores_;
};

/// On the range from 0 to 1, ascending, as float64.
at::Tensor gauss_legendre_nodes(std::int64_t count);

}  // namespace jostle::model
