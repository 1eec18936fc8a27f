// The basic blocks of a compiled library, and what part of the compiler each belongs to.
#pragma once

#include "base/files.hpp"
#include "base/text.hpp"

namespace jostle {

enum class Part : std::uint8_t { optimizer, kernels, other };
inline constexpr std::array part_names{"optimizer", "kernels", "other"};

struct BlockMap {
  struct Function {
    /// Without template arguments and parameters, so the instantiations of a template share it.
    std::string name;
    Part part = Part::other;
  };

  /// For each block, where it starts in the loaded library. Ascending.
  std::vector<std::uint32_t> offsets;
  /// For each block, an index into `functions`.
  std::vector<std::uint32_t> owners;
  std::vector<Function> functions;
  /// False for a stripped library, all of which counts as `other`.
  bool has_names = false;

  Part part_of(std::uint32_t block) const { return functions[owners[block]].part; }
};

/// A block starts at a function, at the target of a jump, or after a jump or a return. Functions with bytes
/// that cannot be decoded are left out. The map is cached under `fingerprint`. Throws Unsupported.
BlockMap map_blocks(const fs::path& library, const std::string& fingerprint);

/// What the `reached` blocks amount to, as `coverage code --json` prints it.
Json summarize_blocks(const BlockMap& map, const std::vector<std::uint32_t>& reached);

}  // namespace jostle
