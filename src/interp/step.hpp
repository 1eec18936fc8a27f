// What the interpreter's modes share about a single node.
#pragma once

#include "ops/compose.hpp"
#include "ops/operator.hpp"

namespace jostle {

/// Throws Invalid, or Unsupported for an operator as it was before `min_opset`.
const Schema& schema_of(const Node& node, int opset);

/// Throws Invalid unless the operands have types that the schema allows.
void check_types(const Call& call);

}  // namespace jostle
