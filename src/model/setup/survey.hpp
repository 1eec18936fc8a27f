// Runs a model over data, remembering the results in the cache folder by model, preprocessing and pixels.
#pragma once

#include "model/setup/loading.hpp"

namespace jostle::model {

/// How many images are decoded and cached together.
inline constexpr std::int64_t piece_size = 256;

struct Piece {
  /// As `Network::run` takes it. Undefined if every image was corrupt.
  at::Tensor batch;
  std::vector<std::int64_t> indices;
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
inline at::Tensor top_classes(Network& network, const at::Tensor& batch) {
  return run_cached(network, batch, Detail::logits).logits.argmax(1);
}

}  // namespace jostle::model
