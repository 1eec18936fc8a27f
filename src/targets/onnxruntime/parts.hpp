// Tells ONNX Runtime's optimiser from its kernels and the rest, by the names and callers of its functions.
// Inlined code counts for the function that holds it.
#pragma once

#include "targets/block_map.hpp"

namespace jostle {

struct CodeFunction {
  std::string signature;
  /// The functions that call it directly, as indices into the same list.
  std::vector<std::uint32_t> callers;
};

std::vector<BlockMap::Function> classify_functions(const std::vector<CodeFunction>& functions);

/// A graph transformer or a rewrite rule.
struct Pass {
  std::string name;
  /// Its functions, and those among them that do the rewriting.
  std::vector<std::size_t> functions;
  std::vector<std::size_t> entries;
};

/// Sorted by name.
std::vector<Pass> find_passes(const std::vector<BlockMap::Function>& functions);

}  // namespace jostle
