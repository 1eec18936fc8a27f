#pragma once

#include "graph/graph.hpp"

namespace jostle {

/// How much a case asks of its reader, the weightiest field first. Every step of a reduction must lower it,
/// which is why reduction ends.
struct Complexity {
  /// Nodes with a body, a second run, settings, and nodes in local functions.
  std::size_t scaffolding = 0;
  std::size_t nodes = 0;
  std::size_t constant_nodes = 0;
  std::size_t outputs = 0;
  std::size_t symbolic_inputs = 0;
  std::size_t empty_axes = 0;
  std::size_t attributes_and_operands = 0;
  std::size_t unusual_types = 0;
  std::int64_t elements = 0;
  std::int64_t axes = 0;
  std::int64_t oddness = 0;
  std::size_t inputs = 0;

  auto operator<=>(const Complexity&) const = default;
};

Complexity complexity_of(const Graph& graph);

/// Numbers above this are called large, here and in the traits of a finding.
inline constexpr double large_number = 128;

}  // namespace jostle
