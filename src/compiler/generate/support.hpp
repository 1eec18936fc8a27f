#pragma once

#include <unordered_set>

#include "base/text.hpp"
#include "graph/schema.hpp"

namespace jostle {

/// What a target is known to lack, so that the generator does not draw it.
struct Support {
  int max_opset = min_opset;
  /// Values of `kernel_key` and `subject_key`.
  std::unordered_set<std::string> lacking;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Support, max_opset, lacking)

/// The opset whose answers hold for this schema: usually the one that introduced it. A target may stand in
/// for a missing kernel with the operator's function body, and whether it can differs from opset to opset.
int kernel_opset(const Schema& schema);

/// Names the kernel that a node needs: its operator, version, and the type of each type parameter.
std::string kernel_key(const Node& node, const Schema& schema, const Values& values);

/// Names all the kernels of an operator that take a subject of `type`.
std::string subject_key(const Schema& schema, Type type);

}  // namespace jostle
