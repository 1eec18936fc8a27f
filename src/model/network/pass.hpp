// What is asked of a model for a batch of inputs, and what it answers.
#pragma once

#include <cstring>
#include <functional>
#include <span>

#include "model/network/anatomy.hpp"

namespace jostle::model {

/// Float32 on the CPU, with a row for each input. What was not asked for is undefined.
struct Pass {
  at::Tensor logits;
  /// What the last layer reads, averaged over positions. Undefined if only ONNX Runtime ran.
  at::Tensor features;
  /// The taps side by side.
  at::Tensor neurons;
  /// The same after each tap's whole tensor is scaled to the range from 0 to 1.
  at::Tensor scaled;
  /// Of the objective, with the shape of the batch.
  at::Tensor gradient;

  /// The passes' rows one after another.
  static Pass join(std::span<const Pass> passes);
  Pass select(const std::vector<std::int64_t>& rows) const;
};

/// An objective is a weighted sum of logits and neurons. With both undefined, the gradient is 0.
struct Weights {
  at::Tensor logits;
  at::Tensor neurons;
};

enum class Detail : std::uint8_t { logits, neurons, scaled };

struct Query {
  Detail detail = Detail::logits;
  /// Gets some of the rows, and the position of their first. It may be called by several threads at once.
  std::function<Weights(const Pass&, std::int64_t first)> objective;
};

/// For the input at a place in a batch, and its logits: sets how much each of those raises its margin.
using Slope =
    std::function<void(std::int64_t place, std::span<const float> logits, std::span<float> weights)>;

/// What a model is given for some rows.
struct Fed {
  /// One for each of its ports.
  std::vector<at::Tensor> inputs;
  /// [rows, tokens], 1 for a token and 0 for padding. Undefined for images.
  at::Tensor mask;
};
using Feed = std::function<Fed(const at::Tensor&)>;

/// [rows, neurons] from the value at a tap. Padding is left out of every mean.
at::Tensor neurons_of(const at::Tensor& value, const Tap& tap, std::int64_t rows,
                      const at::Tensor& mask = {});

/// What a model's scores stand for: one class of several, any of some labels, or quantities.
enum class Head : std::uint8_t { classes, labels, values };

/// [rows, columns] from a model's scores. A single score for classes is that of class 1 against class 0.
at::Tensor logits_of(const at::Tensor& scores, std::int64_t rows, bool are_probabilities, Head head);

/// The row of a float32 matrix.
inline std::span<const float> row_of(const at::Tensor& matrix, std::int64_t row) {
  return {matrix.const_data_ptr<float>() + row * matrix.size(1), static_cast<std::size_t>(matrix.size(1))};
}
inline std::span<float> mutable_row_of(const at::Tensor& matrix, std::int64_t row) {
  return {matrix.data_ptr<float>() + row * matrix.size(1), static_cast<std::size_t>(matrix.size(1))};
}

/// The elements of a contiguous int64 tensor.
inline std::vector<std::int64_t> integers_in(const at::Tensor& list) {
  return {list.const_data_ptr<std::int64_t>(), list.const_data_ptr<std::int64_t>() + list.numel()};
}

inline std::string_view raw_bytes(const at::Tensor& contiguous) {
  return {static_cast<const char*>(contiguous.const_data_ptr()), contiguous.nbytes()};
}
/// A float32 matrix from its `raw_bytes`.
at::Tensor matrix_of(const auto& bytes, std::int64_t rows) {
  at::Tensor matrix = at::empty({rows, std::ssize(bytes) / 4 / rows}, at::kFloat);
  std::memcpy(matrix.data_ptr(), bytes.data(), matrix.nbytes());
  return matrix;
}

/// The top class of each row. Ties go to the lower.
std::vector<std::int64_t> predictions_of(const at::Tensor& logits);

}  // namespace jostle::model
