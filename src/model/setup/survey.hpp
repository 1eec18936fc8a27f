// Runs a model over data, remembering the results in the cache folder by model, preprocessing and pixels.
#pragma once

#include "model/setup/inputs.hpp"

namespace jostle::model {

/// How many images are decoded and cached together.
inline constexpr std::int64_t piece_size = 256;

struct Piece {
  /// As `Network::run` takes it. Undefined if every image was corrupt.
  at::Tensor batch;
  std::vector<std::int64_t> indices;
  /// Of each input as the data has it, whatever the model.
  std::vector<std::uint64_t> hashes;
};

/// Reads the rows at `indices`, fitted to the model.
Piece read_piece(Context& context, Dataset& data, std::span<const std::int64_t> indices,
                 const Network& network);

/// `most`, or fewer if that many long texts would keep a large model busy for minutes.
std::int64_t affordable_count(Dataset& data, const Network& network, std::int64_t most);

/// Calls `visit` with each piece of the data at `indices` that is not empty. If that takes long, it says how
/// far it is.
void for_each_piece(Context& context, Dataset& data, std::span<const std::int64_t> indices,
                    const Network& network, const std::function<void(const Piece&)>& visit);

/// As `Network::run`, in batches of a size that suits the model.
Pass run_in_batches(Network& network, const at::Tensor& batch, Detail detail);

/// The same through the cache. `was_cached` is cleared if the model had to run.
Pass run_cached(Network& network, const at::Tensor& batch, Detail detail, bool* was_cached = nullptr);
inline std::vector<Label> answers_to(const at::Tensor& batch, Network& network, const Task& task) {
  return task.decode(run_cached(network, batch, Detail::logits).logits);
}

/// How many of two lists of answers are not the same.
std::int64_t count_differences(const Task& task, std::span<const Label> first, std::span<const Label> second);

}  // namespace jostle::model
